"""`acclimate adapt`, and `demo`, which runs it on sample pictures."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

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
    Source,
    Target,
    Unknown,
)
from acclimate.cli.printing import printable
from acclimate.report.findings import findings


def adapt(
    source: Source,
    target: Target,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the results.")],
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
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Fit a classifier for TARGET, and classify TARGET with it."""
    from acclimate.api import adaptation

    distributed = "TORCHELASTIC_RUN_ID" in os.environ
    result = adaptation.adapt(
        [source, *(more_sources or [])],
        target,
        out=out,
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
        cache=not no_cache,
        progress=True,
        ray=ray,
        distributed=distributed,
    )
    if not distributed or os.environ["RANK"] == "0":
        first = "predictions.csv" if no_report else "report.html"
        for heading, text in [*findings(result.summary), ("Results", f"in {out}; start with {first}")]:
            print(printable(f"{heading:<10} {text}"))


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write the images and results.")] = Path("acclimate-demo"),
) -> None:
    """Adapt from printed to handwritten digits, with no download."""
    from acclimate.data.demo import write_demo_folders

    adapt(*write_demo_folders(out), out=out, backbone="pixels")
