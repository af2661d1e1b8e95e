"""Classifiers that end a predictor."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Head, Step, run_steps
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import softmax
from acclimate.numerics.self_training import edge_weights


@dataclass(frozen=True, eq=False)
class LinearHead(Head, kind="linear"):
    weights: np.ndarray  # features x classes
    bias: np.ndarray
    sharpness: float = 1.0

    def scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights + self.bias

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.sharpness * scores


@dataclass(frozen=True, eq=False)
class SmoothedHead(Head, kind="smoothed"):
    """A linear classifier's probabilities, mixed with those of the nearest fitted rows. Takes unit rows."""

    steps: list[Step]
    linear: LinearHead
    pool: np.ndarray
    pool_probabilities: np.ndarray
    n_neighbors: int
    smoothing: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        own = softmax(self.linear.scores(run_steps(self.steps, X)))
        indices, distances = nearest(X, self.pool, self.n_neighbors)
        weights = edge_weights(distances)
        weights /= weights.sum(axis=1, keepdims=True)
        around = np.einsum("ik,ikc->ic", weights, self.pool_probabilities[indices])
        with np.errstate(divide="ignore"):
            return np.log((1 - self.smoothing) * own + self.smoothing * around)
