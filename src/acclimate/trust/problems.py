"""Faults in the data or the result that a user can act on."""

import numpy as np
from scipy.special import bdtr
from scipy.stats import entropy

from acclimate.data.domain import UNKNOWN
from acclimate.numerics.neighbours import nearest, nearest_others
from acclimate.numerics.rows import class_sums, unit_rows
from acclimate.trust.estimate import floor
from acclimate.trust.holdout import HeldOut
from acclimate.trust.judges import Judges
from acclimate.trust.survey import Survey

_NEIGHBOURS = 5
_CLEAR_LOSS, _CLEARLY_MORE_DISSENT = 0.15, 0.1
_BELIEVABLE_FLOOR = 0.7  # Judges share the unadapted classifier's errors, so below this they punish real corrections.
_BY_CHANCE = 0.05


def suspect_labels(view: Survey) -> list[tuple[int, str]]:
    """Source rows whose neighbours and nearest class mean all name one other class, with it. The surest is first."""
    if len(view.source) <= _NEIGHBOURS:
        return []
    Z, codes, each = unit_rows(view.Zs), view.codes, np.arange(len(view.codes))
    sums, counts = class_sums(Z, codes, len(view.classes))
    similarity = Z @ unit_rows(sums).T
    similarity[each, codes] = np.sum(Z * unit_rows(sums[codes] - Z), axis=1)  # its class without itself
    best = similarity.argmax(axis=1)
    odd = np.flatnonzero((best != codes) & (counts[codes] > 2) & (view.classes[codes] != UNKNOWN))
    suspects = odd[(codes[nearest(Z[odd], Z, _NEIGHBOURS, skip=odd)[0]] == best[odd, None]).all(axis=1)]
    margins = (similarity[each, best] - similarity[each, codes])[suspects]
    return [(int(view.source[row]), str(view.classes[best[row]])) for row in suspects[np.argsort(-margins)]]


def judges_see_harm(judges: Judges, Z: np.ndarray, labels: np.ndarray, unadapted_labels: np.ndarray) -> bool:
    """Either they vouch for the unadapted labels of the rows `Z` alone, or every kind sides with those more often.

    Judges also object to a true correction, so the second sign counts only if the rows' neighbours bear it out.
    """
    adapted, unadapted = judges.on(labels), judges.on(unadapted_labels)
    if floor(unadapted) > max(floor(adapted) + _CLEAR_LOSS, _BELIEVABLE_FLOOR):
        return True
    more_dissent = min(adapted.dissent - unadapted.dissent, adapted.centred_dissent - unadapted.centred_dissent)
    if more_dissent <= _CLEARLY_MORE_DISSENT or adapted.named > unadapted.named or len(Z) < 2:
        return False
    neighbours = nearest_others(unit_rows(Z), 1)[0][:, 0]
    return _told_of_neighbours(labels, neighbours) <= _told_of_neighbours(unadapted_labels, neighbours)


def _told_of_neighbours(labels: np.ndarray, neighbours: np.ndarray) -> float:
    """The mutual information between a row's label and its neighbour's. Noise lowers it, and so does a collapse."""
    own = np.unique(labels, return_inverse=True)[1]
    pairs = own * len(own) + own[neighbours]
    first, second, both = (entropy(np.unique(each, return_counts=True)[1]) for each in (own, own[neighbours], pairs))
    return float(first + second - both)


def labels_see_harm(held: HeldOut, unadapted_right: np.ndarray) -> bool:
    """A sign test on the labelled items that only one of the two classifiers gets right."""
    gained, lost = int(np.sum(held.right & ~unadapted_right)), int(np.sum(~held.right & unadapted_right))
    return lost > gained and bool(bdtr(gained, gained + lost, 0.5) <= _BY_CHANCE)
