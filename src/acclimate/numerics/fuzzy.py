"""Fuzzy assignment of target rows to class centres, and the low-rank map that follows from it."""

import numpy as np

from acclimate.numerics.rows import class_sums, squared_distances, squared_lengths

_LEAST_COST = 1e-12
_MOST_NEIGHBOUR_PASSES = 5


def costs_to(T: np.ndarray, centres: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Squared distances (rows x classes); infinite for a class with no centre."""
    return np.where(present, np.maximum(squared_distances(T, centres.astype(T.dtype)), _LEAST_COST), np.inf)


def memberships(costs: np.ndarray, outlier_cost: float, fuzzifier: float) -> np.ndarray:
    """Minimise sum u^m cost over u that sum to 1 in each row. The last column is the outlier membership."""
    costs = np.column_stack([costs, np.full(len(costs), max(outlier_cost, _LEAST_COST))])
    closeness = (costs / costs.min(axis=1, keepdims=True)) ** (-1 / (fuzzifier - 1))
    return closeness / closeness.sum(axis=1, keepdims=True)


def winners(costs: np.ndarray, outlier_cost: float, given: np.ndarray) -> np.ndarray:
    """Each row's given label, else its cheapest class, or -1 for an outlier."""
    return np.where(given >= 0, given, np.where(costs.min(axis=1) > outlier_cost, -1, costs.argmin(axis=1)))


def with_neighbour_costs(
    costs: np.ndarray, outlier_cost: float, given: np.ndarray, centres: np.ndarray, neighbours: np.ndarray
) -> np.ndarray:
    """Add the squared distance between a class's centre and the centre that each neighbour chose."""
    apart = np.vstack([squared_distances(centres, centres), np.zeros(len(centres))])  # row -1: an outlier
    chosen, raised = winners(costs, outlier_cost, given), costs
    for _ in range(_MOST_NEIGHBOUR_PASSES):
        raised = costs + apart[chosen[neighbours]].sum(axis=1)
        previous, chosen = chosen, winners(raised, outlier_cost, given)
        if np.array_equal(previous, chosen):
            break
    return raised


def low_rank_map(
    centres: np.ndarray, T: np.ndarray, chosen: np.ndarray, weights: np.ndarray, alpha: float, keep: float
) -> np.ndarray:
    """R, such that W = keep I + centres' R minimises sum_j weight_j ||v_chosen(j) W - t_j||^2 + a ||W - keep I||^2.

    The ridge a is alpha times the mean over classes of n_i ||v_i||^2, for each class's total weight n_i.
    """
    sums, totals = class_sums(T, chosen, len(centres), weights)
    ridge = alpha * float(np.mean(totals * squared_lengths(centres))) or 1.0
    weighted = totals[:, None] * centres
    return np.linalg.solve(weighted @ centres.T + ridge * np.eye(len(centres)), sums - keep * weighted)


def otsu_threshold(values: np.ndarray) -> float:
    """The cut that leaves the two sides' means furthest apart, weighted by their sizes."""
    n, ordered = len(values), np.sort(values)
    if n < 2:
        return np.inf
    k, below = np.arange(1, n), np.cumsum(ordered, dtype=np.float64)[:-1]
    best = np.argmax(k * (n - k) * (below / k - (ordered.sum(dtype=np.float64) - below) / (n - k)) ** 2)
    return float(ordered[best] + ordered[best + 1]) / 2
