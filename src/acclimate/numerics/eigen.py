"""Symmetric eigenproblems and principal axes."""

from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse.linalg import eigsh

from acclimate.numerics.rows import quick_type, scatter
from acclimate.numerics.threads import numpy_threads_only

_NEGLIGIBLE = 1e-10
_WORTH_LANCZOS = 256
_FLOAT32_RANGE = 1e-4  # eigenvalues further below the largest have too few correct digits


def spectrum(S: np.ndarray, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The k largest eigenvalues of a positive semidefinite matrix, with their vectors as columns.

    Those that are zero up to rounding are dropped, but one is always returned.
    """
    if k is None or len(S) <= max(_WORTH_LANCZOS, 4 * k) or not (size := np.trace(S)):
        return significant(*np.linalg.eigh(S), k)
    values, vectors = largest_eigenpairs(S / size, k)  # The solver's tolerance has an absolute floor.
    return values * size, vectors


def largest_eigenpairs(operator: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
    """By Lanczos iteration, from a fixed start."""
    start = np.random.default_rng(0).normal(size=operator.shape[:1]).astype(operator.dtype)
    with numpy_threads_only():
        return significant(*eigsh(operator, k, which="LA", v0=start, tol=1e-3 if start.itemsize == 4 else 1e-9))


def significant(values: np.ndarray, vectors: np.ndarray, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenpairs, as solvers return them, in the form that `spectrum` promises."""
    rank = max(1, int(np.sum(values > _NEGLIGIBLE * values[-1])))
    keep = rank if k is None else min(k, rank)
    return np.maximum(values[::-1][:keep], 0), signed(vectors[:, ::-1][:, :keep])


def signed(vectors: np.ndarray) -> np.ndarray:
    """Fix each column's arbitrary sign, so that results do not depend on the order of rows."""
    pivots = np.abs(vectors).argmax(axis=0)
    return vectors * np.where(vectors[pivots, np.arange(vectors.shape[1])] < 0, -1, 1).astype(vectors.dtype)


def principal_axes(
    parts: list[np.ndarray], centre: np.ndarray | float, k: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The spectrum of the scatter of all the parts' rows about `centre`, from the smaller Gram matrix.

    The first few axes of a large matrix are found in float32, unless their variances differ too much for it.
    """
    if k is not None and quick_type(*parts) is np.float32:
        values, axes = _principal_axes(parts, centre, k, np.float32)
        if len(values) == min(k, len(axes)) and values[-1] > _FLOAT32_RANGE * values[0]:
            return values.astype(np.float64), axes.astype(np.float64)
    return _principal_axes(parts, centre, k, np.float64)


def _principal_axes(
    parts: list[np.ndarray], centre: np.ndarray | float, k: int | None, dtype: type[np.floating]
) -> tuple[np.ndarray, np.ndarray]:
    if sum(map(len, parts)) >= parts[0].shape[1]:
        return spectrum(reduce(np.add, (scatter(part, centre, dtype) for part in parts)), k)
    X = (np.vstack(parts) - centre).astype(dtype, copy=False)
    values, vectors = spectrum(X @ X.T, k)
    if values[0] == 0:
        return values, np.eye(X.shape[1], 1)
    return values, signed(X.T @ vectors / np.sqrt(values))
