"""`acclimate export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from acclimate.cli.arguments import ModelFile, MovedBackbone
from acclimate.cli.printing import say


def export(
    model: ModelFile,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="Where to write.")],
    portable: Annotated[
        bool, Option("--portable", help="Only standard operators, in float32, for other runtimes.")
    ] = False,
    backbone: MovedBackbone = None,
) -> None:
    """Write a model as one ONNX file, with its preprocessing."""
    from acclimate.api import exporting

    exporting.export(model, out, portable=portable, backbone=backbone)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB), and checked its answers against the model's")
