"""NumPy and MATLAB files: which of their arrays are the features, the labels and the ids."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from acclimate.data.domain import Domain, dense, make_domain
from acclimate.data.matlab import check_matlab_size
from acclimate.data.pixels import PixelRule
from acclimate.errors import InputError, cause, some
from acclimate.storage.limits import check_archive_size, check_unpacked_size

ARRAY_SUFFIXES = (".npz", ".npy", ".mat")
MADE_BY, PIXEL_RULE = "acclimate_backbone", "acclimate_pixels"
_FEATURES = ("x", "features", "feature", "feats", "feat", "fts", "feas", "fea", "embeddings", "data")
_LABELS = ("y", "labels", "label", "gnd")
_IDS = ("ids", "id")
_MARKS = {"source": ("s", "src", "source"), "target": ("t", "tar", "tgt", "trg", "target")}


def read_arrays(path: Path, role: str, pick: str = "") -> Domain:
    """`role` picks the source's or the target's arrays from a file that holds both. `pick` names them outright."""
    file = _Arrays(path, load_arrays(path))
    picked = [name.strip() for name in pick.split(",")] if pick else []
    if len(picked) > 3 or not set(picked) <= file.arrays.keys():
        raise file.unclear(f"and not {pick!r}")
    features = picked[0] if picked else file.features_of(role)
    labels = picked[1] if len(picked) > 1 else file.beside(features, _LABELS)
    ids = picked[2] if len(picked) > 2 else file.beside(features, _IDS)

    items, notes = dense(f"{features} in {path}", file.arrays[features]), []
    if items.ndim == 1 and path.suffix.lower() == ".mat":  # MATLAB's single rows and columns both come flat.
        items = items[:, None] if labels and np.size(file.arrays[labels]) > 1 else items[None]
    if items.ndim == 2 and file.in_columns(features, labels or ids):
        items = items.T
    if items.ndim == 2 and items.shape[0] == items.shape[1] and path.suffix.lower() == ".mat":
        notes.append(f"{features} in {path} is square, so check that its samples are in the expected direction.")
    y, names = (None if name is None else dense(name, file.arrays[name]) for name in (labels, ids))
    domain = make_domain(str(path), items, y, names)
    domain.notes += notes
    domain.why_no_labels = str(file.unclear("and no labels under a known name")) if labels is None else ""
    domain.may_be_in_columns = path.suffix.lower() == ".mat" and y is None and names is None
    if MADE_BY in file.arrays:
        domain.made_by = str(file.arrays[MADE_BY])
    if PIXEL_RULE in file.arrays:
        domain.pixel_rule = PixelRule.from_facts(json.loads(str(file.arrays[PIXEL_RULE])))
    return domain


class _Arrays:
    def __init__(self, path: Path, arrays: dict[str, Any]) -> None:
        self.path, self.arrays = path, arrays
        self.matrices = [name for name, value in arrays.items() if sum(n > 1 for n in _shape(value)) >= 2]

    def features_of(self, role: str) -> str:
        if found := next(filter(None, (self.named(_FEATURES, mark) for mark in (*_MARKS[role], ""))), None):
            return found
        if len(self.matrices) != 1:
            raise self.unclear("so it is not clear which are the features")
        return self.matrices[0]

    def beside(self, features: str, kinds: tuple[str, ...]) -> str | None:
        return self.named(kinds, _split(features)[1]) or (self.named(kinds, "") if len(self.matrices) == 1 else None)

    def named(self, kinds: tuple[str, ...], mark: str) -> str | None:
        """The array of one of these kinds whose name has this mark of a domain. X and y go before other names."""
        found = {name: kind for name in self.arrays for kind in kinds if _split(name) == (kind, mark)}
        names = [name for name, kind in found.items() if kind == kinds[0]] or list(found)
        values = [dense(name, self.arrays[name]) for name in names] if len(names) > 1 else []
        if not all(np.array_equal(value, values[0]) for value in values):
            raise self.unclear(f"so it is not clear which of {some(names)} is meant")
        return names[0] if names else None

    def in_columns(self, name: str, counted_by: str | None) -> bool:
        """As the labels or the ids show, or else as the other domain in the same file does."""
        if (own := self._by_count(name, counted_by)) is not None:
            return own
        if len(own_shape := _shape(self.arrays[name])) != 2:
            return False
        rows, columns = own_shape
        marks = {*_MARKS["source"], *_MARKS["target"]}
        for other in (n for n in self.arrays if n != name and _split(n)[0] in _FEATURES and _split(n)[1] in marks):
            if len(shape := _shape(self.arrays[other])) == 2:
                turned = self._by_count(other, self.beside(other, _LABELS))
                return rows == shape[0] and columns != shape[1] if turned is None else turned
        return False

    def unclear(self, why: str) -> InputError:
        found = some((f"{name} {_shape(value)}" for name, value in self.arrays.items()), 20) or "no arrays"
        return InputError(
            f"{self.path} holds {found}, {why}. Name the features X and the labels y, "
            f"or pick them by giving the file as {self.path}::FEATURES,LABELS."
        )

    def _by_count(self, name: str, counted_by: str | None) -> bool | None:
        shape = _shape(self.arrays[name])
        if counted_by is None or len(set(shape)) != 2:
            return None
        return shape[1] == math.prod(_shape(self.arrays[counted_by]))


def load_arrays(path: Path) -> dict[str, Any]:
    try:
        return dict(_read_matlab(path)) if path.suffix.lower() == ".mat" else _read_numpy(path)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged file can fail anywhere inside zipfile, NumPy, SciPy or HDF5.
        reason = "it is damaged or holds pickled objects" if "pickle" in str(error) else cause(error)
        raise InputError(f"Cannot read {path}: {reason}. Save it again with plain arrays.") from error


def _read_numpy(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        if file.peek(2)[:2] != b"PK":
            check_unpacked_size(path, path.stat().st_size)
            return {"X": np.load(file, allow_pickle=False)}
        check_archive_size(path)
        loaded = np.load(file, allow_pickle=False)
        return {"X": scipy.sparse.load_npz(path)} if {"format", "shape", "data"} <= set(loaded) else dict(loaded)


def _read_matlab(path: Path) -> Iterator[tuple[str, Any]]:
    from pymatreader import read_mat

    check_matlab_size(path)
    for name, value in read_mat(path).items():
        if isinstance(value, dict):
            yield from ((f"{name}.{field}", inner) for field, inner in value.items())
        elif not name.startswith("__"):
            yield name, value


def _split(name: str) -> tuple[str, str]:
    """What an array is, and the mark of its domain: X_src, src_X and Xs are all ("x", some mark)."""
    kinds, words = _FEATURES + _LABELS + _IDS, re.findall(r"[^\W_]+", name.casefold())
    for at in reversed(range(len(words))):
        if words[at] in kinds:
            return words[at], "".join(words[:at] + words[at + 1 :])
    key = "".join(words)
    return next(
        ((kind, key.removeprefix(kind)) for kind in sorted(kinds, key=len)[::-1] if key.startswith(kind)), ("", "")
    )


def _shape(value: Any) -> tuple[int, ...]:
    return (len(value),) if isinstance(value, list) else np.shape(value)
