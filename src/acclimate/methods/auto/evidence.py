"""What a task gives `auto` to go on, in the terms of its reduced rows."""

from dataclasses import dataclass

import numpy as np

from acclimate.methods.auto.members import Mix
from acclimate.methods.auto.space import Changes
from acclimate.methods.auto.training import Rows
from acclimate.methods.task import NAME_SHARPNESS, Task
from acclimate.model.heads import LinearHead
from acclimate.model.parts import Step, run_steps
from acclimate.numerics.rows import spread_sample, unit_rows

_ROWS_FOR_NAMES = 2000  # of each domain


@dataclass(frozen=True)
class Evidence:
    rows: Rows
    marked: np.ndarray  # whether each target row is labelled as unknown
    names: LinearHead | None = None  # zero-shot logits; a class with no name has no weights
    changes: Changes | None = None


def rows_of(
    task: Task, Xs: np.ndarray, Xt: np.ndarray, mix_variance: float, *, rejects: bool
) -> tuple[Rows, np.ndarray]:
    """The reduced rows with their labels, and the place among the task's classes of each class that those count.

    A class that only target labels name is given those rows as its source rows, moved back by the shift. So is
    "unknown", unless the fit `rejects` by a rule of its own.
    """
    seen, ys = np.unique(task.ys, return_inverse=True)
    new = (task.yt >= 0) & ~np.isin(task.yt, seen) & ~((task.yt == task.unknown) & rejects & (len(seen) > 1))
    weights = np.ones(len(Xt), dtype=Xt.dtype)
    if new.any():
        known = Rows(Xs, ys, Xt, weights, task.yt, np.ones(len(seen), dtype=bool))
        shift = known.shift(Mix.of(known, mix_variance).shares)
        Xs = np.vstack([Xs, Xt[new] - np.append(shift[:-1], 0).astype(Xt.dtype)])
    classes, ys = np.unique(np.append(task.ys, task.yt[new]), return_inverse=True)
    given = np.where(np.isin(task.yt, classes), np.searchsorted(classes, task.yt), -1)
    return Rows(Xs, ys, Xt, weights, given, np.isin(classes, seen) & (classes != task.unknown)), classes


def names_of(task: Task, classes: np.ndarray, Xs: np.ndarray, Xt: np.ndarray) -> LinearHead | None:
    """The names' logits as a function of the reduced rows, if two or more classes have a name that can be compared."""
    vectors, width = task.resources.name_vectors, task.Xs.shape[1]
    found = [vectors.get(name, ()) for name in task.class_names[classes]]
    if sum(len(vector) == width for vector in found) < 2:
        return None
    names = unit_rows(np.stack([vector if len(vector) else np.zeros(width) for vector in found]))
    source, target = (spread_sample(X, _ROWS_FOR_NAMES) for X in (Xs, Xt))
    logits = NAME_SHARPNESS * unit_rows(np.vstack([task.Xs[source], task.Xt[target]])) @ names.T
    return LinearHead.fitted_to(np.vstack([Xs[source], Xt[target]]), logits)


def changes_of(task: Task, steps: list[Step], classes: np.ndarray) -> Changes | None:
    """`steps` reduce the task's rows."""
    if not (altered := task.resources.altered):
        return None
    places = {name: place for place, name in enumerate(task.class_names[classes])}
    labels = np.array([places.get(name, -1) for name in altered.classes])
    return Changes(run_steps(steps, altered.after) - run_steps(steps, altered.before), altered.kinds, labels)
