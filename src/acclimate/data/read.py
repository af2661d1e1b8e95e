"""Whatever a user gives as a source or a target, as a `Domain`."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from acclimate.data import arrays, columns, features, folders, tables
from acclimate.data.domain import Domain, as_labels, make_domain, merge_spellings, spelled_as
from acclimate.data.ids import by_id, find_files
from acclimate.data.images import IMAGE_SUFFIXES, holds_image
from acclimate.errors import InputError
from acclimate.storage.limits import check_class_count

# A table of images may carry a few other columns, such as sizes; one with more holds features.
_MOST_SIDE_COLUMNS = 16


def read_sources(given: Any) -> list[Domain]:
    several = isinstance(given, list | tuple) and len(given) > 0 and all(map(_is_whole_domain, given))
    names = [f"source {i + 1}" for i in range(len(given))] if several else ["the source"]
    sources = [read_domain(one, "source", n) for one, n in zip(given if several else [given], names, strict=True)]
    classes: set[str] = set()
    for source in sources:
        if not any(source.labels):
            raise InputError(
                source.why_no_labels
                or f"{source.name} has no labels. A source is a folder with one subfolder per class, "
                "a table of path,label, a feature file with y or a label column, or a pair (items, labels)."
            )
        source.labels = spelled_as(source.labels, classes)
        classes.update(source.labels)
        check_class_count(source.name, len(classes))
    return sources


def read_domain(given: Any, role: str = "target", name: str = "the input") -> Domain:
    if isinstance(given, str | os.PathLike):
        return _read_path(Path(given), role)
    if isinstance(given, pd.DataFrame):
        return _from_table(name, tables.with_plain_header(given, name), Path())
    if isinstance(given, Image.Image):
        return make_domain(name, [given])
    items, labels = given if _is_pair(given) else (given, None)
    if isinstance(items, pd.DataFrame):
        domain = read_domain(items, role, name)
        labelled = make_domain(name, domain.ids, labels)
        domain.labels, domain.integer_labels = labelled.labels, labelled.integer_labels
        return domain
    if isinstance(items, list | tuple):
        if items and all(isinstance(item, str | os.PathLike) for item in items):
            paths = [Path(item) for item in items]
            return make_domain(name, paths, labels, [path.as_posix() for path in paths])
        if items and all(isinstance(item, Image.Image) or getattr(item, "ndim", 0) >= 2 for item in items):
            images = [item if isinstance(item, Image.Image) else np.asarray(item) for item in items]
            return make_domain(name, images, labels)
        try:
            items = np.asarray(items)
        except ValueError as error:
            raise InputError(f"{name} has rows of different widths. Give each the same features.") from error
    return make_domain(name, items, labels)


def true_labels(domain: Domain, classes: Collection[str]) -> list[str]:
    """The labels found in a target, for scoring. None at all if they do not name any of `classes`."""
    if domain.is_folder:
        return folders.labels_among(domain.ids, classes)
    labels = spelled_as(domain.labels, classes)
    if "-1" not in classes or set(labels) == {"-1"}:
        labels = ["" if label == "-1" else label for label in labels]
    return labels if set(labels) & set(classes) else [""] * len(labels)


def read_given_labels(given: Any, target: Domain, classes: Collection[str]) -> list[str]:
    """A label for each target item, from a table, a mapping of id to label, or a full-length sequence."""
    files = label_files(given)
    name = " with ".join(map(str, files)) or "labels"
    if files:
        labels = by_id(
            [pair for path in files for pair in tables.read_label_table(path)], target.ids, name, target.name
        )
    elif isinstance(given, pd.DataFrame):
        labels = by_id(tables.label_pairs(tables.with_plain_header(given, name), name), target.ids, name, target.name)
    elif isinstance(given, Mapping):
        pairs = zip(tables.read_ids(list(given)), as_labels(list(given.values())), strict=True)
        labels = by_id(list(pairs), target.ids, name, target.name)
    else:
        labels = make_domain(target.name, target.ids, given).labels
        if "-1" in classes and "-1" in labels and all(labels):
            raise InputError("The source has a class named -1, so labels cannot use -1 for no label. Use None.")
    labels = ["" if label == "-1" and label not in classes else label for label in spelled_as(labels, classes)]
    new = Domain(name, [], [label for label in labels if label and label not in classes])
    merge_spellings(new)
    target.notes += new.notes + [f"{name} has no label filled in."] * (not any(labels))
    merged = iter(new.labels)
    return [next(merged) if label and label not in classes else label for label in labels]


def label_files(given: Any) -> list[Path]:
    """The files among the ways to give labels. A list of text is a label for each item, not files."""
    if isinstance(given, list) and all(isinstance(path, os.PathLike) for path in given):
        return list(map(Path, given))
    return [Path(given)] if isinstance(given, str | os.PathLike) else []


def _is_pair(given: Any) -> bool:
    if not (isinstance(given, tuple) and len(given) == 2):
        return False
    labels = given[1]
    if isinstance(labels, list | tuple):
        return not any(isinstance(label, list | np.ndarray) for label in labels)
    return labels is None or getattr(labels, "ndim", 0) == 1 or np.shape(labels)[1:] == (1,)


def _is_whole_domain(given: Any) -> bool:
    return isinstance(given, str | os.PathLike | pd.DataFrame) or _is_pair(given)


def _read_path(given: Path, role: str) -> Domain:
    path, pick = tables.without_pick(given)
    suffix = path.suffix.lower()
    if given.is_dir():
        return folders.read_folder(given)
    if not path.is_file():
        raise InputError(f"There is no file or folder {given}. Check the path.")
    if suffix in arrays.ARRAY_SUFFIXES:
        return arrays.read_arrays(path, role, pick)
    if suffix in tables.TABLE_SUFFIXES:
        domain = _from_table(str(path), tables.read_table(given), path.parent)
        merge_spellings(domain)
        return domain
    if suffix in IMAGE_SUFFIXES or holds_image(path):
        return make_domain(str(path), [path], ids=[path.name])
    kinds = ", ".join(arrays.ARRAY_SUFFIXES + tables.TABLE_SUFFIXES)
    raise InputError(f"Cannot read {path}. Give a folder of images, or a file ending in one of {kinds}.")


def _from_table(name: str, table: pd.DataFrame, folder: Path) -> Domain:
    """Relative image paths start at the table's folder, at the working folder, or one above the table's."""
    if table.empty:
        raise InputError(f"{name} has no rows. Give at least one.")
    column = columns.find_column(table, columns.PATH_COLUMNS) or columns.find_column(table, columns.ID_COLUMNS)
    paths = [] if column is None else tables.read_ids(table[column])
    n_other = len(columns.feature_columns(table))
    if n_other > _MOST_SIDE_COLUMNS or not any(Path(p).suffix.lower() in IMAGE_SUFFIXES for p in paths):
        return features.from_feature_table(name, table)
    files = find_files(paths, [folder, Path(), folder / ".."])
    if files is None and n_other:
        return features.from_feature_table(name, table)
    if files is None:
        raise InputError(f"No image that {name} lists exists, such as {folder / paths[0]}. Correct the paths.")
    labels = columns.find_column(table, columns.LABEL_COLUMNS)
    return make_domain(name, files, None if labels is None else table[labels], paths)
