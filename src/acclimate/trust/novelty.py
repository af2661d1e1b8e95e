"""Fit the test by which a model knows an item unlike its target."""

import numpy as np

from acclimate.model.calibration import Novelty
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import (
    class_means,
    column_deviations,
    column_means,
    content_order,
    evenly_spaced,
    row_keys,
    squared_distances,
)

MOST_ROWS, LEAST_ROWS = 2000, 30
ROWS_A_GROUP, _LEAST_GROUP = 5, 3  # Only means of groups are kept, so that this test reveals no item's own features.
_ORDINARY, _ROOM = 0.98, 1.05  # The radius is a little more than this quantile of the target's own distances.
_ROOM_IF_FEW = 8  # over their number: a few rows seldom show how far an ordinary one can lie
_OUTLYING = 1.5  # times the distance that four fifths are within; strays beyond it do not stretch the radius
_LEAST_RADIUS = 0.5  # of the distance between two rows, or the frames of a video would leave no room for a new one
_WIDE = 32  # features, from which a row's contrast means something


def fit_novelty(Xt: np.ndarray, rows: np.ndarray, Xs: np.ndarray | None = None) -> Novelty | None:
    """From the target's `rows`; the source's make up a very small target. None if there are hardly any in all."""
    X = _distinct(Xt, rows, MOST_ROWS)
    n_target = len(X)
    if Xs is not None and n_target < LEAST_ROWS:
        X = np.vstack([X, _distinct(Xs, np.arange(len(Xs)), LEAST_ROWS)])
    centre = column_means(X)
    spread = float(np.sqrt(2 * np.sum(column_deviations(X, centre) ** 2)))
    if len(X) < _LEAST_GROUP or not spread:
        return None
    means, groups, distances = _group_means(((X - centre) / spread).astype(np.float32))
    own = distances[:n_target]
    usual = own[own <= max(_OUTLYING * np.quantile(own, 0.8), _LEAST_RADIUS)]
    radius = max((_ROOM + _ROOM_IF_FEW / len(X)) * float(np.quantile(usual, _ORDINARY, method="higher")), _LEAST_RADIUS)
    means = spread * means[np.unique(groups[distances <= radius])].astype(float)  # A group of strays is left out.
    step = np.abs(means).max(axis=0) / 127
    contrast = float(np.quantile(X[:n_target].std(axis=1), 1 - _ORDINARY)) / 2 if X.shape[1] >= _WIDE else 0.0
    return Novelty(
        np.round(means / np.where(step > 0, step, 1)).astype(np.int8), centre, step, radius * spread, contrast
    )


def _group_means(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Means of small groups of alike rows, each row's group, and its distance to the nearest mean without itself."""
    means = Z[: max(1, len(Z) // ROWS_A_GROUP)]
    for _ in range(2):  # The second round finds a place for the rows of groups that were too small.
        groups = nearest(Z, means, 1)[0][:, 0]
        means, sizes = class_means(Z, groups, len(means))
        large = sizes >= _LEAST_GROUP
        means, sizes, groups = (
            means[large].astype(Z.dtype),
            sizes[large],
            np.where(large, large.cumsum() - 1, -1)[groups],
        )
    distances, members = np.sqrt(squared_distances(Z, means)), np.flatnonzero(groups >= 0)
    distances[members, groups[members]] *= (sizes / (sizes - 1))[groups[members]]
    return means, distances.argmin(axis=1), distances.min(axis=1)


def _distinct(X: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` different rows, in the random order of their hashes."""
    order = content_order(X)
    X = X[evenly_spaced(order[np.isin(order, rows)], 2 * count)]
    return X[np.unique(row_keys(X), return_index=True)[1][:count]].astype(np.float64)
