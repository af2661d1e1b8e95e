"""Argument parsing. Each command imports what it needs when it runs, so that --help is instant."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from acclimate import __version__
from acclimate.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1, mps and so on.")]
Precision = Annotated[str, Option(metavar="NAME", help="auto, float32, bfloat16, float16 or int8.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the feature cache.")]
Items = Annotated[Path, Argument(metavar="INPUT", help="A folder, an image, a table of paths or a feature file.")]
_BACKBONE_HELP = "A name from `acclimate backbones`, a Hugging Face id or a local folder."


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may hold what the terminal cannot show.
    try:
        app(prog_name="acclimate")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"acclimate {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Adapt an image classifier from a labelled source to an unlabelled target. Start with `acclimate demo`."""


@app.command()
def adapt(
    source: Annotated[
        Path, Argument(metavar="SOURCE", help="Class folders, a table of path,label, or a feature file.")
    ],
    target: Annotated[Path, Argument(metavar="TARGET", help="The same; any labels in it only score the result.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the results.")],
    more_sources: Annotated[
        list[Path] | None, Option("--source", metavar="PATH", help="Another source; repeatable.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="A name from `acclimate methods`.")] = "auto",
    param: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A parameter of the method; repeatable.")
    ] = None,
    backbone: Annotated[str | None, Option(metavar="NAME", help=f"{_BACKBONE_HELP}  [default: siglip-base]")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="A table of id,label for a few target items.")] = None,
    unknown: Annotated[str, Option(metavar="auto|yes|no", help="Reject classes that the source lacks.")] = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Annotated[int, Option(metavar="N", help="Fixes every random choice.")] = 0,
    no_report: Annotated[bool, Option("--no-report", help="Do not write report.html.")] = False,
    no_cache: NoCache = False,
) -> None:
    """Fit a classifier for TARGET, and classify TARGET with it."""
    from acclimate.cli import printing, values
    from acclimate.workflow import adaptation

    result = adaptation.adapt(
        [source, *(more_sources or [])],
        target,
        out=out,
        method=method,
        params=values.parse_params(param or []),
        backbone=backbone,
        labels=labels,
        unknown=unknown,
        device=device,
        precision=precision,
        seed=seed,
        report=not no_report,
        cache=not no_cache,
        progress=True,
    )
    printing.show_summary(result.summary, out)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model.acclimate file.")],
    items: Items,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Where to write.  [default: standard output]")] = None,
    backbone: Annotated[Path | None, Option(metavar="DIR", help="The model's local backbone, if it moved.")] = None,
    device: Device = "auto",
    no_cache: NoCache = False,
) -> None:
    """Classify new images or feature rows."""
    from acclimate.cli import printing, values
    from acclimate.workflow.model import load

    values.check_not_an_input(out, model, items)
    loaded = load(model, backbone=backbone, device=device, cache=not no_cache, progress=True)
    printing.write_predictions(loaded.predict_table(items), out)


@app.command()
def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A table of id,label.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="Class folders, a table of id,label, or a feature file.")],
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Tells which classes are known.  [default: the one beside PREDICTIONS]"),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print every score as JSON.")] = False,
) -> None:
    """Score predictions against true labels."""
    from acclimate.cli import printing
    from acclimate.workflow.scoring import evaluate_files

    printing.show_scores(evaluate_files(predictions, truth, model), as_json=as_json)


@app.command()
def embed(
    items: Items,
    out: Annotated[Path, Option(metavar="FILE.npz", help="Gets the arrays X, ids, and y where labelled.")],
    backbone: Annotated[str, Option(metavar="NAME", help=_BACKBONE_HELP)] = "siglip-base",
    device: Device = "auto",
    precision: Precision = "auto",
    no_cache: NoCache = False,
) -> None:
    """Turn images into a feature file."""
    from acclimate.cli import printing, values
    from acclimate.workflow.features import Runtime, embed_to_file

    values.check_not_an_input(out, items)
    printing.show_embedded(embed_to_file(items, out, backbone, precision, Runtime(device, not no_cache, True)), out)


@app.command()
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
    backbone: Annotated[str, Option(metavar="NAME", help=_BACKBONE_HELP)] = "siglip-base",
    from_images: Annotated[bool, Option("--from-images", help="Embed even if --data has ready-made features.")] = False,
    device: Device = "auto",
) -> None:
    """Run a published protocol. Run it again to resume."""
    from acclimate.bench import runner, tables
    from acclimate.bench.suite import SUITES, load_suite, plan
    from acclimate.cli import printing, values
    from acclimate.workflow.features import Runtime

    if not suite:
        printing.show_table(["Suite", "What it runs"], ([name, load_suite(name).title] for name in SUITES))
        return
    chosen, swept = load_suite(suite), values.parse_sweep(sweep) if sweep else None
    jobs = plan(chosen, values.split_list(methods), values.split_list(settings), values.split_list(tasks), seeds, swept)
    out = out or Path("bench-results", chosen.name)
    runs = runner.run_jobs(chosen, jobs, out, data, backbone, from_images, Runtime(device, progress=True))
    print(tables.write_results(chosen, runs, out, swept[0] if swept else None))
    print(f"Wrote the tables to {out}", file=sys.stderr)


@app.command()
def methods() -> None:
    """List the methods, and when to use each."""
    from acclimate.cli import printing

    printing.show_methods()


@app.command()
def backbones() -> None:
    """List the backbones, and when to use each."""
    from acclimate.cli import printing

    printing.show_backbones()


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the images and results.")] = Path("acclimate-demo"),
) -> None:
    """Adapt from printed to handwritten digits, with no download."""
    from acclimate.demo import write_demo_folders

    adapt(*write_demo_folders(out), out=out, backbone="pixels")
