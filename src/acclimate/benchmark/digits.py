"""Sets of small digit pictures, in the layouts that they are distributed in."""

from pathlib import Path

import numpy as np

from acclimate.data.arrays import load_arrays, read_arrays
from acclimate.data.domain import Domain, make_domain
from acclimate.errors import InputError, check_choice, some
from acclimate.numerics.rows import nonzero

_KEYS = {"train-arrays": ("X_train", "y_train"), "test-arrays": ("X_test", "y_test"), "svhn": ("X", "y")}


def read_digits(path: Path, layout: str, role: str) -> Domain:
    check_choice("layout", layout, [*_KEYS, "rows-16"])
    if layout == "rows-16":  # Each row has unit length, and the labels run from 1 to 10.
        rows = read_arrays(path, role)
        assert rows.features is not None
        pictures = (rows.features / nonzero(rows.features.max(axis=1, keepdims=True))).reshape(-1, 16, 16)
        return make_domain(str(path), pictures, np.array(rows.labels).astype(int) - 1)
    arrays = load_arrays(path)
    if not set(_KEYS[layout]) <= arrays.keys():
        raise InputError(f"{path} holds {some(arrays)}, but the suite needs {some(_KEYS[layout])}. Check --data.")
    pictures, labels = (arrays[key] for key in _KEYS[layout])
    if layout == "svhn":  # The pictures run along the last axis, and 0 is labelled 10.
        pictures, labels = np.moveaxis(pictures, -1, 0), labels % 10
    return make_domain(str(path), pictures, labels)
