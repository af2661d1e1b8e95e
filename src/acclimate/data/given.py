"""The labels that a user gives for target items."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data import tables
from acclimate.data.columns import HASH_COLUMN, find_column
from acclimate.data.domain import Domain, as_labels, as_text, make_domain, merge_spellings, spelled_as
from acclimate.data.ids import by_id
from acclimate.data.images import UnreadableImage, source_digest
from acclimate.errors import InputError, explained, some

ANSWERS = "review-labels.csv"  # what `review` saves in a run's folder
AUDIT_COLUMN, AUDIT_MARK = "sample", "audit"  # how a table of labels marks its rows of the random audit
_HASH_MARK = "h"  # A spreadsheet would take some hashes for numbers.


def read_given_labels(given: Any, target: Domain, classes: Collection[str], encoding: str | None = None) -> list[str]:
    """A label for each target item, from tables, a mapping or Series by id, or a full-length sequence."""
    files = label_files(given)
    name = " with ".join(map(str, files)) or "labels"
    if isinstance(given, pd.Series):
        given = _by_index(given, target)
    if files or isinstance(given, pd.DataFrame):
        with explained(f"read {name}"):
            found = [tables.read_table(path, encoding) for path in files] or [tables.with_plain_header(given, name)]
        labels = by_id(
            [pair for table in found for pair in tables.label_pairs(table, name)], target.ids, name, target.name
        )
        for table in found:
            _check_same_pictures(table, target, name)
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


def audit_rows(given: Any, target: Domain, encoding: str | None = None) -> np.ndarray:
    """Whether a table of labels marks each target item as drawn for the audit, be it answered or skipped."""
    frames = [tables.with_plain_header(given, "labels")] if isinstance(given, pd.DataFrame) else []
    marked = [
        (item, mark)
        for table in frames or [tables.read_table(path, encoding) for path in label_files(given)]
        if (column := find_column(table, (AUDIT_COLUMN,)))
        for (item, _), mark in zip(tables.label_pairs(table, "labels"), as_text(table[column]), strict=True)
        if mark.casefold() == AUDIT_MARK
    ]
    if not marked:
        return np.zeros(len(target.ids), dtype=bool)
    return np.array(by_id(marked, target.ids, "labels", target.name, unmatched=[])) != ""


def label_files(given: Any) -> list[Path]:
    """The files among the ways to give labels. A list of text is a label for each item, not files."""
    if isinstance(given, list) and all(isinstance(path, os.PathLike) for path in given):
        return list(map(Path, given))
    return [Path(given)] if isinstance(given, str | os.PathLike) else []


def picture_hash(domain: Domain, item: int) -> str:
    """Ties a label to a picture, since names come round again.

    A row of features has none. Nor has a data set's picture, which its transforms may make anew each time.
    """
    picture = domain.images[item] if domain.images else None
    if picture is not None and not callable(getattr(picture, "source", picture)):
        with suppress(UnreadableImage):
            return _HASH_MARK + source_digest(picture).hex()[:12]
    return ""


def _check_same_pictures(table: pd.DataFrame, target: Domain, name: str) -> None:
    if not (target.images and (column := find_column(table, (HASH_COLUMN,)))):
        return
    rows = zip(tables.label_pairs(table, name), as_text(table[column]), strict=True)
    ours = [(item, text) for (item, label), text in rows if label and re.fullmatch(_HASH_MARK + "[0-9a-f]{12}", text)]
    stated = by_id(ours, target.ids, name, target.name)
    if others := [
        target.ids[item] for item, text in enumerate(stated) if text and picture_hash(target, item) not in ("", text)
    ]:
        raise InputError(
            f"{name} was made for other pictures than {some(others)} in {target.name}: their content differs. "
            f"Remove those rows; or, if the pictures were only saved again, the column {column}."
        )


def _by_index(labels: pd.Series, target: Domain) -> Any:
    """Its index is the target's own, or holds ids. One that only counts all the items gives their order."""
    index = target.index
    if index is not None and index.is_unique and labels.index.is_unique and labels.index.isin(index).all():
        return labels.astype(object).reindex(index).to_numpy()
    if labels.index.equals(pd.RangeIndex(len(target.ids))) or (index is not None and labels.index.equals(index)):
        return labels.to_numpy()
    return pd.DataFrame({"id": labels.index, "label": labels.to_numpy()})
