"""How alike two rows are along the data's own neighbour graph."""

import numpy as np
from scipy import sparse

from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.neighbours import nearest_others, neighbour_graph
from acclimate.numerics.rows import column_means, squared_distances, unit_rows

_PROFILE_WIDTH = 1024
_MOST_ROWS_AT_FULL_WIDTH = 10_000
_SEARCH_WIDTH = 128
_LEAST_WIDTH = 1e-12


def search_width(X: np.ndarray) -> int:
    """Many rows are compared in their leading principal components."""
    return X.shape[1] if len(X) <= _MOST_ROWS_AT_FULL_WIDTH else min(X.shape[1], _SEARCH_WIDTH)


def nearest_graph(X: np.ndarray, k: int) -> sparse.csr_array:
    """Gaussian weights between unit rows and their k nearest, as wide as the mean distance to those."""
    itself = sparse.eye_array(len(X), dtype=np.float32, format="csr")
    if len(X) == 1:
        return itself
    Z = unit_rows(X.astype(np.float32))
    if (width := search_width(Z)) < Z.shape[1]:
        Z = Z @ principal_axes([Z], column_means(Z), width)[1].astype(np.float32)
    indices, distances = nearest_others(Z, k)
    return itself + neighbour_graph(indices, np.exp(-distances / max(distances.mean(), _LEAST_WIDTH)))


def dense_graph(X: np.ndarray) -> np.ndarray:
    """Gaussian weights between all unit rows, as wide as their median distance."""
    Z = unit_rows(X.astype(np.float32))
    distances = squared_distances(Z, Z)
    return np.exp(-distances / max(np.median(distances), _LEAST_WIDTH))


def diffusion_profiles(graph: sparse.csr_array | np.ndarray, steps: int) -> np.ndarray:
    """Rows with the cosines of the columns of (D^-1/2 W D^-1/2)^steps.

    Up to 1024 rows they are those columns. Beyond, they are random projections of them, whose cosines err by
    about 0.03; that keeps time and memory linear in the number of rows.
    """
    n = graph.shape[0]
    scale = (graph.sum(axis=1) ** -0.5).astype(np.float32)[:, None]
    if n <= _PROFILE_WIDTH:
        profiles = np.eye(n, dtype=np.float32)
    else:
        profiles = np.random.default_rng(0).standard_normal((n, _PROFILE_WIDTH), dtype=np.float32)
    for _ in range(steps):
        profiles *= scale
        profiles = graph @ profiles
        profiles *= scale
    return profiles
