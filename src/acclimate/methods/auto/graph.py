"""The target's neighbour graph, over which evidence is averaged."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import entropy

from acclimate.model.parts import Step, run_steps
from acclimate.model.steps import LinearMap, Standardise, UnitLength
from acclimate.numerics.cells import Cells
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import column_means, spread_sample
from acclimate.numerics.self_training import random_walk, smooth, whitening

_ROWS_FOR_METRIC = 2000
_METRIC_SHRINKAGE = 0.5
_ENOUGH_ROWS_A_CLASS = 5


@dataclass(frozen=True)
class Graph:
    steps: list[Step]  # to `rows`
    rows: np.ndarray  # of unit length, in the metric in which neighbours were found
    k: int
    walk: sparse.csr_array
    worth: float  # from 0 to 1: with few rows a class, neighbours seldom share one
    support: np.ndarray  # `worth`, and less for a row that is further from its neighbours than they are from theirs
    local_scatter: np.ndarray  # of the differences between nearest rows

    def smooth(self, values: np.ndarray, strength: float | np.ndarray) -> np.ndarray:
        return smooth(values.reshape(len(values), -1), self.walk, strength * self.support).reshape(values.shape)

    def smoothness(self, logits: np.ndarray) -> float:
        """Moran's I: the correlation between a row's logits and its neighbours'. Noise has none."""
        centred = logits - logits.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        return max(float(np.vdot(centred, self.walk @ centred) / max(np.vdot(centred, centred), 1e-12)), 1e-3)


def graph_of(Xt: np.ndarray, guesses: np.ndarray, most_neighbors: int) -> Graph:
    """Nearest rows mostly share a class, so the directions in which they differ are first played down.

    The guessed labels serve only to tell how many rows a class has.
    """
    per_class = len(Xt) / np.exp(entropy(np.bincount(guesses)))
    k, worth = (
        int(np.clip(per_class / 1.5, 1, most_neighbors)),
        np.clip((per_class - 1) / (_ENOUGH_ROWS_A_CLASS - 1), 0, 1),
    )
    centre: list[Step] = [Standardise(column_means(Xt)), UnitLength()]
    Z = run_steps(centre, Xt).astype(Xt.dtype)
    sample = spread_sample(Z, _ROWS_FOR_METRIC)
    near = nearest(Z[sample], Z, min(2, max(len(Z) - 1, 1)), skip=sample)[0]
    unit_scatter, local_scatter = (_difference_scatter(X, sample, near) for X in (Z, Xt))
    metric: list[Step] = [LinearMap(whitening(unit_scatter, _METRIC_SHRINKAGE)), UnitLength()]
    Z = run_steps(metric, Z).astype(Xt.dtype)
    if len(Z) == 1:
        return Graph(centre + metric, Z, k, sparse.csr_array(np.ones((1, 1))), 0.0, np.zeros(1), local_scatter)
    indices, distances = Cells(Z, min(k, len(Z) - 1)).nearest(Z, skip=np.arange(len(Z)))
    walk = random_walk(indices, distances).astype(Xt.dtype)
    closeness = np.maximum(1 - distances.mean(axis=1) / 2, 1e-6)
    support = worth * np.minimum(closeness / (walk @ closeness), 1) ** 2
    return Graph(centre + metric, Z, k, walk, float(worth), support, local_scatter)


def _difference_scatter(X: np.ndarray, rows: np.ndarray, near: np.ndarray) -> np.ndarray:
    differences = (X[rows, None] - X[near]).reshape(-1, X.shape[1])
    return differences.T @ differences / (2 * len(differences))
