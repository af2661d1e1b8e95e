"""Another library's estimator, or a researcher's own, as one of our methods."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from acclimate.errors import InputError
from acclimate.methods.base import Method
from acclimate.methods.parameters import with_parameters
from acclimate.methods.task import Task
from acclimate.model.heads import ForeignHead
from acclimate.model.predictor import Predictor

_TARGET_DOMAIN = -2  # skada takes rows that come with no domain to be of this one


@with_parameters
class Foreign(Method):
    """Runs an estimator with skada's convention: `fit(X, y, sample_domain)`, then `predict(X)` of target rows.

    Parameters
    ----------
    estimator
        It is given the classes as 0, 1, 2 and so on, and -1 for a target row with no label.
    """

    estimator: Any = None

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def _fit(self, task: Task) -> Predictor:
        estimator = clone(self.estimator, safe=False)
        takes = inspect.signature(estimator.fit).parameters
        if "sample_domain" not in takes and not any(each.kind is each.VAR_KEYWORD for each in takes.values()):
            raise InputError(
                f"{self.name}.fit takes no sample_domain, so it would learn the unlabelled target as a class. "
                "Add that parameter, or give a plain classifier as the `classifier` of one of our methods."
            )
        params = estimator.get_params() if hasattr(estimator, "get_params") else {}
        if seeds := [key for key, value in params.items() if key.endswith("random_state") and value is None]:
            estimator.set_params(**dict.fromkeys(seeds, self.random_state))
        y = np.concatenate([task.ys, task.yt])
        domains = np.concatenate([task.sources, np.full(len(task.Xt), _TARGET_DOMAIN)])
        estimator.fit(np.vstack([task.Xs, task.Xt]), y, sample_domain=domains)
        return Predictor([], [], _OwnChoiceHead(estimator, task.n_classes, np.unique(y[y >= 0]), task.Xt.dtype))


@dataclass(frozen=True, eq=False)
class _OwnChoiceHead(ForeignHead):
    """The label is always that of `predict`, which an SVM's probabilities can contradict."""

    taught: np.ndarray
    dtype: np.dtype  # of the fitted rows; a network takes no other

    def scores(self, X: np.ndarray) -> np.ndarray:
        X, scores = X.astype(self.dtype), np.full((len(X), self.n_classes), -np.inf)
        chosen = np.asarray(self.classifier.predict(X))
        if chosen.shape != (len(X),) or not np.isin(chosen, self.taught).all():
            raise InputError(f"{type(self.classifier).__name__}.predict must give each row one of the labels in y.")
        if hasattr(self.classifier, "predict_proba"):
            probabilities = np.asarray(self.classifier.predict_proba(X), dtype=float)
            scores[:, self.taught] = np.log(np.maximum(probabilities[:, -len(self.taught) :], 1e-300))
        best = scores.max(axis=1)
        scores[np.arange(len(X)), chosen.astype(int)] = np.where(np.isfinite(best), best + 1e-9, 0)
        return scores
