"""What is known of the target before any adaptation."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from acclimate.methods.source_only import SourceOnly
from acclimate.methods.task import Task
from acclimate.numerics.rows import unit_rows

_IMPOSSIBLE = -30.0
_MOST_SHARPNESS = 200.0


def unadapted_logits(task: Task) -> np.ndarray:
    classifier = SourceOnly(labels="pooled")._fit(task) if len(task.labelled) else task.unadapted
    return np.nan_to_num(classifier.scores(task.Xt), neginf=_IMPOSSIBLE)


def name_logits(task: Task, name_vectors: np.ndarray) -> tuple[np.ndarray, float]:
    """The target's logits from the names alone, as sharp as suits the source; and their accuracy on the source.

    Names that say nothing about the source get a sharpness near 0. A class with no vector gets a row's mean logit.
    """
    has_name, names = np.abs(name_vectors).sum(axis=1) > 0, unit_rows(name_vectors)
    scored = has_name[task.ys]
    source, target = (unit_rows(X) @ names.T for X in (task.Xs[scored], task.Xt))
    source, target = ((S - S[:, has_name].mean(axis=1, keepdims=True)) * has_name for S in (source, target))
    truth = np.arange(len(source)), task.ys[scored]
    best = minimize_scalar(lambda s: -log_softmax(s * source, axis=1)[truth].mean(), bounds=(0, _MOST_SHARPNESS))
    return best.x * target, float(np.mean(source.argmax(axis=1) == truth[1]))
