"""`acclimate adapt`, and `demo`, which runs it on sample pictures."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.api import values
from acclimate.cli.arguments import (
    Audit,
    Backbone,
    Bands,
    Device,
    Encoding,
    Labels,
    MoreSources,
    NoCache,
    Precision,
    Preset,
    Ray,
    Seed,
    Unknown,
)
from acclimate.cli.printing import printable
from acclimate.report.findings import findings

_SOURCE_HELP = "Class folders, a table of path,label, features, a saved model or a classifier; optional with --classes."
_TARGET_HELP = "Images, a table of paths or features; any labels in it only score the result."


def adapt(
    source: Annotated[str, Argument(metavar="[SOURCE]", help=_SOURCE_HELP)],
    target: Annotated[str | None, Argument(metavar="TARGET", help=_TARGET_HELP, show_default=False)] = None,
    *,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the results.")],
    classes: Annotated[
        str | None, Option(metavar="A,B|FILE", help="Class names, or a file with `name: description` on each line.")
    ] = None,
    more_sources: MoreSources = None,
    method: Annotated[str, Option(metavar="NAME", help="A name from `acclimate methods`.")] = "auto",
    preset: Preset = None,
    param: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="A parameter of the method; repeatable.")
    ] = None,
    backbone: Backbone = None,
    finetune: Annotated[bool, Option("--finetune", help="Train the backbone too; needs a deep method.")] = False,
    labels: Labels = None,
    audit: Audit = None,
    target_accuracy: Annotated[
        float | None,
        Option(metavar="0.95", help="How often the items not marked for review must be right; needs --audit."),
    ] = None,
    unknown: Unknown = "auto",
    bands: Bands = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Seed = 0,
    no_report: Annotated[bool, Option("--no-report", help="Do not write report.html.")] = False,
    no_memory: Annotated[
        bool, Option("--no-memory", help="Keep no summary of the source and the labels in the model.")
    ] = False,
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Fit a classifier for TARGET, and classify TARGET with it."""
    from acclimate.api import adaptation
    from acclimate.api.rerun import review_command

    sources, target = ([], source) if target is None else ([source], target)
    distributed = "TORCHELASTIC_RUN_ID" in os.environ
    result = adaptation.adapt(
        [*sources, *(more_sources or [])] or None,
        Path(target),
        out=out,
        classes=classes,
        method=method,
        preset=preset,
        params=values.parse_params(param or []),
        backbone=backbone,
        finetune=finetune,
        labels=labels or None,
        audit=audit or None,
        target_accuracy=target_accuracy,
        unknown=unknown,
        bands=bands,
        encoding=encoding,
        device=device,
        precision=precision,
        seed=seed,
        report=not no_report,
        memory=not no_memory,
        cache=not no_cache,
        progress=True,
        ray=ray,
        distributed=distributed,
    )
    if not distributed or os.environ["RANK"] == "0":
        first = "predictions.csv" if no_report else "report.html"
        last = [
            ("Results", f"in {out}; start with {first}"),
            ("Open", f"to see and correct them: {review_command(out)}"),
        ]
        for heading, text in [*findings(result.summary), *last]:
            print(printable(f"{heading:<10} {text}"))


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the images and results.")] = Path("acclimate-demo"),
) -> None:
    """Adapt from printed to handwritten digits, with no download."""
    from acclimate.data.demo import write_demo_folders

    adapt(*map(str, write_demo_folders(out)), out=out, backbone="pixels")
