"""`acclimate bench`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.cli.arguments import Backbone, Device, Preset, Ray, importable
from acclimate.cli.printing import say, show_table


def bench(
    suite: Annotated[
        str, Argument(metavar="SUITE", help="A suite's name, or a .toml file. Leave out to list them.")
    ] = "",
    data: Annotated[Path | None, Option(metavar="DIR", help="The data; downloaded if absent and public.")] = None,
    methods: Annotated[str, Option(metavar="A,B", help="The suite's rows, other methods, or module:Class.")] = "",
    preset: Preset = None,
    against: Annotated[str, Option(metavar="ROW", help="The row that the others are tested against.")] = "source-only",
    out: Annotated[Path | None, Option(metavar="DIR", help="[default: bench-results/SUITE]")] = None,
    sweep: Annotated[str, Option(metavar="PARAM=a,b,c", help="Run each value, and plot the scores.")] = "",
    settings: Annotated[str, Option(metavar="A,B", help="Only these of the suite's settings.")] = "",
    tasks: Annotated[str, Option(metavar="S>T,S>T", help="Only these tasks.")] = "",
    seeds: Annotated[int | None, Option(metavar="N", min=1, help="In place of the suite's number of seeds.")] = None,
    backbone: Backbone = None,
    from_images: Annotated[bool, Option("--from-images", help="Embed even if --data has ready-made features.")] = False,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Run a published protocol. Run it again to resume."""
    from acclimate.benchmark import bench as running
    from acclimate.benchmark.suite import SUITES, load_suite

    if not suite:
        show_table(["Suite", "What it runs"], ([name, load_suite(name).title] for name in SUITES))
        return
    found = running.bench(
        suite,
        data=data,
        methods=importable(methods),
        preset=preset,
        against=against,
        out=out,
        sweep=sweep,
        settings=settings,
        tasks=tasks,
        seeds=seeds,
        backbone=backbone,
        from_images=from_images,
        device=device,
        progress=True,
        ray=ray,
    )
    print(found.markdown)
    say(f"Wrote the tables to {found.folder}")
