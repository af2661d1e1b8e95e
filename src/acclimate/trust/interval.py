"""The accuracy of a target's unlabelled items, from a random sample of the others, by prediction-powered inference.

A regression forecasts whether the model is right on each item, from how sure it was and from the sampled items nearby.
The sample's accuracy is then moved by the difference between the forecasts for the rest and for the sample. That takes
luck out of the sample whether or not the forecasts are good, and the interval narrows only by as much as they help.
"""

import numpy as np
from scipy.special import gammaln

from acclimate.numerics.rows import softmax
from acclimate.trust.holdout import HeldOut

_RISK, _MOST_STEPS, _LARGEST_SAMPLE = 0.1, 600, 4000
_RISK_DECAY = 4  # Errors crowd among the least sure items, about as exp(-4 x rank).
_RISK_VARIANCE, _MEAN_VARIANCE, _NOISE = 2.0, 5.0, 0.1  # of the regression's terms, beside 1 for nearness
# How much better a fit is than its refits, and the deviation of that, for each share of the target that they differ on.
_GAIN, _DRIFT = 0.2, 0.5
_SHARED_LUCK = 1.3  # Refits learn from each other's held-out labels, so their outcomes vary together.


def interval(held: HeldOut, n_rest: int) -> tuple[float, float, float]:
    """The estimate for the `n_rest` unlabelled items, and the ends of its 90% interval."""
    right, n = held.right.astype(float), len(held.right)
    own, rest = _forecasts(held)
    offsets, misses = own - own.mean(), right - right.mean()
    weight = float(np.clip(offsets @ misses / (offsets @ offsets + _NOISE), 0, 1))
    value = float(np.clip(right.mean() + weight * (rest.mean() - own.mean()) + _GAIN * held.instability, 0, 1))

    # The estimate is as good as the plain accuracy of a sample `worth` times as large. The forecasts are charged
    # with one more miss than they made, as a small sample can hide their faults.
    unexplained = (np.sum((misses - weight * offsets) ** 2) + 1) / (misses @ misses + 1)
    unexplained *= _SHARED_LUCK if held.n_refits else 1
    unsurveyed = weight**2 * rest.var() * max(1 / len(rest) - 1 / n_rest, 0)
    share = (n * value + 1) / (n + 2)  # Laplace's rule: no sample shows that all are right.
    plain_variance = share * (1 - share) * (1 / n + 1 / n_rest)
    worth = min(
        1 / (unexplained + (unsurveyed + (_DRIFT * held.instability) ** 2) / plain_variance), _LARGEST_SAMPLE / n
    )
    size, others = max(1, round(worth * n)), max(1, round(worth * n_rest))
    low, high = blaker_interval(round(value * size), size, others)
    slack = 1e-9 if others == n_rest else 0.5 / others  # The truth often lies on an end.
    low, high = float(np.clip(low - slack, 0, value)), float(np.clip(high + slack + _GAIN * held.instability, value, 1))
    return min(max(share, low), high), low, high


def blaker_interval(n_right: int, size: int, n_others: int) -> tuple[float, float]:
    """The shares of the other items that may be right, by Blaker's exact two-sided test of a hypergeometric sample."""
    reach = 2 * np.sqrt(1 / size + 1 / n_others)  # at least four deviations
    ends = np.clip(n_right / size + np.array([-reach, reach]), 0, 1) * n_others
    counts = np.unique(np.linspace(ends[0], ends[1], _MOST_STEPS).round())
    draws = np.arange(size + 1)
    left = counts[:, None] + n_right - draws  # among the others, had the sample drawn so many
    log_ways = -(gammaln(draws + 1) + gammaln(size - draws + 1) + gammaln(left + 1) + gammaln(n_others - left + 1))
    chances = softmax(np.where((left >= 0) & (left <= n_others), log_ways, -np.inf))
    tails = np.minimum(chances.cumsum(axis=1), chances[:, ::-1].cumsum(axis=1)[:, ::-1])
    likely = counts[np.sum(chances * (tails <= tails[:, [n_right]] * (1 + 1e-9)), axis=1) > _RISK]
    unsearched = np.ceil(np.ptp(ends) / (_MOST_STEPS - 1)) - 1
    return max(likely[0] - unsearched, 0) / n_others, min(likely[-1] + unsearched, n_others) / n_others


def widened_for_skips(low: float, high: float, n_answered: int, n_skipped: int) -> tuple[float, float]:
    """A skipped item may have been right or wrong."""
    answered = n_answered / (n_answered + n_skipped)
    return answered * low, 1 - answered * (1 - high)


def _forecasts(held: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """Kernel ridge regression of the outcomes: on each sampled item with itself left out, and on the rest."""
    n, right = len(held.right), held.right.astype(float)
    items = [held.sample, held.rest]
    directions, predicted = np.vstack([own.directions for own in items]), np.concatenate([own.labels for own in items])
    codes, risks = (
        np.unique(predicted, return_inverse=True)[1],
        np.exp(-_RISK_DECAY * np.concatenate([own.ranks for own in items])),
    )
    risks -= risks[n:].mean()
    near = np.exp(directions @ directions[:n].T - 1) * (codes[:, None] == codes[:n])
    kernel = near + _RISK_VARIANCE * np.outer(risks, risks[:n]) + _MEAN_VARIANCE
    inverse = np.linalg.inv(kernel[:n] + _NOISE * np.eye(n))
    weights = inverse @ right
    return np.clip(right - weights / np.diag(inverse), 0, 1), np.clip(kernel[n:] @ weights, 0, 1)
