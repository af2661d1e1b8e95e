"""Symmetric eigenproblems and principal axes."""

import numpy as np
from scipy import linalg

from acclimate.numerics.rows import scatter

_NEGLIGIBLE = 1e-10
_WORTH_A_SUBSET = 256


def spectrum(S: np.ndarray, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The k largest eigenvalues of a positive semidefinite matrix, with their vectors as columns.

    Those that are zero up to rounding are dropped, but one is always returned.
    """
    if k is not None and len(S) > max(_WORTH_A_SUBSET, 4 * k):
        return significant(*linalg.eigh(S, subset_by_index=(len(S) - k, len(S) - 1), check_finite=False))
    return significant(*np.linalg.eigh(S), k)


def significant(values: np.ndarray, vectors: np.ndarray, k: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Ascending eigenpairs, as solvers return them, in the form that `spectrum` promises."""
    rank = max(1, int(np.sum(values > _NEGLIGIBLE * values[-1])))
    keep = rank if k is None else min(k, rank)
    return np.maximum(values[::-1][:keep], 0), signed(vectors[:, ::-1][:, :keep])


def signed(vectors: np.ndarray) -> np.ndarray:
    """Fix each column's arbitrary sign, so that results do not depend on the order of rows."""
    pivots = np.abs(vectors).argmax(axis=0)
    return vectors * np.where(vectors[pivots, np.arange(vectors.shape[1])] < 0, -1, 1)


def principal_axes(
    parts: list[np.ndarray], centre: np.ndarray | float, k: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The spectrum of the scatter of all the parts' rows about `centre`, from the smaller Gram matrix."""
    if sum(map(len, parts)) >= parts[0].shape[1]:
        return spectrum(np.sum([scatter(part, centre) for part in parts], axis=0), k)
    X = np.subtract(np.vstack(parts), centre, dtype=np.float64)
    values, vectors = spectrum(X @ X.T, k)
    if values[0] == 0:
        return values, np.eye(X.shape[1], 1)
    return values, signed(X.T @ vectors / np.sqrt(values))
