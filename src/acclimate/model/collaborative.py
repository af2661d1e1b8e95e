"""The collaborative coder: a row belongs to the class whose source rows rebuild it best."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acclimate.model.heads import distance_logits
from acclimate.model.parts import Head, Part
from acclimate.numerics.collaborative import CollaborativeSolver
from acclimate.numerics.devices import DEVICE_CELLS, has_device
from acclimate.numerics.neighbours import nearest, same_rows
from acclimate.numerics.rows import blocks, nonzero, quick_type

_CACHED_CELLS, _LEAST_ROWS = 2**18, 128  # A block should stay in the cache, yet fill a matrix product.


@dataclass(frozen=True, eq=False)
class NeighbourPool(Part, kind="neighbour-pool"):
    """The fitted target rows. Neighbours are found among `keys` if given, else among the rows themselves."""

    rows: np.ndarray
    keys: np.ndarray | None
    weights: np.ndarray  # nearest first
    adaptive: bool

    def around(self, X: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The weighted mean of each row's nearest other rows; the row itself if there are none."""
        k, pool = len(self.weights), self.rows if self.keys is None else self.keys
        indices, distances = nearest(keys.astype(quick_type(pool), copy=False), pool, k + 1 + self.adaptive)
        # A fitted row finds itself first. It is skipped once, so that its duplicates stay neighbours.
        is_fitted = same_rows(keys, pool[indices[:, 0]])
        ranks = np.arange(k + 1) + is_fitted[:, None]
        exists = ranks < indices.shape[1]
        ranks = np.minimum(ranks, indices.shape[1] - 1)
        indices, distances = np.take_along_axis(indices, ranks, 1), np.take_along_axis(distances, ranks, 1)
        weights = (
            distances[:, k:] - distances[:, :k] + 1e-9 * distances[:, k:] + 1e-30 if self.adaptive else self.weights
        )
        weights = weights * exists[:, :k]
        total = weights.sum(axis=1, keepdims=True)
        weights = weights / nonzero(total)
        mean = X * (total == 0)
        for rank in range(k):
            mean += weights[:, rank, None] * self.rows[indices[:, rank]]
        return mean


@dataclass(frozen=True, eq=False)
class CollaborativeHead(Head, kind="collaborative"):
    """Columns beyond the dictionary's width serve only to find neighbours."""

    dictionary: np.ndarray  # source rows, sorted by class
    bounds: np.ndarray
    pool: NeighbourPool | None
    mu: float
    anchor_on_neighbour: bool
    alpha: float
    beta: float
    typical_delta: float
    divide_by_code: bool
    tol: float

    traceable = False  # It solves a problem for each row.

    @cached_property
    def solver(self) -> CollaborativeSolver:
        return CollaborativeSolver(self.dictionary, self.alpha, self.beta, self.typical_delta, self.tol)

    def scores(self, X: np.ndarray) -> np.ndarray:
        solver = self.solver.placed()
        cells = DEVICE_CELLS if has_device() else max(_CACHED_CELLS, _LEAST_ROWS * len(self.dictionary))
        R = Q = X[:, : self.dictionary.shape[1]]
        if self.pool:
            around = self.pool.around(R, R if self.pool.keys is None else X[:, R.shape[1] :])
            R = (1 - self.mu) * R + self.mu * around
            Q = around if self.anchor_on_neighbour else R
        parts = ((R[rows], Q[rows]) for rows in blocks(len(X), len(self.dictionary), cells))
        return np.vstack([self._block_scores(solver, r, r if Q is R else q) for r, q in parts])

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return distance_logits(scores, power=10 if self.divide_by_code else 100)

    def _block_scores(self, solver: CollaborativeSolver, R: np.ndarray, Q: np.ndarray) -> np.ndarray:
        errors, sizes = solver.class_errors(R, Q, self.bounds)
        if self.divide_by_code:
            errors = np.where(sizes > 0, errors / nonzero(sizes), np.finfo(np.float32).max)
        return np.where(np.diff(self.bounds) > 0, -errors, -np.inf)
