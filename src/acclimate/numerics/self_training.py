"""The pieces of self-training: a discriminant projection, class balancing and smoothing over a graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from acclimate.numerics.neighbours import neighbour_graph
from acclimate.numerics.rows import blocks, class_sums, nonzero
from acclimate.numerics.threads import thread_count

_LEAST_RIDGE = 1e-5  # for unit rows; with one row a class there is no within-class scatter to scale it by
_BALANCING_PASSES = 12
_CELLS_A_THREAD = 2**16
_MOST_SMOOTHING_PASSES = 30


def whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """P, such that P'(covariance + ridge)P = I. The ridge is `shrinkage` times the mean eigenvalue."""
    size = len(covariance)
    ridge = max(shrinkage * np.trace(covariance) / size, _LEAST_RIDGE)
    return np.linalg.inv(np.linalg.cholesky(covariance + ridge * np.eye(size))).T


@dataclass(frozen=True)
class Discriminant:
    """Weighted sums over labelled rows. Those of two sets of rows add up."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, Z: np.ndarray, y: np.ndarray, n_classes: int, weights: np.ndarray | float) -> "Discriminant":
        weights = np.broadcast_to(weights, len(y)).astype(Z.dtype)
        sums, counts = class_sums(Z, y, n_classes, weights)
        weighted = Z * np.sqrt(weights)[:, None]
        return cls(counts, sums, (weighted.T @ weighted).astype(np.float64))

    def __add__(self, other: "Discriminant") -> "Discriminant":
        return Discriminant(self.counts + other.counts, self.sums + other.sums, self.products + other.products)

    @property
    def means(self) -> np.ndarray:
        return self.sums / nonzero(self.counts)[:, None]

    def within(self) -> np.ndarray:
        """The scatter of the rows about their class means."""
        return self.products - self.sums.T @ self.means

    def solve(self, shrinkage: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The centre of the class means, a projection, the projected means, and which classes have rows.

        Directions p solve M'M p = v (Sw + ridge) p for the centred means M and the within-class covariance Sw,
        and are weighted by sqrt(v / (1 + v)).
        """
        present = self.counts > 0
        centre = self.means[present].mean(axis=0)
        means = (self.means - centre) * present[:, None]
        whiten = whitening(self.within() / self.counts.sum(), shrinkage)
        _, spread, axes = np.linalg.svd(means @ whiten, full_matrices=False)
        projection = whiten @ (axes.T * (spread / np.sqrt(1 + spread**2)))
        return centre, projection, means @ projection, present


def balancing_bias(logits: np.ndarray, strength: float, *, even: bool) -> np.ndarray:
    """A bias for each class that moves the class shares part of the way towards equal.

    Unless `even`, it only holds back classes with more rows than a typical occupied one. "Typical" comes from the
    effective number of classes, exp(entropy of the shares), so absent classes are not filled.
    """
    n, n_classes = logits.shape
    bias = np.zeros(n_classes)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
    for _ in range(_BALANCING_PASSES if n_classes else 0):
        factor = np.exp(bias)
        counts = factor * (odds.T @ (1 / (odds @ factor))) + 1e-12
        if even:
            bias = strength * (bias - np.log((counts + 0.3) / (n / n_classes + 0.3)))
        else:
            typical = np.exp(counts @ np.log(counts) / n)
            bias = np.minimum(0, strength * (bias - np.log((counts + 1) / (typical + 1))))
    return bias


def edge_weights(squared_distances: np.ndarray) -> np.ndarray:
    """The cosine between unit rows, cubed; never quite zero, so that weights can always be normalised."""
    return np.maximum(1 - squared_distances / 2, 0) ** 3 + 1e-9


def random_walk(indices: np.ndarray, squared_distances: np.ndarray) -> sparse.csr_array:
    """The graph of unit rows' neighbours, with each row's weights summing to 1."""
    graph = neighbour_graph(indices, edge_weights(squared_distances))
    return sparse.diags_array(1 / graph.sum(axis=1)) @ graph


def smooth(own: np.ndarray, walk: sparse.csr_array, strength: np.ndarray) -> np.ndarray:
    """Iterate F = (1 - strength) own + strength walk F, with a strength for each row, until it is within 5%."""
    strength = strength.astype(own.dtype)[:, None]
    kept, mixed, spare = (1 - strength) * own, own.copy(), np.empty_like(own)
    parts = list(blocks(len(own), own.shape[1], _CELLS_A_THREAD))
    pieces = [walk] if len(parts) == 1 else [walk[rows] for rows in parts]

    def step(rows: slice, piece: sparse.csr_array) -> None:
        np.multiply(piece @ mixed, strength[rows], out=spare[rows])
        spare[rows] += kept[rows]

    passes = 3 / max(1 - strength.max(), 3 / _MOST_SMOOTHING_PASSES)
    with ThreadPoolExecutor(thread_count()) as threads:  # SciPy's sparse products use one core each.
        for _ in range(round(passes) if strength.any() else 0):
            list((map if len(parts) == 1 else threads.map)(step, parts, pieces))
            mixed, spare = spare, mixed
    return mixed
