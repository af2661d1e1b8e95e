"""The range of the accuracy where there is no source to judge by, and only the first belief that class names give.

The rows that stand in for a source were chosen by that belief, so their agreement would prove nothing. The signs here
are the belief's own doubt, and what the target's neighbours, which it did not see, make of it.
"""

from dataclasses import astuple, dataclass

import numpy as np

from acclimate.numerics.refining import Neighbourhood, double_centred
from acclimate.numerics.rows import row_keys, softmax
from acclimate.trust.estimate import NO_ESTIMATE, Estimate, from_floor


@dataclass(frozen=True)
class Doubts:
    """Each is a share of the rows. As weights, they say how many errors each sign may hide."""

    changed: float  # whose label is not the belief's
    unsure: float  # 1 less the belief's mean probability of the label
    biased: float  # that the belief labels otherwise once each class's mean logit is taken off; squared
    split: float  # whose nearest others the belief labels otherwise; squared


WEIGHTS = Doubts(changed=0.5, unsure=1.0, biased=5.0, split=4.0)


def doubts(logits: np.ndarray, places: np.ndarray, X: np.ndarray) -> Doubts:
    """`places` has the column of each row's label, or -1 for a class that the belief lacks.

    An uneven target makes a belief seem a little biased. One that has collapsed onto a class seems so by half or more.
    """
    own, centred = logits.argmax(axis=1), double_centred(logits).argmax(axis=1)
    probability = softmax(logits)[np.arange(len(X)), places] * (places >= 0)
    split = (1 - Neighbourhood.of(X).purity(own)) ** 2
    return Doubts(*map(float, [np.mean(own != places), 1 - probability.mean(), np.mean(own != centred) ** 2, split]))


def from_belief(logits: np.ndarray, places: np.ndarray, X: np.ndarray) -> Estimate:
    """Takes the rows that are neither labelled nor rejected. Copies count once, so none vouches for another."""
    rows = np.unique(row_keys(X), return_index=True)[1]
    if len(rows) < 2:
        return NO_ESTIMATE
    errors = np.dot(astuple(WEIGHTS), astuple(doubts(logits[rows], places[rows], X[rows])))
    return from_floor(max(0.0, 1 - float(errors) - 3 / (len(rows) + 3)))
