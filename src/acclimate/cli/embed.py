"""`acclimate embed`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from acclimate.cli.arguments import Backbone, Bands, Device, Encoding, Items, NoCache, Precision, Ray
from acclimate.cli.printing import say


def embed(
    items: Items,
    out: Annotated[Path, Option(metavar="FILE.npz", help="Gets the arrays X, ids, and y where labelled.")],
    backbone: Backbone = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Give this model's learned features.")] = None,
    domain: Annotated[str, Option(metavar="source|target", help="With --model, what INPUT is like.")] = "target",
    bands: Bands = None,
    encoding: Encoding = None,
    device: Device = "auto",
    precision: Precision = "auto",
    no_cache: NoCache = False,
    ray: Ray = None,
) -> None:
    """Turn images into a feature file."""
    from acclimate.api import embedding

    options: dict[str, Any] = {
        "bands": bands,
        "encoding": encoding,
        "device": device,
        "precision": precision,
        "cache": not no_cache,
        "progress": True,
        "ray": ray,
    }
    made = embedding.embed(items, out=out, backbone=backbone, model=model, domain=domain, **options)
    for note in made.notes:
        say(note)
    for item, reason in made.skipped:
        say(f"Left out {item}: {reason}")
    say(f"Wrote {len(made.ids)} rows of {made.X.shape[1]} features to {out}; {made.n_cached} came from the cache")
