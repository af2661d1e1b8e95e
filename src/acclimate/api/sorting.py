"""Pictures into a folder for each predicted class."""

import os
import warnings
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.api.evaluation import as_table, is_marked
from acclimate.data.batches import ids_under
from acclimate.data.domain import UNKNOWN, Domain, as_labels
from acclimate.data.ids import by_id
from acclimate.data.images import path_of
from acclimate.data.read import Reading, read_domain
from acclimate.data.tables import label_pairs, read_ids
from acclimate.errors import InputError, explained, some
from acclimate.runtime.progress import progress as progress_of
from acclimate.storage.sorted_folders import Item, fill, folder_names

_REVIEW = "review"


def sort(
    predictions: Any,
    images: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    link: bool = False,
    encoding: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Copy each picture into the folder of its class, or into `unknown` or `review`.

    No file of yours is moved, changed or replaced, and a second run finishes one that was stopped. Returns a table of
    each picture's `id`, its `folder` and its new `path`.

    Parameters
    ----------
    predictions
        A table with `id` and `label`, and perhaps `review`: a file or a DataFrame.
    images
        The folder, archive or table of paths that was classified.
    out
        The folder to sort them into.
    link
        Whether to make symbolic links instead of copies.
    encoding
        That of text tables which are not UTF-8, such as "cp1252".
    progress
        Whether progress is shown on standard error.

    Examples
    --------
    >>> import pandas, pathlib, PIL.Image
    >>> pathlib.Path("photos").mkdir()
    >>> PIL.Image.new("RGB", (8, 8)).save("photos/1.png")
    >>> predictions = pandas.DataFrame({"id": ["1.png"], "label": ["cat"]})
    >>> [path.as_posix() for path in acclimate.sort(predictions, "photos", out="sorted")["path"]]
    ['sorted/cat/1.png']
    """
    images, out, reading = Path(images), Path(out), Reading.of(encoding=encoding)
    table, name = as_table(predictions, "predictions", encoding=encoding)
    pairs = label_pairs(table, name)
    with explained(f"sort into {out}"):
        _check_places(images, out)
        domain = read_domain(images, reading=reading, without=out)
        if link and domain.unpacked:
            raise InputError(f"No link can lead into the archive {images}. Unpack it, or leave out --link.")
        classes = folder_names({label for _, label in pairs} - {"", UNKNOWN}, (UNKNOWN, _REVIEW), out)
        chosen = [
            (item, UNKNOWN if label == UNKNOWN else _REVIEW if doubtful or not label else classes[label])
            for (item, label), doubtful in zip(pairs, is_marked(table, "review"), strict=True)
        ]
        items = _items([pair for pair in chosen if pair[0]], images, domain, name)
        with progress_of("Sorting", len(items), "files", show=progress) as advance:
            places = fill(out, [*classes.values(), UNKNOWN, _REVIEW], items, link=link, advance=advance)
    if renamed := [f"{label} is in {folder}" for label, folder in sorted(classes.items()) if label != folder]:
        warnings.warn(f"Some classes cannot be the names of folders: {some(renamed)}.", stacklevel=2)
    return pd.DataFrame({"id": [i.id for i in items], "folder": [i.folder for i in items], "path": places})


def _check_places(images: Path, out: Path) -> None:
    if images.is_dir() and images.resolve().is_relative_to(out.resolve()):
        raise InputError(f"--out {out} holds the pictures themselves. Choose a folder of its own, such as sorted.")
    if os.path.lexists(out) and not out.is_dir():
        raise InputError(f"--out {out} is a file. Give a folder.")


def _items(chosen: list[tuple[str, str]], images: Path, domain: Domain, name: str) -> list[Item]:
    """Only the files that the domain lists are ever read, whatever the ids say."""
    files = [path_of(image) for image in domain.images or []]
    if not any(files):
        raise InputError(f"{domain.name} has no picture files to sort. Give the folder of the images.")
    folders, lost = _folders(chosen, images, domain, name)
    rows = zip(domain.ids, files, folders, strict=True)
    found = {file: Item(item, file, folder) for item, file, folder in rows if file and folder}.values()
    lost += [item.id for item in found if not item.file.is_file()]
    if not (items := [item for item in found if item.file.is_file()]):
        raise InputError(
            f"No id in {name} names a picture in {domain.name}, such as {domain.ids[0]!r}. "
            "Give the same folder that was classified."
        )
    if lost:
        warnings.warn(f"{len(lost)} of the predictions have no picture in {domain.name}: {some(lost)}.", stacklevel=3)
    if left := [item for item, folder in zip(domain.ids, folders, strict=True) if not folder]:
        warnings.warn(f"{len(left)} pictures have no prediction, and were not sorted: {some(left)}.", stacklevel=3)
    return items


def _folders(chosen: list[tuple[str, str]], images: Path, domain: Domain, name: str) -> tuple[list[str], list[str]]:
    """Each picture's folder, and the ids that name no picture.

    Ids are matched by their endings only if none is as `predict` writes them. Otherwise the row of a picture that is
    gone could be taken for another of the same name.
    """
    spellings = [as_labels(read_ids(ids)) for ids in (domain.ids, ids_under(images, domain))]
    typed = as_labels([item for item, _ in chosen])
    ids = max(spellings, key=lambda ids: len(set(ids).intersection(typed)))
    known = set(ids).intersection(typed) or set(typed)
    lost = [item for item in typed if item not in known]
    pairs = [pair for pair, item in zip(chosen, typed, strict=True) if item in known]
    return by_id(pairs, ids if known <= set(ids) else spellings[0], name, domain.name, lost), lost
