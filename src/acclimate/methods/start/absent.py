"""Classes that a start names but the target seems to lack. They stay out of the fit, and in the model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from acclimate.data.domain import UNKNOWN
from acclimate.methods.task import Task
from acclimate.model.heads import LinearHead, MappedHead
from acclimate.model.memory import Belief
from acclimate.model.predictor import Predictor
from acclimate.model.widened import WidenedHead
from acclimate.numerics.rows import blocks, spread_sample

_CLEAR_LEAD = 0.7  # a logit: twice as likely
_UNBELIEVED = 30.0  # the bar of a class that nothing speaks for
_ROWS_TO_MIMIC = 5000


def without_choice(task: Task) -> Predictor:
    """For a target that holds one class, which no method can be fitted on."""
    bias = -_UNBELIEVED * (task.class_names == UNKNOWN)
    return Predictor([], [], LinearHead(np.zeros((task.Xt.shape[1], task.n_classes)), bias))


def widened(
    fitted: Predictor, own: np.ndarray, classes: np.ndarray, beliefs: Sequence[Belief], Xt: np.ndarray
) -> Predictor:
    """From the `own` classes of a fit to all `classes`. An item gets an absent class only if the belief favours that
    more than it did for any row of the target `Xt`."""
    placing, absent = 1.0 * (own[:, None] == classes), ~np.isin(classes, own)
    weights, bias, steps = np.zeros((Xt.shape[1], len(classes))), np.zeros(len(classes)), []
    believed = np.zeros(len(classes), dtype=bool)
    if beliefs:
        belief, sample = beliefs[-1], Xt[spread_sample(Xt, _ROWS_TO_MIMIC)]
        linear = belief.linear or LinearHead.fitted_to(sample, belief.logits(sample))
        steps = belief.predictor.target_steps if belief.linear else []
        places = pd.Index(classes).get_indexer(belief.classes)
        # A class that the belief lacks gets its mean logit.
        weights[:, places] = linear.sharpness * (linear.weights - linear.weights.mean(axis=1, keepdims=True))
        bias[places], believed[places] = linear.sharpness * (linear.bias - linear.bias.mean()), True
    belief_head = MappedHead(steps, LinearHead(weights, bias))
    head = WidenedHead(fitted.target_steps, fitted.head, placing, belief_head, np.zeros(len(classes)))
    bars = np.where(believed, 0, _UNBELIEVED)
    for rows in blocks(len(Xt), max(Xt.shape[1], len(classes))):
        scores = head.scores(Xt[rows].astype(np.float64))
        bars = np.maximum(bars, (scores - scores[:, ~absent].max(axis=1, keepdims=True)).max(axis=0) + _CLEAR_LEAD)
    return Predictor([], [], replace(head, bars=bars))
