"""`acclimate sort`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.cli.arguments import Encoding
from acclimate.cli.printing import say, show_table


def sort(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A table that adapt or predict wrote.")],
    images: Annotated[Path, Argument(metavar="IMAGES", help="The folder, archive or table that was classified.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder for each class, and unknown and review.")],
    link: Annotated[bool, Option("--link", help="Make symbolic links instead of copies.")] = False,
    encoding: Encoding = None,
) -> None:
    """Copy pictures into a folder for each class."""
    from acclimate.api import sorting

    placed = sorting.sort(predictions, images, out, link=link, encoding=encoding, progress=True)
    show_table(["Folder", "Pictures"], placed["folder"].value_counts().sort_index().items())
    say(f"Sorted {len(placed)} pictures into {out}, as {'links' if link else 'copies'}")
