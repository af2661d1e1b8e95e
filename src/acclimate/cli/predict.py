"""`acclimate predict`."""

import sys
from pathlib import Path
from typing import Annotated, BinaryIO

from typer import Option

from acclimate.cli.arguments import Bands, Device, Encoding, Items, ModelFile, MovedBackbone, NoCache, Ray
from acclimate.cli.printing import say
from acclimate.errors import explained
from acclimate.storage.outputs import check_output


def predict(
    model: ModelFile,
    items: Items,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="Where to write.  [default: standard output]")] = None,
    backbone: MovedBackbone = None,
    bands: Bands = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Annotated[str | None, Option(metavar="NAME", help="As in adapt.  [default: the model's]")] = None,
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Classify new images or feature rows."""
    from acclimate.api.model import load
    from acclimate.data.tables import as_csv
    from acclimate.storage.edits import write_outputs

    if out:
        check_output(out, "predictions", model, items)
    loaded = load(
        model,
        backbone=backbone,
        bands=bands,
        encoding=encoding,
        device=device,
        precision=precision,
        cache=not no_cache,
        progress=True,
        ray=ray,
    )
    tables = loaded.predict_tables(items)
    counts: list[tuple[int, int, int]] = []

    def write(file: BinaryIO) -> None:
        for table in tables:
            left = memoryview(as_csv(table, header=not counts))
            while left:  # Unbuffered output may take only a part.
                left = left[file.write(left) :]
            failed = table[table["note"] != ""]
            for item, reason in zip(failed["id"], failed["note"], strict=True):
                say(f"Could not read {item}: {reason}")
            counts.append((len(table) - len(failed), table["review"].sum() - len(failed), table["novel"].sum()))

    if out:
        write_outputs({out: write})
    else:
        with explained("write the predictions"):
            write(sys.stdout.buffer)
            sys.stdout.buffer.flush()
    n_items, n_review, n_novel = map(sum, zip(*counts, strict=True))
    say(
        f"Classified {n_items} items, with {n_review} for review, of which {n_novel} are novel"
        + (f"; wrote {out}" if out else "")
    )
