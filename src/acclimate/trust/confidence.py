"""Make a model's confidence say no more than the estimate does."""

import numpy as np
from scipy.optimize import brentq

from acclimate.numerics.rows import softmax

_LEAST_SKILL = 0.2  # of the way from chance to certainty, so that confidence still puts the items in order


def calibrate(logits: np.ndarray, accuracy: float) -> tuple[float, float]:
    """The sharpness and the trust with which the mean confidence is `accuracy`, as far as any can make it so.

    Half of the errors are taken to be ones that the model cannot see, which are as likely on its surest items. So no
    confidence is above halfway from `accuracy` to 1.
    """
    chance = 1 / logits.shape[1]
    skill = float(np.clip((accuracy - chance) / max(1 - chance, 1e-9), _LEAST_SKILL, 0.998))
    trust = (1 + skill) / 2
    return _sharpness_for(logits, chance + (1 - chance) * skill / trust), trust


def _sharpness_for(logits: np.ndarray, mean_probability: float) -> float:
    def excess(log_factor: float) -> float:
        return float(softmax(np.exp(log_factor) * logits).max(axis=1).mean()) - mean_probability

    least, most = -8.0, 8.0
    if excess(least) >= 0 or excess(most) <= 0:
        return float(np.exp(least if excess(least) >= 0 else most))
    return float(np.exp(brentq(excess, least, most, xtol=1e-3)))
