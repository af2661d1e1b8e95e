"""Exact nearest neighbours, a block of queries at a time, so that no n x n matrix is held."""

import numpy as np
import scipy

from acclimate.numerics.devices import DEVICE_CELLS, has_device, library_of, to_device, to_host
from acclimate.numerics.rows import blocks, squared_lengths

_BLOCK_CELLS = 2**21


def query_factor(queries: np.ndarray) -> np.ndarray:
    """Its product with `pool_factor` is q.p - |p|^2 / 2, which is larger the nearer p is to q."""
    return np.hstack([queries, np.ones_like(queries[:, :1])])


def pool_factor(pool: np.ndarray) -> np.ndarray:
    return np.column_stack([pool, -squared_lengths(pool) / 2])


def nearest(
    queries: np.ndarray, pool: np.ndarray, k: int, skip: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Indices and squared Euclidean distances of each query's k nearest pool rows, nearest first.

    Ties go to the lower index. `skip` names one pool row per query to leave out, or -1. If that leaves
    fewer than k rows, the last distance is infinite.
    """
    k = min(k, len(pool))
    indices = np.empty((len(queries), k), dtype=np.int64)
    distances = np.empty((len(queries), k), dtype=queries.dtype)
    left, right = to_device(query_factor(queries)), to_device(pool_factor(pool.astype(queries.dtype, copy=False)))
    xp = library_of(left)
    for rows in blocks(len(queries), len(pool), DEVICE_CELLS if has_device() else _BLOCK_CELLS):
        closeness = left[rows] @ right.T
        each = to_device(np.arange(len(closeness)))
        if skip is not None:
            skipping = np.flatnonzero(skip[rows] >= 0)
            closeness[to_device(skipping), to_device(skip[rows][skipping])] = -np.inf
        # For the few neighbours wanted here, k vectorised passes beat a partition and fix the order of ties.
        found, values = [], []
        for _ in range(k):
            found.append(best := closeness.argmax(axis=1))
            values.append(closeness[each, best])
            closeness[each, best] = -np.inf
        if k:
            indices[rows], distances[rows] = to_host(xp.stack(found)).T, -2 * to_host(xp.stack(values)).T
    return indices, np.maximum(distances + squared_lengths(queries)[:, None], 0)


def nearest_others(X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    return nearest(X, X, min(k, len(X) - 1), skip=np.arange(len(X)))


def same_rows(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Row by row, up to float32 rounding. Distances from inner products are too inexact to tell."""
    return squared_lengths(A - B) <= 1e-12 * squared_lengths(A)


def neighbour_graph(indices: np.ndarray, weights: np.ndarray | None = None) -> "scipy.sparse.csr_array":
    """The symmetric graph that joins two rows if either is a neighbour of the other."""
    n, k = indices.shape
    values = np.ones(n * k) if weights is None else weights.ravel()
    graph = scipy.sparse.csr_array((values, indices.ravel(), np.arange(n + 1) * k), shape=(n, n))
    return graph.maximum(graph.T).tocsr()
