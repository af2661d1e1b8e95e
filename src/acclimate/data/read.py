"""Whatever a user gives as a source or a target, as a `Domain`."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from acclimate.data import archives, arrays, folders, tables, trees
from acclimate.data.data_sets import is_data_set, read_data_set
from acclimate.data.domain import Domain, make_domain, merge_spellings, printable_name, spelled_as
from acclimate.data.exposure import apply_pixel_rule, parse_bands
from acclimate.data.image_tables import from_table, label_from_tables
from acclimate.data.images import IMAGE_SUFFIXES, holds_image
from acclimate.data.pixels import PixelRule
from acclimate.errors import InputError, explained, some
from acclimate.storage.limits import check_class_count


@dataclass(frozen=True)
class Reading:
    """What a file cannot say about itself."""

    encoding: str | None = None  # of text tables
    pixel_rule: PixelRule = field(default_factory=PixelRule)
    fitted: bool = False  # whether the rule is a model's

    @classmethod
    def of(cls, bands: Any = None, encoding: str | None = None) -> Self:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise InputError(f"encoding is {encoding!r}; use a name such as cp1252, cp1251 or shift_jis.") from None
        return cls(encoding, PixelRule(parse_bands(bands)))


PLAINLY = Reading()


def read_sources(given: Any, reading: Reading = PLAINLY, target: Any = None) -> list[Domain]:
    """A `target` folder that lies inside a source is no part of it."""
    without = Path(target) if isinstance(target, str | os.PathLike) else None
    several = isinstance(given, list | tuple) and len(given) > 0 and all(map(_is_whole_domain, given))
    names = [f"source {i + 1}" for i in range(len(given))] if several else ["the source"]
    sources = [
        read_domain(one, "source", n, reading, without)
        for one, n in zip(given if several else [given], names, strict=True)
    ]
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


def read_domain(
    given: Any, role: str = "target", name: str = "the input", reading: Reading = PLAINLY, without: Path | None = None
) -> Domain:
    is_path = isinstance(given, str | os.PathLike)
    with explained(f"read {given if is_path else name}"):
        domain = _read_path(Path(given), role, reading, without) if is_path else _from_memory(given, name, reading)
        apply_pixel_rule(domain, reading.pixel_rule, fitted=reading.fitted)
    domain.name = printable_name(domain.name)
    return domain


def true_labels(domain: Domain, classes: Collection[str]) -> list[str]:
    """The labels found in a target, for scoring. None at all if they do not name any of `classes`."""
    if domain.is_folder:
        return trees.labels_among(domain.name, domain.ids, classes)
    labels = spelled_as(domain.labels, classes)
    if "-1" not in classes or set(labels) == {"-1"}:
        labels = ["" if label == "-1" else label for label in labels]
    return labels if set(labels) & set(classes) else [""] * len(labels)


def _from_memory(given: Any, name: str, reading: Reading) -> Domain:
    if isinstance(given, pd.DataFrame):
        domain = from_table(name, tables.with_plain_header(given, name), None)
        domain.index = given.index if len(given) == len(domain.ids) else None
        return domain
    if isinstance(given, Mapping):
        raise InputError(f"{name} is a mapping of {some(given)}. Give one of those, or a pair (items, labels).")
    if is_data_set(given):
        return read_data_set(name, given)
    if isinstance(given, Image.Image | bytes):
        return make_domain(name, [given])
    items, labels = given if _is_pair(given) else (given, None)
    if isinstance(items, pd.DataFrame) or is_data_set(items):
        domain = _from_memory(items, name, reading)
        labelled = make_domain(name, domain.ids, _in_order(labels, domain.index))
        domain.labels, domain.integer_labels = labelled.labels, labelled.integer_labels
        return domain
    if isinstance(items, pd.Series):
        items, labels = items.tolist(), _in_order(labels, items.index)
    if isinstance(items, list | tuple):
        if items and all(isinstance(item, str | os.PathLike) for item in items):
            paths = [Path(item) for item in items]
            return make_domain(name, paths, labels, [path.as_posix() for path in paths])
        if items and all(isinstance(item, Image.Image | bytes) or getattr(item, "ndim", 0) in (2, 3) for item in items):
            images = [item if isinstance(item, Image.Image | bytes) else np.asarray(item) for item in items]
            return make_domain(name, images, labels)
        try:
            items = np.asarray(items)
        except ValueError as error:
            raise InputError(f"{name} has rows of different widths. Give each the same features.") from error
    return make_domain(name, items, labels, grey_stack=reading.pixel_rule.grey_stack)


def _in_order(labels: Any, index: pd.Index | None) -> Any:
    """A Series with the items' own index, in another order, is lined up with them."""
    if (
        isinstance(labels, pd.Series)
        and index is not None
        and labels.index.is_unique
        and index.isin(labels.index).all()
    ):
        return labels.loc[index]
    return labels


def _is_pair(given: Any) -> bool:
    if not (isinstance(given, tuple) and len(given) == 2):
        return False
    labels = given[1]
    if isinstance(labels, list | tuple):
        return not any(isinstance(label, list | np.ndarray) for label in labels)
    return labels is None or getattr(labels, "ndim", 0) == 1 or np.shape(labels)[1:] == (1,)


def _is_whole_domain(given: Any) -> bool:
    return isinstance(given, str | os.PathLike | pd.DataFrame) or _is_pair(given) or is_data_set(given)


def _read_path(given: Path, role: str, reading: Reading, without: Path | None) -> Domain:
    path, pick = tables.without_pick(given)
    suffix = path.suffix.lower()
    if given.is_dir():
        return _read_folder(given, str(given), reading, without)
    if not path.is_file():
        raise InputError(f"There is no file or folder {given}. Check the path.")
    if path.name.lower().endswith(archives.ARCHIVE_ENDINGS):
        unpacked = archives.unpack(path)
        domain = _read_folder(Path(unpacked.name), str(path), reading, None)
        domain.unpacked = unpacked
        return domain
    if suffix in arrays.ARRAY_SUFFIXES:
        return arrays.read_arrays(path, role, pick)
    if suffix in tables.TABLE_SUFFIXES:
        domain = from_table(str(path), tables.read_table(given, reading.encoding), path)
        merge_spellings(domain)
        return domain
    if suffix in IMAGE_SUFFIXES or holds_image(path):
        return make_domain(str(path), [path], ids=[path.name])
    kinds = ", ".join(archives.ARCHIVE_ENDINGS + arrays.ARRAY_SUFFIXES + tables.TABLE_SUFFIXES)
    raise InputError(f"Cannot read {path}. Give a folder of images, or a file ending in one of {kinds}.")


def _read_folder(root: Path, name: str, reading: Reading, without: Path | None) -> Domain:
    domain, label_tables = folders.read_folder(root, name, without)
    if label_tables:
        label_from_tables(domain, root, label_tables, reading.encoding)
    return domain
