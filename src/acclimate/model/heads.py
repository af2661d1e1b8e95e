"""Classifiers that end a predictor."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import scipy

from acclimate.model.arrays import in_blocks, nearest, take
from acclimate.model.parts import Head, Step, run_steps
from acclimate.numerics.cells import Cells
from acclimate.numerics.neighbours import pool_factor, query_factor
from acclimate.numerics.rows import column_means, scatter, softmax, squared_lengths
from acclimate.numerics.self_training import edge_weights

_MANY_ROWS = 2000
_FULL_WEIGHT = 0.05
_SAME_ROW = 0.01  # a squared distance; reduced precision moves a row by less


@dataclass(frozen=True, eq=False)
class LinearHead(Head, kind="linear"):
    weights: np.ndarray  # features x classes
    bias: np.ndarray
    sharpness: float = 1.0

    @classmethod
    def fitted_to(cls, X: np.ndarray, scores: np.ndarray) -> "LinearHead":
        """By least squares, with a slight ridge."""
        centre, mean = column_means(X), column_means(scores)
        products = scatter(X, centre)
        ridge = (1e-3 * np.trace(products) / len(products) + 1e-12) * np.eye(len(products))
        weights = np.linalg.solve(products + ridge, (X - centre).T @ (scores - mean))
        return cls(weights, mean - centre @ weights)

    def scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights + self.bias

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.sharpness * scores


@dataclass(frozen=True, eq=False)
class PairwiseHead(Head, kind="pairwise"):
    """A linear margin for each pair of classes, in favour of the first. A class scores its worst margin.

    That agrees with voting whenever one class beats all the others, and also says by how much.
    """

    weights: np.ndarray  # features x pairs
    bias: np.ndarray
    absent: np.ndarray  # -inf for a class that is in no pair, else 0
    sharpness: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        present, n_pairs = self.absent == 0, len(self.bias)
        count = present.sum()
        first, second = np.triu_indices(count, 1)
        places = np.zeros((count, count), dtype=np.int64)  # of each class's margins, among those for and against
        places[first, second], places[second, first] = np.arange(2 * n_pairs).reshape(2, -1)
        places = places[~np.eye(count, dtype=bool)].reshape(count, -1)

        def worst(block: np.ndarray) -> np.ndarray:
            margins = block @ self.weights + self.bias
            return np.hstack([margins, -margins])[:, places].min(axis=2)

        return _for_every_class(in_blocks(worst, X, count**2), present)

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
        around = np.einsum("ik,ikc->ic", weights, take(self.pool_probabilities, indices))
        with np.errstate(divide="ignore"):
            return np.log((1 - self.smoothing) * own + self.smoothing * around)


@dataclass(frozen=True, eq=False)
class InterpolatingHead(Head, kind="interpolating"):
    """A classifier's probabilities, mixed with those of the nearest fitted rows. A fitted row gets just its own.

    If `known` is set, its best score is the log odds that a row is not of the class `unknown`.
    """

    classifier: Head
    steps: list[Step]  # to the unit rows of the pool
    pool: np.ndarray
    pool_probabilities: np.ndarray
    n_neighbors: int
    smoothing: float
    known: Head | None = None
    unknown: int | None = None

    @cached_property
    def cells(self) -> Cells:
        return Cells(self.pool, self.n_neighbors)

    def scores(self, X: np.ndarray) -> np.ndarray:
        own = softmax(self.classifier.scores(X))
        if self.known and self.unknown is not None:
            unknown = np.arange(self.pool_probabilities.shape[1]) == self.unknown
            if own.shape[1] < len(unknown):
                own = _for_every_class(own, ~unknown, otherwise=0)
            is_known = scipy.special.expit(self.known.scores(X).max(axis=1))[:, None]
            own = is_known * own + (1 - is_known) * unknown
        Z = run_steps(self.steps, X).astype(self.pool.dtype)
        indices, distances = nearest(Z, self.pool, self.n_neighbors, self.cells.nearest)
        # Neighbours count only as far as they are alike, so a row that is far from them all is left to the classifier.
        weights = edge_weights(distances)
        share = self.smoothing * np.minimum(1, weights.mean(axis=1) / _FULL_WEIGHT) * (weights.shape[1] > 1)
        theirs = take(self.pool_probabilities, indices)
        around = np.einsum("ik,ikc->ic", weights / weights.sum(axis=1, keepdims=True), theirs)
        mixed = own + share[:, None] * (around - own)
        same = np.exp(-squared_lengths(Z - take(self.pool, indices[:, 0])) / _SAME_ROW)[:, None]
        return np.log(np.maximum(mixed + same * (theirs[:, 0] - mixed), 1e-12))


@dataclass(frozen=True, eq=False)
class NearestHead(Head, kind="nearest"):
    """A class scores minus the squared distance to its nearest row."""

    rows: np.ndarray  # sorted by class
    bounds: np.ndarray

    @cached_property
    def _centred(self) -> tuple[np.ndarray, np.ndarray]:
        """Their mean, and the rows about it, where float32 is exact enough if they are many."""
        centre = column_means(self.rows)
        return centre, pool_factor((self.rows - centre).astype(np.float32 if len(self.rows) > _MANY_ROWS else float))

    def scores(self, X: np.ndarray) -> np.ndarray:
        centre, pool = self._centred
        X = X - centre
        queries = query_factor(X.astype(pool.dtype, copy=False))
        cells = max(2**18, 4 * pool.size)  # Narrow rows make the product cheap, so its result should stay in the cache.
        best = in_blocks(lambda rows: best_of_class(rows @ pool.T, self.bounds), queries, len(pool), min(cells, 2**23))
        return -np.maximum(squared_lengths(X)[:, None] - 2 * best, 0)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return distance_logits(scores, power=10)


@dataclass(frozen=True, eq=False)
class MostSimilarHead(Head, kind="most-similar"):
    """Takes similarities to rows that are sorted by class. A class scores its largest."""

    bounds: np.ndarray
    sharpness: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        return best_of_class(X, self.bounds)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.sharpness * scores


@dataclass(frozen=True, eq=False)
class MappedHead(Head, kind="mapped"):
    """A head with steps of its own, such as a kernel expansion."""

    steps: list[Step]
    head: Head

    def scores(self, X: np.ndarray) -> np.ndarray:
        return self.head.scores(run_steps(self.steps, X))

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.head.logits(scores)


@dataclass(frozen=True, eq=False)
class AveragedHead(Head, kind="averaged"):
    """The mean of several heads' probabilities."""

    heads: list[Head]

    def scores(self, X: np.ndarray) -> np.ndarray:
        mean = reduce(np.add, (softmax(head.logits(head.scores(X))) for head in self.heads)) / len(self.heads)
        return np.log(np.maximum(mean, 1e-300))


