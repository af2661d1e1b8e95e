"""The baseline: no adaptation."""

import numpy as np

from acclimate.errors import check_choice
from acclimate.methods.base import LabelUse, Method, check_number, with_parameters
from acclimate.methods.classifiers import logistic_head
from acclimate.methods.task import Task
from acclimate.model.parts import Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.steps import Standardise
from acclimate.numerics.rows import column_deviations, column_means


@with_parameters
class SourceOnly(Method):
    """Logistic regression on the source alone. Adaptation is worth having only where it beats this.

    Parameters
    ----------
    C : the inverse strength of the L2 penalty.
    preprocess : "auto" subtracts the source mean and divides by the root mean variance of the source's
        features; None leaves rows as they are.
    labels : the use of target labels. "pooled" adds them, weighing as much as the source but none more than a
        class; "alone" leaves the source out.
    """

    C: float = 0.1
    preprocess: str | None = "auto"
    labels: str = "none"

    @property
    def label_use(self) -> LabelUse:
        return "no" if self.labels == "none" else "required"

    def _fit(self, task: Task) -> Predictor:
        check_number("C", self.C, 0, above=True)
        check_choice("preprocess", self.preprocess, ("auto", None))
        check_choice("labels", self.labels, ("none", "pooled", "alone"))
        X, y = task.training_set(task.Xs, task.Xt)
        weights = np.ones(len(y))
        weights[len(task.ys) :] = max(1, len(task.ys) / max(len(task.labelled), task.n_classes))
        if self.labels == "alone":
            X, y, weights = X[len(task.ys) :], y[len(task.ys) :], np.ones(len(task.labelled))
        steps: list[Step] = []
        if self.preprocess:
            mean = column_means(X)
            spread = float(np.sqrt(np.mean(column_deviations(X, mean) ** 2)))
            steps.append(Standardise(mean, spread or 1.0))
        return Predictor(steps, steps, logistic_head(run_steps(steps, X), y, task.n_classes, self.C, weights=weights))
