"""Ordinary classifiers, which the papers compare against."""

from typing import Any, Literal

from acclimate.methods.base import Method
from acclimate.methods.classifiers import fit_head
from acclimate.methods.parameters import (
    with_parameters,
)
from acclimate.methods.preprocessing import scale_domains
from acclimate.methods.table import LabelUse
from acclimate.methods.task import Task
from acclimate.model.predictor import Predictor
from acclimate.model.steps import UnitLength


@with_parameters
class Baseline(Method):
    """A classifier with no learned map, fitted on the source, the labelled target rows, or both.

    Parameters
    ----------
    train_on : "source", "target" or "both".
    normalize : scale rows to unit length after `preprocess`.
    classifier : a name from `classifiers.CLASSIFIERS`, or any scikit-learn classifier.
    preprocess : "auto", "sqrt", "zscore", "unit", "root" or None.
    """

    train_on: Literal["source", "target", "both"] = "source"
    normalize: bool = False
    classifier: Any = "1nn"
    preprocess: str | None = "auto"

    @property
    def label_use(self) -> LabelUse:
        return "no" if self.train_on == "source" else "required"

    @property
    def mixed_widths(self) -> bool:
        return self.train_on == "target"

    def _fit(self, task: Task) -> Predictor:
        scaled = scale_domains(task, self.preprocess, unit=False).then([UnitLength()] if self.normalize else [])
        if self.train_on == "target" or (self.train_on == "both" and not task.has_target):
            task.warn_of_unlabelled_classes()
            X, y = scaled.Xt[task.labelled], task.yt[task.labelled]
        else:
            X, y = task.training_set(scaled.Xs, scaled.Xt)
        return Predictor(scaled.source_steps, scaled.target_steps, fit_head(self.classifier, X, y, task.n_classes))
