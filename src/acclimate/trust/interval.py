"""The accuracy of a target's unlabelled items, from a random sample of the others, by prediction-powered inference.

A regression forecasts whether the model is right on each item, from how sure it was and from the sampled items nearby.
The sample's accuracy is then moved by the difference between the forecasts for the rest and for the sample. That takes
luck out of the sample whether or not the forecasts are good, and the interval narrows only by as much as they help.
"""

import numpy as np

from acclimate.trust.holdout import HeldOut

_Z = 1.645  # for 90%
_STEPS = 5000
_RISK_DECAY = 4  # Errors crowd among the least sure items, about as exp(-4 x rank).
_RISK_VARIANCE, _MEAN_VARIANCE, _NOISE = 2.0, 5.0, 0.1  # of the regression's terms, beside 1 for nearness
_DRIFT = 0.5  # the deviation of a fit's accuracy from its refits', for each share of the labels that differs


def interval(held: HeldOut, n_rest: int) -> tuple[float, float, float]:
    """The estimate for the `n_rest` unlabelled items, and the ends of its 90% interval."""
    right, n = held.right.astype(float), len(held.right)
    own, rest = _forecasts(held)
    offsets, misses = own - own.mean(), right - right.mean()
    weight = float(np.clip(offsets @ misses / (offsets @ offsets + _NOISE), 0, 1))
    value = float(np.clip(right.mean() + weight * (rest.mean() - own.mean()), 0, 1))
    unexplained = (np.sum((misses - weight * offsets) ** 2) + 0.5) / (misses @ misses + 0.5)

    # The interval is every accuracy of the rest that a score test of two proportions cannot tell from the sample's.
    steps = min(n_rest, _STEPS)
    accuracies, scale = np.arange(steps + 1) / steps, unexplained * (1 / n + 1 / n_rest)
    pooled = (n * value + n_rest * accuracies) / (n + n_rest)
    unsurveyed = weight**2 * rest.var() * max(1 / len(rest) - 1 / n_rest, 0)
    deviations = np.sqrt(scale * pooled * (1 - pooled) + unsurveyed + (_DRIFT * held.instability) ** 2)
    likely = accuracies[np.abs(accuracies - value) <= _Z * deviations + scale / 2]  # with a continuity correction
    low, high = likely.min(initial=value) - 1e-9, likely.max(initial=value) + 1e-9  # The truth often lies on an end.
    return value, float(max(low, 0)), float(min(high, 1))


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
