"""Tables that list images, and how they are told from tables of features."""

import os
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from acclimate.data import columns, tables
from acclimate.data.domain import Domain, as_labels, make_domain, merge_spellings
from acclimate.data.features import from_feature_table
from acclimate.data.ids import by_id, find_files
from acclimate.errors import InputError

_MOST_SIDE_COLUMNS = 16  # beside names of images that are not there
_MOST_NUMBERED_SIDE_COLUMNS = 32  # beside images that are
_MOST_SUBFOLDERS = 100
_NOT_PICTURES = {*columns.ID_COLUMNS, *columns.LABEL_COLUMNS} - {*columns.PATH_COLUMNS}  # Bytes there are text.


def from_table(name: str, table: pd.DataFrame, path: Path | None) -> Domain:
    """`path` is the table's file, if it has one."""
    if table.empty:
        raise InputError(f"{name} has no rows. Give at least one.")
    labels = None if (column := columns.label_column(table)) is None else table[column]
    if stored := _stored_images(table):
        return make_domain(name, stored[0], labels, stored[1])
    named, others = columns.image_columns(table), columns.feature_columns(table)
    n_numbered = _numbered_features(table[others])
    if n_numbered <= _MOST_NUMBERED_SIDE_COLUMNS:
        # Ids with no extension may be mere row numbers, so any sign of features settles it.
        bare = [] if n_numbered > 1 else [columns.find_column(table, columns.PATH_COLUMNS + columns.ID_COLUMNS)]
        for column in named or filter(None, bare):
            names = tables.read_ids(table[column])
            if files := find_files(names, *_places(path, search=bool(named) or not others)):
                return make_domain(name, files, labels, names)
        if named and n_numbered < 2 and len(others) <= _MOST_SIDE_COLUMNS:
            raise InputError(
                f"No image that {name} lists exists, such as {table[named[0]].dropna().iloc[0]}. Correct the paths. "
                "If its other columns are the features, number them, as in f1, f2 and so on."
            )
    domain = from_feature_table(name, table)
    domain.notes += [f"{name} names images, but its columns of numbers were taken as their features."] * bool(named)
    return domain


def label_from_tables(folder: Domain, root: Path, paths: list[Path], encoding: str | None) -> None:
    """Tables that lie among a folder's images, and label them, outrank subfolders that sort them otherwise."""
    pairs, has_classes = [], len(set(folder.labels) - {""}) > 1
    for path in paths:
        try:
            table, above = tables.read_table(path, encoding), path.parent.relative_to(root)
        except InputError as error:
            if not has_classes:
                raise
            folder.notes.append(f"The subfolders of {folder.name} give its labels. {error}")
            return
        if columns.image_columns(table) and columns.label_column(table):
            pairs += [((above / item).as_posix(), label) for item, label in tables.label_pairs(table, str(path))]
    missing: list[str] = []
    labels = by_id(pairs, folder.ids, str(paths[0]), folder.name, missing)
    both = {(own, label) for own, label in zip(folder.labels, labels, strict=True) if label}
    if both and not (has_classes and len(both) == len(dict(both)) == len(set(labels) - {""})):
        folder.labels, folder.is_folder = as_labels(labels), False
        merge_spellings(folder)
        lost = f", which also lists {len(missing)} images that are not there" * bool(missing)
        folder.notes.append(f"The labels of {folder.name} are from its {paths[0].name}{lost}.")


def _places(table: Path | None, *, search: bool) -> tuple[list[Path], list[Path]]:
    """Where relative paths may start: the expected folders, and those that are merely worth a look."""
    folder, stem = (table.parent, table.stem.casefold()) if table else (Path(), "")
    below = _subfolders(folder) if table else []
    below += [inner for outer in below for inner in _subfolders(outer) if inner.name in (outer.name, "images")]
    words = {place: re.split(r"[\W_]", place.relative_to(folder).parts[0].casefold())[0] for place in below}
    namesakes = [place for place, word in words.items() if len(word) > 2 and word in stem]  # train.csv, train_images
    return [folder, Path(), folder / "..", *namesakes], below if search else []


def _subfolders(folder: Path) -> list[Path]:
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    with os.scandir(folder) as listing:
        found = sorted(entry.name for entry in listing if entry.is_dir() and not entry.name.startswith("."))
    return [folder / name for name in found[:_MOST_SUBFOLDERS]]


def _numbered_features(table: pd.DataFrame) -> int:
    """The length of a column of vectors, or the most columns whose names differ only by a number."""
    if table.shape[1] == 1 and np.ndim(first := table.iloc[0, 0]) == 1:
        return _MOST_NUMBERED_SIDE_COLUMNS + len(first)
    return max(Counter(re.sub(r"\d+", "0", name) for name in table).values(), default=0)


def _stored_images(table: pd.DataFrame) -> tuple[list[bytes], list[str] | None] | None:
    """Encoded files in a column, bare or with their names as Hugging Face stores them; and their ids, if any."""
    for column in table.select_dtypes(exclude=["number", "bool"]):
        cells = [cell if isinstance(cell, dict) else {"bytes": cell} for cell in table[column]]
        if (
            any(isinstance(cell.get("bytes"), bytes) for cell in cells)
            and columns.column_key(column) not in _NOT_PICTURES
        ):
            own = columns.find_column(table.drop(columns=column), columns.ID_COLUMNS)
            ids = tables.read_ids(table[own] if own else [cell.get("path") for cell in cells])
            return [cell.get("bytes") or b"" for cell in cells], ids if len(set(ids) - {""}) == len(ids) else None
    return None
