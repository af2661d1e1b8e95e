"""Class labels are text while files are read, and have the user's own type everywhere else."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from acclimate.data.domain import UNKNOWN


def natural_order(label: object) -> tuple[bool, float, str]:
    """A sort key: whole numbers by value, then other text, then "unknown"."""
    text = str(label)
    return text == UNKNOWN, float(text) if _is_whole(text) else np.inf, text


def typed_classes(names: Collection[str], *, integers: bool) -> list[Any]:
    """In the order of a classifier's columns. `integers` says whether the source's labels came as such."""
    if not (integers and all(name == UNKNOWN or (_is_whole(name) and str(int(name)) == name) for name in names)):
        return sorted(names)
    classes: list[Any] = sorted(int(name) for name in names if name != UNKNOWN)
    if UNKNOWN in names:
        classes.insert(unknown_place(np.array(classes)), UNKNOWN)
    return classes


def class_array(classes: Sequence[Any]) -> np.ndarray:
    """The labels that a classifier returns. Among numbers "unknown" is -1, unless that is a class too."""
    if all(isinstance(label, str) for label in classes):
        return np.array(classes)
    if -1 in classes:
        return np.array(classes, dtype=object if UNKNOWN in classes else None)
    return np.array([-1 if label == UNKNOWN else label for label in classes])


def unknown_place(classes: np.ndarray) -> int:
    """Where the class of rejected items belongs among sorted classes."""
    return int(np.searchsorted(classes, UNKNOWN if isinstance(classes[0], str) else -1))


def _is_whole(text: str) -> bool:
    return text.removeprefix("-").isdecimal()
