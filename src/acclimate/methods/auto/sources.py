"""Which of several sources are worth pooling."""

import numpy as np

from acclimate.methods.task import Task
from acclimate.model.parts import run_steps
from acclimate.model.steps import Standardise, UnitLength
from acclimate.numerics.rows import class_means, column_means, nonzero, squared_lengths, unit_rows

_LEAST_SHARE_OF_BEST = 0.3


def useless_sources(task: Task) -> list[int]:
    """Those whose classes are not told apart by their rows, or are unlike anything in the target.

    A source that alone has some class is kept.
    """
    names = np.unique(task.sources)
    if len(names) < 2:
        return []
    target = _centred(task.Xt)
    worth = np.array([_worth(task, task.sources == name, target) for name in names])
    weak = worth < _LEAST_SHARE_OF_BEST * worth.max()
    covered = task.ys[np.isin(task.sources, names[~weak])]
    return [int(name) for name in names[weak] if np.isin(task.ys[task.sources == name], covered).all()]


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
