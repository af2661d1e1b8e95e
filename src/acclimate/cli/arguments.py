"""Arguments and options that several commands share."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1, mps and so on.")]
Precision = Annotated[str, Option(metavar="NAME", help="auto, float32, bfloat16, float16 or int8.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the feature cache.")]
Items = Annotated[Path, Argument(metavar="INPUT", help="A folder, an image, a table of paths or a feature file.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model.acclimate file.")]
MovedBackbone = Annotated[Path | None, Option(metavar="DIR", help="The model's local backbone, if it moved.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Embed on this running Ray cluster.")]
AsJson = Annotated[bool, Option("--json", help="Print every score as JSON.")]
_BACKBONE_HELP = "A name from `acclimate backbones`, a Hugging Face id or a local folder.  [default: siglip-base]"
Backbone = Annotated[str | None, Option(metavar="NAME", help=_BACKBONE_HELP)]
Bands = Annotated[str | None, Option(metavar="4,3,2", help="Which bands of each picture to use, counted from 1.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of text tables that are not UTF-8, such as cp1252.")]
Preset = Annotated[str | None, Option(metavar="paper", help="Run one of the five papers' methods as its paper did.")]
Source = Annotated[Path, Argument(metavar="SOURCE", help="Class folders, a table of path,label, or features.")]
Target = Annotated[Path, Argument(metavar="TARGET", help="The same; any labels in it only score the result.")]
MoreSources = Annotated[list[Path] | None, Option("--source", metavar="PATH", help="Another source; repeatable.")]
Labels = Annotated[
    list[Path] | None, Option(metavar="FILE", help="A table of id,label for a few target items; repeatable.")
]
Audit = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="audit.csv with its first rows filled in, which measures the result; repeatable."),
]
Unknown = Annotated[str, Option(metavar="auto|yes|no", help="Reject classes that the source lacks.")]
Seed = Annotated[int, Option(metavar="N", help="Fixes every random choice.")]


def importable(methods: str) -> str:
    """A `module:Class` may lie in the current folder, though it never hides an installed module."""
    if ":" in methods:
        sys.path.append(str(Path.cwd()))
    return methods
