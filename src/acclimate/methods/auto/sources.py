"""How much of each of several sources is worth pooling."""

import numpy as np

from acclimate.methods.task import Task
from acclimate.model.parts import run_steps
from acclimate.model.steps import Standardise, UnitLength
from acclimate.numerics.rows import class_means, column_means, nonzero, row_keys, squared_lengths, unit_rows

_USELESS, _USEFUL = 0.2, 0.4  # a source's worth, as a share of the best one's


def useful_rows(task: Task) -> np.ndarray:
    """A source is thinned as far as its rows do not tell its classes apart, or are unlike anything in the target.

    A class that no better source has keeps its rows.
    """
    names, source = np.unique(task.sources, return_inverse=True)
    if len(names) < 2:
        return np.ones(len(source), dtype=bool)
    target = _centred(task.Xt)
    worth = np.array([_worth(task, task.sources == name, target) for name in names])
    shares = np.interp(worth / nonzero(worth.max()), (_USELESS, _USEFUL), (0, 1))
    kept = row_keys(task.Xs) % 1000 < 1000 * shares[source]
    return kept | ~np.isin(task.ys, task.ys[shares[source] == 1])


def _worth(task: Task, chosen: np.ndarray, target: np.ndarray) -> float:
    """The target's spread along the source's class means, counting only the part of those that is not noise."""
    Z = _centred(task.Xs[chosen])
    means, counts = class_means(Z, task.ys[chosen], task.n_classes)
    means, counts = means[counts > 0], counts[counts > 0]
    between = counts @ squared_lengths(means)
    # With labels that say nothing, each class mean still has this much of the scatter by chance.
    chance = (len(counts) - 1) * (squared_lengths(Z).sum() - between) / max(len(Z) - len(counts), 1)
    real = max(0.0, 1 - chance / float(nonzero(between)))
    return real * float(np.mean((target @ unit_rows(means).T) ** 2)) ** 0.5


def _centred(X: np.ndarray) -> np.ndarray:
    Z = run_steps([UnitLength()], X)
    return run_steps([Standardise(column_means(Z)), UnitLength()], Z)
