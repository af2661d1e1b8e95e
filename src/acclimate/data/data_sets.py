"""The data sets of torch and Hugging Face, which are known by what they do, so that neither is imported."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from acclimate.data.columns import LABEL_COLUMNS, PATH_COLUMNS, column_key
from acclimate.data.domain import Domain, make_domain
from acclimate.errors import InputError, some


def is_data_set(given: Any) -> bool:
    is_plain = isinstance(given, list | tuple | str | bytes | Mapping) or hasattr(given, "ndim")
    return not is_plain and hasattr(given, "__getitem__") and hasattr(given, "__len__")


def read_data_set(name: str, data_set: Any) -> Domain:
    """Pictures are fetched again when they are needed, so that they are never all in memory."""
    rows = range(len(data_set))
    if rows and np.ndim(first := _picture_at(data_set, 0)) == 1 and isinstance(first, np.ndarray):
        items: Any = np.stack([_picture_at(data_set, row) for row in rows])  # feature rows
    else:
        items = [partial(_picture_at, data_set, row) for row in rows]
    return make_domain(name, items, _labels(data_set))


def _labels(data_set: Any) -> list[Any] | None:
    if features := getattr(data_set, "features", None):  # Hugging Face reads one column without its pictures.
        if (column := _named(features, LABEL_COLUMNS)) is None:
            return None
        labels, names = list(data_set[column]), getattr(features[column], "names", None)
    else:
        labels, names = [_split(data_set[row])[1] for row in range(len(data_set))], getattr(data_set, "classes", None)
    labels = [label.item() if hasattr(label, "item") else label for label in labels]
    if names is not None and all(isinstance(label, int) for label in labels):
        labels = [names[label] if label >= 0 else None for label in labels]
    return labels if any(label is not None for label in labels) else None


def _picture_at(data_set: Any, row: int) -> Any:
    picture = _split(data_set[row])[0]
    if isinstance(picture, Mapping):  # Hugging Face's form for a file that it has not decoded
        return picture["bytes"] or Path(picture["path"])
    if isinstance(picture, str | Path):
        return Path(picture)
    return picture if isinstance(picture, Image.Image | bytes) else np.asarray(picture)


def _split(item: Any) -> tuple[Any, Any]:
    """Its picture, and its label or None."""
    if isinstance(item, Mapping):
        if (column := _named(item, ("image", "img", "pixelvalues", *PATH_COLUMNS))) is None:
            raise InputError(f"The data set's items have {some(item)}. Name the picture image.")
        return item[column], item.get(_named(item, LABEL_COLUMNS))
    return (item[0], item[1] if len(item) > 1 else None) if isinstance(item, tuple | list) else (item, None)


def _named(fields: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    keys = {column_key(field): field for field in fields}
    return next((keys[name] for name in names if name in keys), None)
