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
    train_on
        "source", "target" (its labelled rows) or "both".
    normalize
        Whether rows are scaled to unit length after `preprocess`.
    classifier
        "1nn", "logistic", "balanced-logistic", "svm", "rbf-svm", or any scikit-learn classifier.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> few = [label if row % 5 == 0 else -1 for row, label in enumerate(yt)]
    >>> method = acclimate.Baseline(train_on="both", classifier="rbf-svm").fit(*acclimate.stack(Xs, ys, Xt, few))
    >>> method.score(Xt, yt) > 0.9
    True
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
