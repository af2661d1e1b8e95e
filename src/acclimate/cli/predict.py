"""`acclimate predict`."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from acclimate.cli.arguments import Bands, Device, Encoding, ModelFile, MovedBackbone, NoCache, Ray
from acclimate.cli.printing import say
from acclimate.errors import InputError, explained

_DRIFT_STATUS = 3
_INPUTS_HELP = "Folders, images, tables of paths or feature files. With - or none, a list of them on standard input."


def predict(
    model: ModelFile,
    inputs: Annotated[list[str] | None, Argument(metavar="INPUT", help=_INPUTS_HELP)] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .csv, .jsonl or .parquet file.  [default: CSV on standard output]")
    ] = None,
    top: Annotated[int, Option(metavar="K", help="How many classes to give for each item.")] = 2,
    as_json: Annotated[
        bool, Option("--json", help="Print the verdict on drift as JSON. The predictions then go only to --out.")
    ] = False,
    fail_on_drift: Annotated[
        bool, Option("--fail-on-drift", help=f"Exit with status {_DRIFT_STATUS} if the verdict is drift.")
    ] = False,
    backbone: MovedBackbone = None,
    bands: Bands = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Annotated[str | None, Option(metavar="NAME", help="As in adapt.  [default: the model's]")] = None,
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Classify new images or feature rows, and say whether they have drifted."""
    from acclimate.api.predicting import Batch

    running = {"device": device, "precision": precision, "cache": not no_cache, "progress": True, "ray": ray}
    items = _items(inputs or ["-"], encoding)
    batch = Batch(model, items, out, top, backbone=backbone, bands=bands, encoding=encoding, **running)
    with explained("write the predictions"):
        summary = batch.run(_name_the_unreadable, None if as_json or out else sys.stdout.buffer)
        if as_json:
            print(json.dumps(summary))
        sys.stdout.flush()
    counts = "Classified {n_items} items, with {n_review} for review, of which {n_novel} are novel".format_map(summary)
    say(counts + (f"; wrote {out}" if out else ""))
    say(summary["message"])
    if fail_on_drift and summary["drift"]:
        raise typer.Exit(_DRIFT_STATUS)


def _items(inputs: list[str], encoding: str | None) -> Path | list[Path]:
    from acclimate.data.batches import paths_in
    from acclimate.data.read import Reading

    if "-" not in inputs:
        return Path(inputs[0]) if len(inputs) == 1 else list(map(Path, inputs))
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("Name what to classify after the model, or pipe in a list of paths.")
    Reading.of(encoding=encoding)
    listed = paths_in(sys.stdin.buffer.read(), encoding)
    return [path for name in inputs for path in (listed if name == "-" else [Path(name)])]


def _name_the_unreadable(table: Any) -> None:
    for item, reason in table.loc[table["note"] != "", ["id", "note"]].itertuples(index=False):
        say(f"Could not read {item}: {reason}")