@dataclass(frozen=True, eq=False)
class SummedHead(Head, kind="summed"):
    """A weighted sum of several heads' scores."""

    heads: list[Head]
    weights: np.ndarray

    def scores(self, X: np.ndarray) -> np.ndarray:
        return reduce(np.add, (weight * head.scores(X) for head, weight in zip(self.heads, self.weights, strict=True)))


@dataclass(frozen=True, eq=False)
class ForeignHead(Head):
    """A user's fitted scikit-learn classifier. It has no kind, since a model file cannot hold it."""

    classifier: Any
    n_classes: int

    traceable = False

    def scores(self, X: np.ndarray) -> np.ndarray:
        scores = np.full((len(X), self.n_classes), -np.inf)
        if hasattr(self.classifier, "predict_proba"):
            scores[:, self.classifier.classes_] = np.log(np.maximum(self.classifier.predict_proba(X), 1e-300))
        else:
            scores[np.arange(len(X)), self.classifier.predict(X)] = 0
        return scores


def best_of_class(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The largest value among each class's columns."""
    present = np.diff(bounds) > 0
    return _for_every_class(np.maximum.reduceat(values, bounds[:-1][present], axis=1), present)


def _for_every_class(scores: np.ndarray, present: np.ndarray, otherwise: float = -np.inf) -> np.ndarray:
    """From a column for each class that is `present`."""
    scores = scores.astype(np.float64, copy=False)
    return scores if present.all() else np.where(present, scores[:, np.maximum(present.cumsum() - 1, 0)], otherwise)


def distance_logits(scores: np.ndarray, power: float) -> np.ndarray:
    """Odds proportional to distance^-power, which do not depend on the features' scale."""
    return -power * np.log(np.maximum(-scores, 1e-300))
