"""Target accuracy with a 90% interval, and confidence that agrees with it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from acclimate.numerics.rows import softmax

ERRORS_PER_DISAGREEMENT = 1.5  # the estimate's one fitted constant
_SPREAD, _SPREAD_IF_WEAK, _SPREAD_IF_BLIND = 0.45, 0.7, 2.0  # of the log odds of an error
_SIDES = np.array([-0.85, 1.15])  # Judges overstate an error more often than they miss one.
_HALF_THE_LABELS = 0.18  # the spread that comes from testing fits other than the real one
_WEAK_ABOVE = 0.4
_Z = 1.645
_ERROR_BOUNDS = 0.003, 0.9
_OFFSETS = np.linspace(-10, 10, 401)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    spread: float  # of the log odds
    basis: str  # "judges", "weak" where they disagree too much to be trusted, "labels", or "none"


NO_ESTIMATE = Estimate(0.5, 0.0, 1.0, _SPREAD_IF_BLIND, "none")


def from_judges(disagreement: np.ndarray) -> Estimate:
    """From the two columns of `Survey.disagreement`.

    The source's judges also disagree where adapting was right, and a neighbour also disagrees at a class's edge. An
    error tends to show in both, so their geometric mean is taken.
    """
    if not len(disagreement):
        return NO_ESTIMATE
    n = len(disagreement)
    by_neighbour, by_source = disagreement.mean(axis=0)
    error = float(np.clip(ERRORS_PER_DISAGREEMENT * ((by_neighbour + 0.002) * by_source) ** 0.5, *_ERROR_BOUNDS))
    weak = error > _WEAK_ABOVE
    # Few errors are counted with little precision, and none at all leave room for about three.
    spread = float(np.hypot(_SPREAD_IF_WEAK if weak else _SPREAD, (n * error * (1 - error) + 1) ** -0.5))
    low, high = expit(logit(1 - error) + _Z * spread * _SIDES)
    high = 1.0 if high > 0.99 or n * (1 - high) < 1 else high
    return Estimate(1 - error, float(min(low, n / (n + 3))), float(high), spread, "weak" if weak else "judges")


def with_labels(
    prior: Estimate, risks: np.ndarray, held_risks: np.ndarray, held_wrong: np.ndarray, slack: float = _HALF_THE_LABELS
) -> Estimate:
    """Update by labelled rows that were predicted without their labels.

    Suggested rows are harder than most, so their plain accuracy would mislead. Each has a risk, its chance of being
    wrong, and the labels show how far the log odds of all the `risks` must move.
    """
    errors = expit(_log_odds(risks) + _OFFSETS[:, None]).mean(axis=1)
    odds, held = logit(errors), _log_odds(held_risks) + _OFFSETS[:, None]
    # The judges can all be wrong together, so the prior has heavy tails (Student's t), which labels can overrule.
    log_prior = np.log(np.gradient(odds)) - 2.5 * np.log1p(((odds - logit(1 - prior.value)) / prior.spread) ** 2 / 4)
    posterior = softmax((log_prior - np.logaddexp(0, np.where(held_wrong, -held, held)).sum(axis=1))[None])[0]
    upper, middle, lower = -np.interp([0.05, 0.5, 0.95], np.cumsum(posterior) - posterior / 2, odds)
    below, above = np.hypot([middle - lower, upper - middle], _Z * slack)
    low, value, high = expit([middle - below, middle, middle + above])
    spread = float(below + above) / (2 * _Z)
    return Estimate(float(value), float(low), 1.0 if high > 0.99 else float(high), spread, "labels")


def sharpness_for(logits: np.ndarray, accuracy: float) -> float:
    """The factor on the logits that makes the mean confidence equal to `accuracy`, as far as any can."""

    def excess(log_factor: float) -> float:
        return float(softmax(np.exp(log_factor) * logits).max(axis=1).mean()) - accuracy

    least, most = -8.0, 8.0
    if excess(least) >= 0 or excess(most) <= 0:
        return float(np.exp(least if excess(least) >= 0 else most))
    return float(np.exp(brentq(excess, least, most, xtol=1e-3)))


def _log_odds(risks: np.ndarray) -> np.ndarray:
    return logit(np.clip(risks, 0.005, 0.95))
