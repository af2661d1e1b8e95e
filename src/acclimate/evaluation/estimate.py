"""A rough estimate of target accuracy that uses no target labels."""

import numpy as np

from acclimate.model.parts import run_steps
from acclimate.model.steps import Standardise, UnitLength
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import class_means, column_means, unit_rows

_MOST_TARGET_ROWS = 3000


def estimate_accuracy(Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """How often two simple classifiers, which never learn from their own guesses, agree with `predicted`.

    They are the nearest source row and the nearest class mean, after centring each domain. The interval widens
    as they agree less. Nothing can be said with no source, or if the domains have different features.
    """
    if Xs.shape[1] != Xt.shape[1] or not len(Xt) or not len(Xs):
        return {"value": 0.5, "low": 0.0, "high": 1.0}
    sample = np.random.default_rng(0).permutation(len(Xt))[:_MOST_TARGET_ROWS]
    Zs, Zt = (run_steps([UnitLength()], X) for X in (Xs, Xt[sample]))
    Zs, Zt = (run_steps([Standardise(column_means(Z)), UnitLength()], Z).astype(np.float32) for Z in (Zs, Zt))
    classes, codes = np.unique(ys, return_inverse=True)
    means = unit_rows(class_means(Zs, codes, len(classes))[0])
    votes = np.stack([ys[nearest(Zt, Zs, 1)[0][:, 0]], classes[nearest(Zt, means, 1)[0][:, 0]]])
    value = float(np.mean(votes == predicted[sample]))
    margin = 0.03 + 0.5 * (1 - value) + 0.5 / len(sample) ** 0.5
    return {"value": value, "low": max(0.0, value - margin), "high": min(1.0, value + margin)}
