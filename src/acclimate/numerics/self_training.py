"""The pieces of self-training: a discriminant projection, the class mix, balancing, and smoothing over a graph."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy

from acclimate.numerics.neighbours import neighbour_graph
from acclimate.numerics.rows import blocks, class_sums, nonzero
from acclimate.numerics.threads import thread_count

_LEAST_RIDGE = 1e-5  # for unit rows; with one row a class there is no within-class scatter to scale it by
_BALANCING_PASSES, _MIXTURE_PASSES = 12, 8
_CELLS_A_THREAD = 2**16
_MOST_SMOOTHING_PASSES = 30


def whitening(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    """P, such that P'(covariance + ridge)P = I. The ridge is `shrinkage` times the mean eigenvalue."""
    return np.linalg.inv(np.linalg.cholesky(_with_ridge(covariance, shrinkage))).T


def _with_ridge(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    size = len(covariance)
    return covariance + max(shrinkage * np.trace(covariance) / size, _LEAST_RIDGE) * np.eye(size)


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

    @classmethod
    def of_shares(cls, Z: np.ndarray, shares: np.ndarray) -> "Discriminant":
        """`shares` holds each row's weight in each class."""
        weighted = Z * np.sqrt(shares.sum(axis=1, keepdims=True))
        parts = shares.sum(axis=0), shares.T @ Z, weighted.T @ weighted
        return cls(*(part.astype(np.float64) for part in parts))

    def __add__(self, other: "Discriminant") -> "Discriminant":
        return Discriminant(self.counts + other.counts, self.sums + other.sums, self.products + other.products)

    @property
    def means(self) -> np.ndarray:
        return self.sums / nonzero(self.counts)[:, None]

    def within(self) -> np.ndarray:
        """The scatter of the rows about their class means."""
        return self.products - self.sums.T @ self.means

    def solve(self, shrinkage: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centre of the class means, a projection, and the projected means. Every class must have rows.

        Directions p solve M'M p = v (Sw + ridge) p for the centred means M and the within-class covariance Sw,
        and are weighted by sqrt(v / (1 + v)).
        """
        centre = self.means.mean(axis=0)
        means = self.means - centre
        root = np.linalg.qr(means).R  # It has the same M'M, and no more rows than columns.
        directions = np.linalg.solve(_with_ridge(self.within() / self.counts.sum(), shrinkage), root.T)
        values, vectors = np.linalg.eigh(root @ directions)
        projection = directions @ (vectors / np.sqrt(1 + values.clip(0)))
        return centre, projection, means @ projection


def within_class_scatter(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return Discriminant.of(X, y, y.max() + 1, 1.0).within() / len(X)


def within_class_whitening(X: np.ndarray, y: np.ndarray, shrinkage: float) -> np.ndarray:
    return whitening(within_class_scatter(X, y), shrinkage)


def likeliest_mix(means: np.ndarray, target_mean: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
    """The classes' shares of a target with this mean, and how far, from 0 to 1, a shift explains the mean instead.

    The target's mean is shares @ means + shift. The shares vary about 1 / C with a relative variance of `variance`, and
    the shift has one unknown variance in every direction. A mix moves the mean only within the span of the class means,
    so the gap outside that span tells how large the shift is.
    """
    (n_classes, width), centre = means.shape, means.mean(axis=0)
    mixes, spread, axes = np.linalg.svd(means - centre, full_matrices=False)
    gap = target_mean - centre
    inside, by_mix = axes @ gap, variance * (spread / n_classes) ** 2
    sizes = (gap @ gap + 1e-12) * np.geomspace(1e-3 / width, 1, 200)
    totals = sizes[:, None] + by_mix
    costs = np.sum(inside**2 / totals + np.log(totals), axis=1)
    costs += (gap @ gap - inside @ inside) / sizes + (width - len(spread)) * np.log(sizes)
    size = sizes[costs.argmin()]
    shares = 1 / n_classes + mixes @ (variance / n_classes**2 * spread * inside / (size + by_mix))
    return shares, float(np.mean(size / (size + by_mix[: max(n_classes - 1, 1)])))


def mixture_share(evidence: np.ndarray, most: float, offset: np.ndarray | float = 0.0) -> float:
    """The likeliest share of rows that are of a second kind, given each row's log likelihood ratio for that kind.

    No row's evidence counts for more than `most`, either way, before `offset` is added.
    """
    ratios, share = np.exp(most * np.tanh(evidence / most) + offset), 0.3
    for _ in range(_MIXTURE_PASSES):
        share = (np.sum(share * ratios / (share * ratios + 1 - share)) + 0.1) / (len(ratios) + 1)
    return float(np.clip(share, 1e-4, 0.95))


def balancing_bias(logits: np.ndarray, weights: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """A bias for each class that moves its weighted share, by its own strength, towards that of the others with any."""
    bias = np.zeros(logits.shape[1])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
    for _ in range(_BALANCING_PASSES):
        factor = np.exp(bias)
        counts = factor * (odds.T @ (weights / (odds @ factor)))
        bias = strength * (bias - np.log((counts + 0.3) / (counts @ strength / nonzero(strength.sum()) + 0.3)))
    return bias


def edge_weights(squared_distances: np.ndarray) -> np.ndarray:
    """The cosine between unit rows, cubed; never quite zero, so that weights can always be normalised."""
    return np.maximum(1 - squared_distances / 2, 0) ** 3 + 1e-9


def random_walk(indices: np.ndarray, squared_distances: np.ndarray) -> "scipy.sparse.csr_array":
    """The graph of unit rows' neighbours, with each row's weights summing to 1."""
    graph = neighbour_graph(indices, edge_weights(squared_distances))
    return scipy.sparse.diags_array(1 / graph.sum(axis=1)) @ graph


def smooth(own: np.ndarray, walk: "scipy.sparse.csr_array", strength: np.ndarray) -> np.ndarray:
    """Iterate F = (1 - strength) own + strength walk F, with a strength for each row, until it is within 5%."""
    strength = strength.astype(own.dtype)[:, None]
    kept, mixed, spare = (1 - strength) * own, own.copy(), np.empty_like(own)
    parts = list(blocks(len(own), own.shape[1], _CELLS_A_THREAD))
    pieces = [walk] if len(parts) == 1 else [walk[rows] for rows in parts]

    def step(rows: slice, piece: "scipy.sparse.csr_array") -> None:
        np.multiply(piece @ mixed, strength[rows], out=spare[rows])
        spare[rows] += kept[rows]

    passes = 3 / max(1 - strength.max(), 3 / _MOST_SMOOTHING_PASSES)
    with ThreadPoolExecutor(thread_count()) as threads:  # SciPy's sparse products use one core each.
        for _ in range(round(passes) if strength.any() else 0):
            list((map if len(parts) == 1 else threads.map)(step, parts, pieces))
            mixed, spare = spare, mixed
    return mixed
