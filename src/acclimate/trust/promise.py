"""A threshold above which the labels are right as often as the user asks, by Learn-then-Test.

Angelopoulos, Bates, Candes, Jordan and Lei, "Learn then Test", 2021. Thresholds that were fixed without the audit's
labels are tested from the strictest down, and the walk stops at the first that fails. A false promise then needs the
first bad threshold to pass its test, and that has a chance of at most `RISK`.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, binom, hypergeom

RISK = 0.1
_LEAST_SHARE = 0.35  # A smaller first step has few labels, and one error there would end the walk.
_LIKELY = 0.98
_MOST_LABELS = 2000


@dataclass(frozen=True)
class Promise:
    accuracy: float
    least_lead: float | None  # None if the audit supports no threshold
    more_labels: int | None  # that would probably support one; None if it has one, or if no number is likely to


def promise(accuracy: float, leads: np.ndarray, audited: np.ndarray, right: np.ndarray) -> Promise:
    """`leads` has every item that may be accepted. `audited` are the places of a random sample, with their outcomes.

    The model that gave the leads must not have learnt from the sample.
    """
    least_lead = None
    for threshold in (
        np.quantile(leads, 1 - _shares(len(audited), len(leads), accuracy), method="lower") if len(audited) else []
    ):
        tested = leads[audited] >= threshold
        if not _passes(accuracy, np.sum(~right[tested]), tested.sum(), np.sum(leads >= threshold)):
            break
        least_lead = float(threshold)
    if least_lead is not None:
        return Promise(accuracy, least_lead, None)
    return Promise(accuracy, None, _more_labels(accuracy, right[np.argsort(-leads[audited])], len(leads)))


def _passes(accuracy: float, errors: ArrayLike, n_tested: ArrayLike, n_accepted: ArrayLike) -> np.ndarray:
    """Whether so few errors rule out a lower accuracy, both among new items and among the unaudited ones."""
    errors, n_tested, n_accepted = (np.asarray(count).astype(int) for count in (errors, n_tested, n_accepted))
    too_many = errors + ((1 - accuracy) * (n_accepted - n_tested) + 1e-9).astype(int) + 1
    among_new = binom.cdf(errors, n_tested, 1 - accuracy) <= RISK
    among_rest = hypergeom.cdf(np.where(among_new, errors, -1), n_accepted, too_many, n_tested) <= RISK
    return among_new & (among_rest | (n_accepted == n_tested))


def _shares(n_audited: int, n_items: int, accuracy: float) -> np.ndarray:
    """Shares of the items to accept. Each is likely to hold enough of the audit to forgive one more error."""
    counts = np.arange(1, n_audited + 1)
    forgiven = binom.ppf(RISK, counts, 1 - accuracy) - 1
    forgiven -= ~_passes(accuracy, forgiven, counts, counts * n_items // n_audited)
    steps = counts[np.diff(np.maximum.accumulate(forgiven), prepend=-1) > 0]
    shares = beta.ppf(_LIKELY, steps, n_audited - steps + 1)
    return np.append(shares[shares >= _LEAST_SHARE], 1.0)


def _more_labels(accuracy: float, right: np.ndarray, n_items: int) -> int | None:
    """Supposes that errors go on as they have among the surest half of the audit, or among all of it."""
    totals = len(right) + np.unique(np.geomspace(1, _MOST_LABELS, 200).astype(int))
    totals = totals[totals <= n_items]
    enough = np.zeros(len(totals), dtype=bool)
    for share in (0.5, 1.0):
        seen, tested = right[: round(share * len(right))], np.floor(share * totals)
        errors = np.ceil(np.sum(~seen) * tested / max(len(seen), 1))
        enough |= _passes(accuracy, errors, tested, share * n_items)
    return int(totals[enough][0]) - len(right) if enough.any() else None
