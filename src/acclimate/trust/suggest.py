"""Which items to label next, by uncertainty herding.

Bae, Oliveira and Sutherland, "Uncertainty Herding: One Active Learning Method for All Label Budgets", 2025. A label
covers the rows that are like it, and each next label is the one that newly covers the most uncertainty.
"""

import numpy as np

from acclimate.numerics.rows import squared_distances
from acclimate.trust.survey import Survey

REACH = 0.6  # of a label, as a squared distance between unit rows
_OTHER_CLASS = 0.3  # added to that distance, between rows that are given different labels
_LEAST_HERDED, _HERDED_A_CLASS, _MOST_HERDED = 100, 6, 600
_MOST_UNKNOWN_GROUPS, _ROWS_A_GROUP = 12, 12


def label_order(view: Survey, predicted: np.ndarray, doubt: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Every row that is not `labelled`, the most useful first. After the first few hundred, the least sure is.

    `doubt` is each row's calibrated chance of being wrong. It is nearly even while the accuracy is not known, so
    the first labels then simply cover the target.
    """
    done, (classes, codes) = labelled[view.target], np.unique(predicted[view.target], return_inverse=True)
    marks = (codes[:, None] == np.arange(len(classes))) * np.float32(np.sqrt(_OTHER_CLASS / 2))
    Z, free = np.hstack([view.directions, marks]), view.target[~done]
    count = int(np.clip(_HERDED_A_CLASS * len(classes), _LEAST_HERDED, _MOST_HERDED))
    first = free[most_useful(Z[~done], doubt[free], Z[done], count)]
    by_doubt = np.argsort(-doubt, kind="stable")
    return np.concatenate([first, by_doubt[~labelled[by_doubt] & ~np.isin(by_doubt, first)]])


def most_useful(Z: np.ndarray, doubt: np.ndarray, labelled: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the rows `Z`, in the order to label them. `labelled` holds rows like them."""
    covers = np.exp(-squared_distances(Z, Z) / REACH)
    covered = np.exp(-squared_distances(Z, labelled) / REACH).max(axis=1, initial=0)
    weights = doubt.astype(Z.dtype)
    gains = weights @ np.maximum(covers - covered[:, None], 0)
    chosen: list[int] = []
    while len(chosen) < min(count, len(Z)):
        # A gain can only fall, so the best of the old ones is still the best if it holds up.
        best = int(gains.argmax())
        gains[best] = weights @ np.maximum(covers[best] - covered, 0)
        if gains.argmax() == best:
            chosen.append(best)
            covered, gains[best] = np.maximum(covered, covers[best]), -1
    return np.array(chosen, dtype=int)


def unknown_groups(view: Survey, rejected: np.ndarray) -> list[np.ndarray]:
    """Rejected rows that are alike, the largest group first, and its most typical row first."""
    rows, Z = view.target[rejected[view.target]], view.directions[rejected[view.target]]
    if not len(rows):
        return []
    n_groups = int(np.clip(len(np.unique(Z, axis=0)) // _ROWS_A_GROUP, 1, _MOST_UNKNOWN_GROUPS))
    distances = squared_distances(Z, Z[most_useful(Z, np.ones(len(Z)), Z[:0], n_groups)])
    order = np.argsort(distances.min(axis=1), kind="stable")
    groups = (rows[order[distances.argmin(axis=1)[order] == group]] for group in range(n_groups))
    return sorted(filter(len, groups), key=len, reverse=True)
