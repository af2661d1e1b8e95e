"""Argument parsing. Each command imports what it needs when it runs, so that --help is instant."""

import io
import os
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
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.acclimate file.")]
MovedBackbone = Annotated[Path | None, Option(metavar="DIR", help="The model's local backbone, if it moved.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Embed on this Ray cluster; local starts one here.")]
AsJson = Annotated[bool, Option("--json", help="Print every score as JSON.")]
_BACKBONE_HELP = "A name from `acclimate backbones`, a Hugging Face id or a local folder.  [default: siglip-base]"
Backbone = Annotated[str | None, Option(metavar="NAME", help=_BACKBONE_HELP)]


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
        Path,
        Argument(metavar="SOURCE", help="Class folders, a table of path,label, features, or (shot) a model."),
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
    backbone: Backbone = None,
    finetune: Annotated[bool, Option("--finetune", help="Train the backbone too; needs a deep method.")] = False,
    labels: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A table of id,label for a few target items; repeatable.")
    ] = None,
    unknown: Annotated[str, Option(metavar="auto|yes|no", help="Reject classes that the source lacks.")] = "auto",
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Annotated[int, Option(metavar="N", help="Fixes every random choice.")] = 0,
    no_report: Annotated[bool, Option("--no-report", help="Do not write report.html.")] = False,
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Fit a classifier for TARGET, and classify TARGET with it."""
    from acclimate.cli import printing, values
    from acclimate.workflow import adaptation

    distributed = "TORCHELASTIC_RUN_ID" in os.environ
    result = adaptation.adapt(
        [source, *(more_sources or [])],
        target,
        out=out,
        method=method,
        params=values.parse_params(param or []),
        backbone=backbone,
        finetune=finetune,
        labels=labels or None,
        unknown=unknown,
        device=device,
        precision=precision,
        seed=seed,
        report=not no_report,
        cache=not no_cache,
        progress=True,
        ray=ray,
        distributed=distributed,
    )
    if not distributed or os.environ["RANK"] == "0":
        printing.show_summary(result.summary, out)


@app.command()
def predict(
    model: ModelFile,
    items: Items,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Where to write.  [default: standard output]")] = None,
    backbone: MovedBackbone = None,
    device: Device = "auto",
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Classify new images or feature rows."""
    from acclimate.cli import printing, values
    from acclimate.workflow.model import load

    values.check_output(out, "predictions", model, items)
    loaded = load(model, backbone=backbone, device=device, cache=not no_cache, progress=True, ray=ray)
    printing.write_predictions(loaded.predict_tables(items), out)


@app.command()
def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A table of id,label.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="Class folders, a table of id,label, or a feature file.")],
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Tells which classes are known.  [default: the one beside PREDICTIONS]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions against true labels."""
    from acclimate.cli import printing
    from acclimate.workflow.scoring import evaluate_files

    printing.show_scores(evaluate_files(predictions, truth, model), as_json=as_json)


@app.command()
def embed(
    items: Items,
    out: Annotated[Path, Option(metavar="FILE.npz", help="Gets the arrays X, ids, and y where labelled.")],
    backbone: Backbone = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Give this model's learned features.")] = None,
    domain: Annotated[str, Option(metavar="source|target", help="With --model, what INPUT is like.")] = "target",
    device: Device = "auto",
    precision: Precision = "auto",
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Turn images into a feature file."""
    from acclimate.backbones.table import DEFAULT_BACKBONE, make_backbone
    from acclimate.cli import printing, values
    from acclimate.data.read import read_domain
    from acclimate.runtime import Runtime
    from acclimate.workflow import features
    from acclimate.workflow.feature_file import write_features
    from acclimate.workflow.model import load

    values.check_ending(out, ".npz")
    values.check_output(out, "features", items)
    if model:
        if precision != "auto":
            raise InputError("A model embeds in the precision that it was fitted with. Leave out --precision.")
        loaded = load(model, backbone=backbone, device=device, cache=not no_cache, progress=True, ray=ray)
        written = write_features(loaded.embed_in_parts(items, domain), loaded.embedding_recipe, out)
    else:
        network = make_backbone(backbone or DEFAULT_BACKBONE, precision)
        parts = features.embed(read_domain(items), network, Runtime(device, not no_cache, True, ray))
        written = write_features(parts, lambda: network.recipe, out)
    printing.show_embedded(written, out)


@app.command()
def match(
    model: ModelFile,
    query: Annotated[Path, Argument(metavar="QUERY", help="Items like the model's target.")],
    gallery: Annotated[Path, Argument(metavar="GALLERY", help="Items like the model's source.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write; the picture goes to FILE.png.")],
    top: Annotated[int, Option(metavar="N", help="Matches listed for each query.")] = 10,
    backbone: MovedBackbone = None,
    as_json: AsJson = False,
    device: Device = "auto",
    no_cache: NoCache = False,
) -> None:
    """Rank the GALLERY for each QUERY item, whether or not the model knows their classes."""
    from acclimate.cli import printing, values
    from acclimate.workflow import matching
    from acclimate.workflow.model import load

    values.check_output(out, "matches", model, query, gallery)
    matching.picture_path(out)  # It refuses before any image is embedded.
    loaded = load(model, backbone=backbone, device=device, cache=not no_cache, progress=True)
    matches = matching.match(loaded, query, gallery, top=top)
    printing.show_matches(matches, matches.save(out), as_json=as_json)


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
    backbone: Backbone = None,
    from_images: Annotated[bool, Option("--from-images", help="Embed even if --data has ready-made features.")] = False,
    device: Device = "auto",
    ray: Ray = None,
) -> None:
    """Run a published protocol. Run it again to resume."""
    from acclimate.bench import runner, tables
    from acclimate.bench.datasets import Datasets
    from acclimate.bench.suite import SUITES, load_suite, plan
    from acclimate.cli import printing, values
    from acclimate.runtime import Runtime

    if not suite:
        printing.show_table(["Suite", "What it runs"], ([name, load_suite(name).title] for name in SUITES))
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
def cache(
    clear: Annotated[bool, Option("--clear", help="Remove all cached features and checkpoints.")] = False,
) -> None:
    """Show the cache's place and size, or clear it."""
    from acclimate.cache import trim
    from acclimate.cli import printing

    if clear:
        trim(0)
    printing.show_cache()


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the images and results.")] = Path("acclimate-demo"),
) -> None:
    """Adapt from printed to handwritten digits, with no download."""
    from acclimate.demo import write_demo_folders

    adapt(*write_demo_folders(out), out=out, backbone="pixels")
