"""`acclimate match`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.cli.arguments import AsJson, Bands, Device, Encoding, ModelFile, MovedBackbone, NoCache
from acclimate.cli.printing import say
from acclimate.report.findings import percent
from acclimate.storage.outputs import check_output


def match(
    model: ModelFile,
    query: Annotated[Path, Argument(metavar="QUERY", help="Items like the model's target.")],
    gallery: Annotated[Path, Argument(metavar="GALLERY", help="Items like the model's source.")],
    out: Annotated[Path, Option(metavar="FILE.csv", help="Where to write; the picture goes to FILE.png.")],
    top: Annotated[int, Option(metavar="N", help="Matches listed for each query.")] = 10,
    backbone: MovedBackbone = None,
    as_json: AsJson = False,
    bands: Bands = None,
    encoding: Encoding = None,
    device: Device = "auto",
    no_cache: NoCache = False,
) -> None:
    """Rank the GALLERY for each QUERY item, whether or not the model knows their classes."""
    from acclimate.api import matching
    from acclimate.api.model import load

    check_output(out, "matches", model, query, gallery)
    matching.picture_path(out)  # It refuses before any image is embedded.
    loaded = load(
        model, backbone=backbone, bands=bands, encoding=encoding, device=device, cache=not no_cache, progress=True
    )
    matches = matching.match(loaded, query, gallery, top=top)
    written = matches.save(out)
    for item, reason in matches.skipped:
        say(f"Could not read {item}: {reason}")
    say(f"Wrote {' and '.join(map(str, written))}")
    if as_json:
        print(json.dumps(matches.scores))
    elif scores := matches.scores:
        ranks = ", ".join(f"rank {rank} {percent(scores['cmc'][rank - 1])}" for rank in (1, 5, 10, 20))
        print(f"mAP {percent(scores['map'])} on {scores['n_scored']} queries whose label is in the gallery")
        print(f"CMC {ranks}")
