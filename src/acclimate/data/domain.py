"""The items of one domain, however they were given."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.images import ImageItem
from acclimate.data.pixels import PixelRule
from acclimate.errors import InputError, some
from acclimate.numerics.rows import blocks
from acclimate.storage.limits import check_unpacked_size

UNKNOWN = "unknown"


@dataclass
class Domain:
    """Either `images` or `features` is set. Labels are text, and "" means not labelled."""

    name: str
    ids: list[str]
    labels: list[str]
    images: Sequence[ImageItem] | None = None
    features: np.ndarray | None = None
    feature_names: list[str] | None = None
    made_by: str | None = None  # the recipe, as JSON, in a file that `embed` wrote
    integer_labels: bool = False
    is_folder: bool = False
    why_no_labels: str = ""
    may_be_in_columns: bool = False  # Nothing in its file shows which way the samples run.
    pixel_rule: PixelRule = field(default_factory=PixelRule)
    index: pd.Index | None = None  # of the DataFrame that it came as
    unpacked: Any = None  # the temporary folder of an archive's files, which lasts as long as this does
    notes: list[str] = field(default_factory=list)  # what was passed over or respelled


def make_domain(name: str, items: Any, labels: Any = None, ids: Any = None, *, grey_stack: bool = False) -> Domain:
    """From a list of images, an array of images or a matrix of features.

    With `grey_stack`, an array of 3 or 4 grey pictures is not taken for one with its channels first.
    """
    if not isinstance(items, list):
        items = _checked_array(name, items, grey_stack or any(np.size(each) > 1 for each in (labels, ids)))
    count = len(items)
    if count == 0:
        raise InputError(f"{name} has no rows. Give at least one.")
    for what, values in (("labels", labels), ("ids", ids)):
        if values is not None and np.size(values) != count:
            raise InputError(f"{name} has {count} items but {np.size(values)} {what}. Give one for each.")
    domain = Domain(
        name,
        [str(row) for row in range(count)] if ids is None else as_text(ids),
        [""] * count if labels is None else as_labels(labels),
    )
    if labels is not None:
        domain.integer_labels = all(isinstance(v, int) for v in _plain_values(labels) if v is not None)
    if isinstance(items, np.ndarray) and items.ndim == 2:
        domain.features = items
    else:
        domain.images = list(items)
        domain.pixel_rule = PixelRule(grey_stack=getattr(items, "ndim", 0) == 3)
    return domain


def as_text(values: Any) -> list[str]:
    """Ids as text: 3.0 is "3", and a missing value is ""."""
    return ["" if value is None else printable_name(str(value).strip().rstrip("\0")) for value in _plain_values(values)]


def printable_name(name: str) -> str:
    """A file name's bytes that are not UTF-8, as %E9 and so on. No table can hold them as they are."""
    return name if name.isascii() else re.sub("[\udc80-\udcff]", lambda odd: f"%{ord(odd[0]) - 0xDC00:X}", name)


def as_labels(values: Any) -> list[str]:
    """Text with accents composed, since macOS and Windows write them differently."""
    return [unicodedata.normalize("NFC", text) for text in as_text(values)]


def dense(name: str, array: Any) -> np.ndarray:
    if not hasattr(array, "toarray"):
        return np.asarray(array, dtype=object if isinstance(array, list) and not all(map(np.isscalar, array)) else None)
    check_unpacked_size(name, math.prod(map(int, array.shape)) * max(4, array.dtype.itemsize))
    return array.toarray()


def plain_number(text: str) -> str:
    """007 and 7.0 as 7, which is what spreadsheets and pandas make of each other's whole numbers."""
    return found[1] + found[2] if (found := re.fullmatch(r"(-?)0*(\d+)([.,]0+)?", text)) else text


def spelled_as(labels: Sequence[str], classes: Iterable[str], number: Callable[[str], str] = plain_number) -> list[str]:
    """Respell each label that differs from exactly one class only by letter case, spacing or a number's zeros."""
    spellings: dict[str, set[str]] = {}
    for name in {*classes, UNKNOWN}:
        spellings.setdefault(number(_loose(name)), set()).add(name)
    only = {key: names.pop() for key, names in spellings.items() if len(names) == 1}
    respelled = {label: only.get(number(_loose(label)), label) for label in set(labels)}
    return [respelled[label] for label in labels]


def merge_spellings(domain: Domain) -> None:
    """Give typed labels that differ only by case or spacing their commonest spelling. "a" and "A" stay apart."""
    commonest: dict[str, str] = {}
    for label, _ in Counter(domain.labels).most_common():
        commonest.setdefault(_loose(label), label)
    respelled = {label: commonest[_loose(label)] if len(label) > 2 else label for label in set(domain.labels)}
    merged = [respelled[label] for label in domain.labels]
    if changed := sorted(set(domain.labels) - set(merged)):
        domain.notes.append(
            f"In {domain.name}, these labels were taken as other spellings of a class: {some(changed)}."
        )
    domain.labels = merged


def _loose(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("_", " ").split())


def _plain_values(values: Any) -> list[Any]:
    def plain(value: Any) -> Any:
        if type(value) in (str, int):
            return value
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, bytes):
            return value.decode(errors="replace")
        if pd.isna(value):
            return None
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return [plain(value) for value in np.asarray(values, dtype=object).ravel()]


def _checked_array(name: str, items: Any, grey_stack: bool) -> np.ndarray:
    array = dense(name, items)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {array.dtype} values. Features and pixels must be real numbers.")
    if array.ndim == 3 and (array.shape[2] in (3, 4) or (array.shape[0] in (3, 4) and not grey_stack)):
        array = array[None]  # one colour image
    if array.ndim not in (2, 3, 4) or 0 in array.shape[1:]:
        raise InputError(
            f"{name} has the shape {array.shape}. Give features as items x features, "
            "or images as items x height x width, with or without channels."
        )
    if array.ndim > 2:
        return array
    check_unpacked_size(name, 4 * array.size * (array.itemsize < 4))  # as floats
    finite = np.concatenate([np.isfinite(array[rows]).all(axis=1) for rows in blocks(*array.shape)] or [[]])
    if not finite.all():
        raise InputError(
            f"{name} has NaN or infinite values in {np.sum(~finite)} of its rows, first in row "
            f"{np.argmin(finite)} (counting from 0). Remove those rows or fill in the values."
        )
    return array if array.dtype in (np.float32, np.float64) else array.astype(np.result_type(array, np.float32))
