"""The marginal Fisher criterion: keep near rows of a class together, and near rows of two classes apart."""

import numpy as np
from scipy import linalg, sparse

from acclimate.numerics.eigen import signed
from acclimate.numerics.neighbours import nearest, nearest_others
from acclimate.numerics.rows import class_sums, squared_lengths, unit_rows


def margin_graphs(
    X: np.ndarray, y: np.ndarray, k_within: int, k_between: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Each row's nearest of its own class; and each class's nearest pairs with another. Each sums to 1."""
    within, between = [], []
    for label in np.unique(y):
        inside, outside = np.flatnonzero(y == label), np.flatnonzero(y != label)
        near = nearest_others(X[inside], k_within)[0]
        within.append([np.repeat(inside, near.shape[1]), inside[near.ravel()]])
        near, distances = nearest(X[inside], X[outside], k_between)
        rows, ranks = np.unravel_index(np.argsort(distances, axis=None, kind="stable")[:k_between], near.shape)
        between.append([inside[rows], outside[near[rows, ranks]]])
    return _graph(np.hstack(within), len(X)), _graph(np.hstack(between), len(X))


def margin_projection(
    X: np.ndarray, within: sparse.csr_array, between: sparse.csr_array, k: int, *, euclidean: bool
) -> np.ndarray:
    """By inner products, the top eigenvectors of X'(Wc - Wp)X; by distances, those of the Laplacians' ratio."""
    if not euclidean:
        return signed(np.linalg.eigh(X.T @ ((within - between) @ X))[1][:, ::-1][:, :k])
    compact, apart = (X.T @ (W.sum(axis=1)[:, None] * X - W @ X) for W in (within, between))
    ridge = np.trace(compact) / len(compact) if np.trace(compact) > 1e-12 * np.trace(apart) else 1.0
    return signed(unit_rows(linalg.eigh(apart, compact + ridge * np.eye(len(compact)))[1].T[::-1][:k]).T)


def centrality(P: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The sum of each row's inner products with the other rows of its class."""
    return np.vecdot(P, class_sums(P, y, int(y.max()) + 1)[0][y]) - squared_lengths(P)


def _graph(pairs: np.ndarray, n: int) -> sparse.csr_array:
    graph = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(n, n))
    graph = graph.maximum(graph.T)
    return graph / (graph.sum() or 1)
