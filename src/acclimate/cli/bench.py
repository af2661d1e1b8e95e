"""`acclimate bench`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.cli import values
from acclimate.cli.arguments import Backbone, Device, Ray
from acclimate.cli.printing import show_table


def bench(
    suite: Annotated[
        str, Argument(metavar="SUITE", help="A suite's name, or a .toml file. Leave out to list them.")
    ] = "",
    data: Annotated[Path | None, Option(metavar="DIR", help="The data; downloaded if absent and public.")] = None,
    methods: Annotated[str, Option(metavar="A,B", help="Only these rows, or any other methods.")] = "",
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
    from acclimate.bench import runner, tables
    from acclimate.bench.datasets import Datasets
    from acclimate.bench.suite import SUITES, load_suite, plan
    from acclimate.runtime.settings import Runtime

    if not suite:
        show_table(["Suite", "What it runs"], ([name, load_suite(name).title] for name in SUITES))
        return
    chosen = load_suite(suite)
    swept = values.parse_sweep(text) if (text := sweep or chosen.sweep) else None
    jobs = plan(chosen, values.split_list(methods), values.split_list(settings), values.split_list(tasks), seeds, swept)
    out = out or Path("bench-results", chosen.name)
    runtime = Runtime(device, progress=True, ray=ray)
    datasets = Datasets(chosen, jobs, data, backbone, from_images, runtime)
    for name in datasets.absent:
        print(f"{data} holds no {chosen.domains[name].path}, so the tasks of {name} are left out.", file=sys.stderr)
    runs = runner.run_jobs(chosen, datasets, out, runtime)
    print(tables.write_results(chosen, runs, out, swept[0] if swept else None))
    print(f"Wrote the tables to {out}", file=sys.stderr)
