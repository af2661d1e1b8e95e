"""Faults in the data or the result that a user can act on."""

import numpy as np
from scipy.special import bdtr

from acclimate.data.domain import UNKNOWN
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import class_sums, unit_rows
from acclimate.trust.estimate import floor
from acclimate.trust.holdout import HeldOut
from acclimate.trust.judges import Testimony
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


def judges_see_harm(adapted: Testimony, unadapted: Testimony) -> bool:
    """Either they vouch for the unadapted labels alone, or every kind of judge sides with those more often."""
    vouched = floor(unadapted) > max(floor(adapted) + _CLEAR_LOSS, _BELIEVABLE_FLOOR)
    more_dissent = min(adapted.dissent - unadapted.dissent, adapted.centred_dissent - unadapted.centred_dissent)
    return vouched or (more_dissent > _CLEARLY_MORE_DISSENT and adapted.named <= unadapted.named)


def labels_see_harm(held: HeldOut, unadapted_right: np.ndarray) -> bool:
    """A sign test on the labelled items that only one of the two classifiers gets right."""
    gained, lost = int(np.sum(held.right & ~unadapted_right)), int(np.sum(~held.right & unadapted_right))
    return lost > gained and bool(bdtr(gained, gained + lost, 0.5) <= _BY_CHANCE)
