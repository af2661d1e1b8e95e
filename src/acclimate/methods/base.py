"""The scikit-learn interface that all methods share. A method supplies only `_fit`."""

import os
import warnings
from collections.abc import Collection, Sequence
from dataclasses import KW_ONLY, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from acclimate.data.domain import UNKNOWN
from acclimate.errors import InputError
from acclimate.methods.parameters import (
    SEED,
    check_parameters,
    with_parameters,
)
from acclimate.methods.stacking import encode_labels, not_labelled, take_rows, without_padding
from acclimate.methods.start.absent import widened, without_choice
from acclimate.methods.start.stand_ins import with_stand_ins
from acclimate.methods.table import METHODS, LabelUse, MethodEntry, Takes, registered_name
from acclimate.methods.task import Task
from acclimate.model.file import StoredModel, write_model
from acclimate.model.memory import Belief
from acclimate.model.predictor import KnownRows, Predictor
from acclimate.numerics.rows import row_keys
from acclimate.runtime.devices import computing_on
from acclimate.storage.limits import check_class_count

_UNLISTED = MethodEntry("", "", "", "")
_ROUTED = {"sample_domain": True, "allow_source": True}


@with_parameters
class Method(ClassifierMixin, BaseEstimator):
    """A classifier for the target domain.

    Parameters
    ----------
    random_state
        Fixes every random choice. Most methods make none.
    classifier
        "1nn", "logistic", "balanced-logistic", "svm", "rbf-svm", or any scikit-learn classifier. It is fitted on the
        source and any labelled target rows.
    preprocess
        How each domain is scaled first. "auto" divides each row by its sum (by its length, if features can be negative)
        and z-scores each domain; "sqrt" takes square roots in between; "zscore" only z-scores; "unit" gives rows unit
        length; "root" does that after square roots; "centre" does it and subtracts each domain's mean; None does
        nothing.

    Attributes
    ----------
    classes_
        The source's classes, any that only the target labels name, and the label of rejected rows (-1, or "unknown"
        among strings) if the method rejects.
    predictor_
        The fitted steps and head, which is all that a model file stores.
    """

    _: KW_ONLY
    random_state: int | None = 0

    _columns = None  # of the DataFrame that was fitted on

    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict = _ROUTED
    __metadata_request__predict_proba = _ROUTED
    __metadata_request__decision_function = _ROUTED
    __metadata_request__score = _ROUTED | {"sample_weight": True}  # as skada's weighted scorers require

    @property
    def name(self) -> str:
        """As `acclimate methods` lists it, or else the class's."""
        return registered_name(type(self).__name__, self.get_params(deep=False)) or type(self).__name__

    @property
    def takes(self) -> Collection[Takes]:
        """What it can use beyond rows and labels."""
        return self._entry().takes

    @property
    def mixed_widths(self) -> bool:
        """Whether the source and the target may have different features."""
        return False

    @property
    def label_use(self) -> LabelUse:
        """Whether target labels can, or must, be given."""
        return self._entry().labels

    @property
    def always_rejects(self) -> bool:
        """Whether there is a class for rejected rows, whatever the data."""
        return getattr(self, "unknown", "no") == "yes"

    @property
    def extra_backbone(self) -> str | None:
        """A backbone whose features `adapt` appends to the main backbone's."""
        return None

    def _fit(self, task: Task) -> Predictor:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit on the rows of all domains, as `stack` joins them.

        Parameters
        ----------
        X
            Feature rows, as a matrix or a DataFrame.
        y
            A label for each row. On a target row, -1 (or "" among strings) means not labelled; any other is fitted on.
        sample_domain
            0 or more for a source row, and negative for a target row. Without it, all are source rows.
        """
        return self.fit_task(self._unstack(X, y, sample_domain))

    def fit_task(self, task: Task) -> Self:
        """Fit on domains that are already apart, with whatever else the task holds. Every fit comes through here."""
        check_parameters(self)
        if not isinstance(self.random_state, np.random.RandomState | None):
            SEED.check("random_state", self.random_state)
        own, task = task, self._as_ordinary(task)
        has_choice = task is own or len(np.setdiff1d(task.class_names, UNKNOWN)) > 1
        self._check_task(task if has_choice else own)
        if self.always_rejects:
            task = task.with_unknown_class()
        self.classes_, self._unknown = task.classes, task.unknown
        self._widths, self.n_features_in_ = (
            (task.Xs.shape[1], task.Xt.shape[1]),
            max(task.Xs.shape[1], task.Xt.shape[1]),
        )
        device, asked = getattr(self, "device", None), task.resources.runtime.device
        self._device = "cpu" if device is None else device if asked == "auto" else asked
        with computing_on(self._device, len(task.Xt)):
            self.predictor_ = self._fit(task) if has_choice else without_choice(task)
            if (start := own.resources.start) and not np.isin(own.class_names, task.class_names).all():
                self._add_absent_classes(own, start.beliefs)
        return self.keep_labels(own, own.Xt)

    def keep_labels(self, task: Task, Xt: np.ndarray) -> Self:
        """Make the task's labelled target rows, wherever they turn up, get their labels. `Xt` holds their features."""
        if task.has_target and len(rows := task.labelled):
            places = {label: place for place, label in enumerate(self.classes_.tolist())}  # A fit may add a class.
            labels = np.array([places[label] for label in task.classes[task.yt[rows]].tolist()])
            self.predictor_ = replace(self.predictor_, known=KnownRows.of(row_keys(Xt[rows]), labels))
        return self

    def predict(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Classify any rows, seen in `fit` or not. A row's result does not depend on the others.

        Parameters
        ----------
        X
            Feature rows, as a matrix or a DataFrame.
        sample_domain
            0 or more for a source row, and negative for a target row. Without it, all are target rows.
        allow_source
            If false, source rows are refused.
        """
        scores = self._run("scores", X, sample_domain, allow_source)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Each row's probability of each of `classes_`. The parameters are those of `predict`."""
        return self._run("probabilities", X, sample_domain, allow_source)

    def decision_function(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Each class's score; with two classes, the log odds of the second. The parameters are those of `predict`."""
        scores = self._run("scores", X, sample_domain, allow_source)
        if scores.shape[1] == 2:
            scores = np.diff(self.predictor_.head.logits(scores), axis=1)[:, 0]
        return scores.clip(-1e30, 1e30)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None, allow_source: bool = True
    ) -> float:
        """Accuracy. The other parameters are those of `predict`.

        Parameters
        ----------
        y
            The true labels. Given `sample_domain`, target rows that are not labelled are left out.
        sample_weight
            How much each row counts.
        """
        predicted, y = self.predict(X, sample_domain, allow_source), column_or_1d(y)
        check_consistent_length(predicted, y)
        scored = ~((_domains(sample_domain, len(y), default=0) < 0) & not_labelled(y, self.classes_))
        if not scored.any():
            raise InputError("No row has a label to score against. Give the true labels as y.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return float(accuracy_score(y[scored], predicted[scored], sample_weight=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `acclimate.load` and `acclimate predict` open.

        Parameters
        ----------
        path
            The file to write. Only an earlier model is replaced.
        """
        write_model(self.stored(), Path(path))

    def stored(self) -> StoredModel:
        check_is_fitted(self)
        classes = [UNKNOWN if place == self._unknown else label for place, label in enumerate(self.classes_.tolist())]
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        return StoredModel(self.predictor_, classes, self._widths[1], self.name, self.plain_params(), names)

    def plain_params(self) -> dict[str, Any]:
        """The parameters as strict JSON values; objects and infinity become text."""
        params = {k: v.item() if isinstance(v, np.generic) else v for k, v in self.get_params(deep=False).items()}
        return {k: v if isinstance(v, str | int | float | None) and v != np.inf else repr(v) for k, v in params.items()}

    def check_has_labels(self, has_labels: bool) -> None:
        if self.label_use == "required" and not has_labels:
            raise InputError(
                f"{self.name} needs a few labelled target items and got none. Give them with --labels "
                "(in Python, labels= or stack's yt), or use the method auto."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _as_ordinary(self, task: Task) -> Task:
        return with_stand_ins(task)

    def _add_absent_classes(self, task: Task, beliefs: Sequence[Belief]) -> None:
        """Those of the task that the fit went without."""
        fitted, task = self.stored().class_names, task if self._unknown is None else task.with_unknown_class()
        self.predictor_ = widened(self.predictor_, fitted, task.class_names, beliefs, task.Xt)
        self.classes_, self._unknown = task.classes, task.unknown

    def _entry(self) -> MethodEntry:
        """Its row in the table. A subclass that has none has its parent's."""
        params = self.get_params(deep=False)
        names = filter(None, (registered_name(cls.__name__, params) for cls in type(self).__mro__))
        return METHODS.get(next(names, ""), _UNLISTED)

    def _add_unknown_class(self, task: Task) -> int:
        """For a fit that finds reason to reject rows. Returns the new class's place."""
        wider = task.with_unknown_class()
        assert wider.unknown is not None
        self.classes_, self._unknown = wider.classes, wider.unknown
        return wider.unknown

    def _unstack(self, X: Any, y: Any, sample_domain: Any) -> Task:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._validate(X, reset=True, padded=sample_domain is not None)
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        domains = _domains(sample_domain, len(X), default=0)
        is_target = domains < 0
        if is_target.all():
            raise InputError("sample_domain marks no source rows. Give labelled rows a domain >= 0.")
        if self.label_use == "no" and not not_labelled(y[is_target], y[~is_target]).all():
            warnings.warn(f"{self.name} cannot use target labels; they are left out.", stacklevel=3)
            y = np.where(is_target, y[~is_target][0], y)

        classes, codes = encode_labels(y, is_target)
        Xs, ys = without_padding(take_rows(X, ~is_target), "source"), codes[~is_target]
        Xt, yt = Xs, ys
        if has_target := bool(is_target.any()):
            Xt, yt = without_padding(take_rows(X, is_target), "target"), codes[is_target]
        if self.label_use == "no" or (self.label_use == "optional" and not has_target):
            yt = np.full(len(Xt), -1)
        # A source's -1 is a class like any other, unless rejection was asked for.
        marks = [UNKNOWN, -1] if self.always_rejects else [UNKNOWN]
        unknown = next((place for place, label in enumerate(classes.tolist()) if label in marks), None)
        return Task(Xs, ys, domains[~is_target], Xt, yt, classes, unknown, has_target)

    def _check_task(self, task: Task) -> None:
        check_class_count("y", task.n_classes)
        if len(task.ys) and len(np.union1d(task.ys, task.yt[task.labelled])) < 2:
            raise InputError("The labels name only one class. Give examples of at least two classes.")
        self.check_has_labels(len(task.labelled) > 0)
        Xs, Xt = task.Xs, task.Xt
        if Xs.shape[1] != Xt.shape[1] and not self.mixed_widths:
            raise InputError(
                f"The source has {Xs.shape[1]} features and the target {Xt.shape[1]} (the rest are NaN), but "
                f"{self.name} needs the same in both. Make both with one backbone, "
                "or label a few target items and use mmf, arct or hfa."
            )

    def _validate(self, X: Any, *, reset: bool, padded: bool) -> np.ndarray:
        if reset:
            self._columns = X.columns if isinstance(X, pd.DataFrame) and X.columns.is_unique else None
        elif isinstance(X, pd.DataFrame) and self._columns is not None and set(X) == set(self._columns):
            X = X[self._columns]
        # Padded rows are checked as each domain's padding is removed.
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=not padded)

    def _run(self, output: str, X: Any, sample_domain: Any, allow_source: bool) -> np.ndarray:
        """Send each row through its own domain's steps."""
        check_is_fitted(self)
        padded = self._widths[0] != self._widths[1]
        if padded and np.ndim(X) == 2 and np.shape(X)[1] == min(self._widths):
            padding = self.n_features_in_ - min(self._widths)
            X = np.pad(np.asarray(X, dtype=float), ((0, 0), (0, padding)), constant_values=np.nan)
        X = self._validate(X, reset=False, padded=padded)
        is_source = _domains(sample_domain, len(X), default=-1) >= 0
        if is_source.any() and not allow_source:
            raise InputError("sample_domain marks source rows, but allow_source is False.")
        results = []
        for name, chosen, width in zip(("source", "target"), (is_source, ~is_source), self._widths, strict=True):
            if chosen.any():
                rows = without_padding(take_rows(X, chosen), name)
                if rows.shape[1] != width:
                    raise InputError(f"X has {rows.shape[1]} features, but {name} rows had {width} in fit.")
                with computing_on(self._device, len(rows)):
                    results.append(getattr(self.predictor_, output)(rows, source=name == "source"))
        if len(results) == 1:
            return results[0]
        return np.vstack(results)[np.argsort(np.argsort(~is_source, kind="stable"))]


class Representation(TransformerMixin, Method):
    """A method that maps both domains into one space before it classifies."""

    __metadata_request__transform = _ROUTED

    def transform(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Rows in the learned space. The parameters are those of `predict`."""
        return self._run("transform", X, sample_domain, allow_source)

    def fit_transform(self, X: Any, y: Any = None, sample_domain: Any = None) -> np.ndarray:
        """`fit`, and then `transform` of the same rows."""
        return self.fit(X, y, sample_domain).transform(X, sample_domain)


def _domains(sample_domain: Any, n_rows: int, *, default: int) -> np.ndarray:
    domains = np.asarray(default if sample_domain is None else sample_domain)
    if domains.shape not in ((), (n_rows,)) or domains.dtype.kind not in "iuf":
        raise InputError(f"sample_domain must hold an integer for each of the {n_rows} rows of X.")
    return np.broadcast_to(domains, n_rows)
