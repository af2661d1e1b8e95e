"""The pieces of self-training: a discriminant projection, class balancing and smoothing over a graph."""

import numpy as np
from scipy import sparse

from acclimate.numerics.neighbours import nearest_others, neighbour_graph
from acclimate.numerics.rows import class_means, scatter

_LEAST_RIDGE = 1e-4  # for unit rows; with one row a class there is no within-class scatter to scale it by
_BALANCING_PASSES = 20
_SMOOTHING_PASSES = 10


def discriminant(
    Z: np.ndarray, y: np.ndarray, n_classes: int, shrinkage: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The centre of the class means, a projection, the projected means, and which classes have rows.

    Directions p solve M'M p = v (Sw + ridge) p for the centred means M and the within-class covariance Sw,
    and are weighted by sqrt(v / (1 + v)).
    """
    means, counts = class_means(Z, y, n_classes)
    present = counts > 0
    within = (scatter(Z) - (means.T * counts) @ means) / len(Z)
    within[np.diag_indices_from(within)] += max(shrinkage * np.trace(within) / len(within), _LEAST_RIDGE)
    centre = means[present].mean(axis=0)
    means = (means - centre) * present[:, None]
    whiten = np.linalg.inv(np.linalg.cholesky(within)).T
    _, spread, axes = np.linalg.svd(means @ whiten, full_matrices=False)
    projection = whiten @ axes.T * (spread / np.sqrt(1 + spread**2))
    return centre, projection, means @ projection, present


def crowding_bias(logits: np.ndarray, strength: float) -> np.ndarray:
    """A penalty for each class that holds more rows than a typical occupied class.

    "Typical" comes from the effective number of classes, exp(entropy of the shares), so a target that lacks
    most classes is not pushed to fill them.
    """
    n = len(logits)
    if not n:
        return np.zeros(logits.shape[1])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    bias = np.zeros(logits.shape[1])
    for _ in range(_BALANCING_PASSES):
        factor = np.exp(bias)
        shares = factor * (odds.T @ (1 / (odds @ factor))) / n + 1e-12
        typical = np.exp(shares @ np.log(shares))
        bias = np.minimum(0, strength * (bias - np.log((n * shares + 1) / (n * typical + 1))))
    return bias


def edge_weights(squared_distances: np.ndarray) -> np.ndarray:
    """The cosine between unit rows, cubed; never quite zero, so that weights can always be normalised."""
    return np.maximum(1 - squared_distances / 2, 0) ** 3 + 1e-9


def random_walk(Z: np.ndarray, k: int) -> sparse.csr_array:
    """The neighbour graph of unit rows, with each row's weights summing to 1."""
    if len(Z) == 1:
        return sparse.csr_array(np.ones((1, 1)))
    indices, distances = nearest_others(Z, k)
    graph = neighbour_graph(indices, edge_weights(distances))
    return sparse.diags_array(1 / graph.sum(axis=1)) @ graph


def smooth(own: np.ndarray, walk: sparse.csr_array, strength: float) -> np.ndarray:
    """Iterate F = (1 - strength) own + strength walk F."""
    mixed = own
    for _ in range(_SMOOTHING_PASSES):
        mixed = (1 - strength) * own + strength * (walk @ mixed)
    return mixed
