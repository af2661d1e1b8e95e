"""`acclimate compare`."""

import json
from typing import Annotated

from typer import Option

from acclimate.cli.arguments import (
    AsJson,
    Audit,
    Backbone,
    Bands,
    Device,
    Encoding,
    Labels,
    MoreSources,
    Precision,
    Preset,
    Seed,
    Source,
    Target,
    Unknown,
    importable,
)
from acclimate.cli.printing import printable, say, show_table
from acclimate.report.findings import percent


def compare(
    source: Source,
    target: Target,
    methods: Annotated[str, Option(metavar="A,B", help="Names from `acclimate methods`, or package.module:Class.")],
    more_sources: MoreSources = None,
    preset: Preset = None,
    backbone: Backbone = None,
    labels: Labels = None,
    audit: Audit = None,
    unknown: Unknown = "auto",
    bands: Bands = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Precision = "auto",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run several methods on the same data, and say whether the evidence ranks them."""
    from acclimate.api import comparison

    found = comparison.compare(
        [source, *(more_sources or [])],
        target,
        methods=importable(methods),
        preset=preset,
        backbone=backbone,
        labels=labels or None,
        audit=audit or None,
        unknown=unknown,
        bands=bands,
        encoding=encoding,
        device=device,
        precision=precision,
        seed=seed,
        progress=True,
    )
    for name, reason in found.collapsed.items():
        say(f"{name} is left out. {reason}")
    table, agreement = found.table, found.agreement
    if as_json:
        tables = {"methods": table, "agreement": agreement}
        plain = {name: json.loads(each.to_json(orient="index")) for name, each in tables.items()}
        print(json.dumps(plain | {"best": found.best, "verdict": found.verdict, "collapsed": found.collapsed}))
        return
    scores = {key: heading for key, heading in (("accuracy", "Accuracy"), ("hos", "HOS")) if key in table}
    shown = table[["estimate", "low", "high", *scores]].map(percent, na_action="ignore").fillna("")
    shown = shown.assign(rejected=table["rejected"], seconds=table["seconds"].round(2))
    show_table(["Method", "Estimate", "From", "To", *scores.values(), "Rejected", "Seconds"], shown.itertuples())
    show_table(["Agreement", *map(printable, agreement)], agreement.map(percent).itertuples())
    print(f"\n{printable(found.verdict)}")
