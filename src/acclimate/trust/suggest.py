"""Which items to label next."""

import numpy as np
from scipy import sparse

from acclimate.numerics.neighbours import nearest

_NEIGHBOURS, _REACH = 24, 7  # a label speaks for about as far as a row's 7th neighbour
_LEAST_RISK = 0.08  # A whole group can be sure and wrong.
_SAME_GROUP_AGAIN = 0.85


def most_useful(Z: np.ndarray, groups: np.ndarray, risks: np.ndarray, labelled: np.ndarray, count: int) -> np.ndarray:
    """Rows in the order to label them. Each has the most risk left around it, among rows of its own group."""
    indices, distances = nearest(Z, Z, _NEIGHBOURS)
    n, k = indices.shape
    reach = np.maximum(distances[:, min(_REACH, k - 1)], 1e-9)
    weights = np.exp(-2 * (distances / reach[:, None]) ** 2) * (groups[indices] == groups[:, None])
    # Entry (j, i) is how much a label on row i says about row j.
    says = sparse.csr_array((weights.ravel(), indices.ravel(), np.arange(n + 1) * k), shape=(n, n)).T.tocsr()
    left, keenness, chosen = risks + _LEAST_RISK, np.ones(n), []

    def label(row: int) -> None:
        around = slice(says.indptr[row], says.indptr[row + 1])
        left[says.indices[around]] *= 1 - says.data[around]
        keenness[groups == groups[row]] *= _SAME_GROUP_AGAIN
        keenness[row] = 0

    for row in np.flatnonzero(labelled):
        label(int(row))
    for _ in range(min(count, int(np.sum(~labelled)))):
        chosen.append(int(np.where(keenness > 0, keenness * (says @ left), -1).argmax()))
        label(chosen[-1])
    return np.array(chosen, dtype=int)
