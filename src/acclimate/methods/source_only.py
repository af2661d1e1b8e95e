"""The baseline: no adaptation."""

from typing import Literal

import numpy as np

from acclimate.methods.base import Method
from acclimate.methods.classifiers import logistic_predictor
from acclimate.methods.parameters import (
    Positive,
    with_parameters,
)
from acclimate.methods.start.beliefs import as_predictor
from acclimate.methods.start.stand_ins import with_stand_ins
from acclimate.methods.table import LabelUse
from acclimate.methods.task import Task
from acclimate.model.predictor import Predictor


@with_parameters
class SourceOnly(Method):
    """Logistic regression on the source alone. Adaptation is worth having only where it beats this.

    Parameters
    ----------
    C
        The inverse strength of the L2 penalty.
    preprocess
        "auto" subtracts the source mean and divides by the root mean variance of the source's features; None leaves
        rows as they are.
    labels
        The use of target labels. "pooled" adds them, weighing as much as the source but none more than a class; "alone"
        leaves the source out.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.SourceOnly().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    C: Positive = 0.1
    preprocess: Literal["auto", None] = "auto"
    labels: Literal["none", "pooled", "alone"] = "none"

    @property
    def label_use(self) -> LabelUse:
        return "no" if self.labels == "none" else "required"

    def _as_ordinary(self, task: Task) -> Task:
        """No adaptation, for a start with no source rows, is its first belief as it stands."""
        start = task.resources.start
        return task if start and start.beliefs and not len(task.Xs) and self.labels == "none" else with_stand_ins(task)

    def _fit(self, task: Task) -> Predictor:
        if start := task.resources.start:
            return as_predictor(start.beliefs[0], task.class_names)
        if (self.C, self.preprocess, self.labels) == (SourceOnly.C, SourceOnly.preprocess, SourceOnly.labels):
            return task.unadapted
        X, y = task.training_set(task.Xs, task.Xt)
        weights = np.ones(len(y))
        weights[len(task.ys) :] = max(1, len(task.ys) / max(len(task.labelled), task.n_classes))
        if self.labels == "alone":
            X, y, weights = X[len(task.ys) :], y[len(task.ys) :], np.ones(len(task.labelled))
        return logistic_predictor(X, y, task.n_classes, self.C, scale=bool(self.preprocess), weights=weights)
