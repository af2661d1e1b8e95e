"""The scikit-learn interface that all methods share. A method supplies only `_fit`."""

import os
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from acclimate.data.domain import UNKNOWN
from acclimate.errors import InputError, check_choice
from acclimate.limits import check_class_count
from acclimate.methods.table import method_name
from acclimate.methods.task import (
    Task,
    encode_labels,
    not_labelled,
    take_rows,
    unknown_label,
    with_unknown,
    without_padding,
)
from acclimate.model.file import StoredModel, write_model
from acclimate.model.predictor import KnownRows, Predictor
from acclimate.runtime import computing_on

Class = TypeVar("Class")
LabelUse = Literal["no", "optional", "required"]
UNKNOWN_MODES = ("auto", "yes", "no")
_ROUTED = {"sample_domain": True, "allow_source": True}


@dataclass_transform(eq_default=False)
def with_parameters(cls: type[Class]) -> type[Class]:
    """Make the annotated attributes a constructor that only stores them, as scikit-learn requires."""
    return dataclass(eq=False, repr=False)(cls)


@with_parameters
class Method(ClassifierMixin, BaseEstimator):
    """A classifier for the target domain.

    Parameters
    ----------
    random_state : fixes every random choice. Most methods make none.

    Attributes
    ----------
    classes_ : the source's classes, any that only the target labels name, and the label of rejected rows
        (-1, or "unknown" among strings) if the method rejects.
    predictor_ : the fitted steps and head, which is all that a model file stores.
    """

    _: KW_ONLY
    random_state: int | None = 0

    _columns = None  # of the DataFrame that was fitted on

    __metadata_request__fit: ClassVar = {"sample_domain": True}
    __metadata_request__predict = _ROUTED
    __metadata_request__predict_proba = _ROUTED
    __metadata_request__decision_function = _ROUTED
    __metadata_request__score = _ROUTED

    @property
    def mixed_widths(self) -> bool:
        """Whether the source and the target may have different features."""
        return False

    @property
    def label_use(self) -> LabelUse:
        """Whether target labels can, or must, be given."""
        return "optional"

    @property
    def can_reject(self) -> bool:
        return "unknown" in self.get_params(deep=False)

    @property
    def extra_backbone(self) -> str | None:
        """A backbone whose features `adapt` appends to the main backbone's."""
        return None

    def _fit(self, task: Task) -> Predictor:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_domain: Any = None) -> Self:
        """Fit on rows whose domain is >= 0 for a source and < 0 for the target.

        On target rows, -1 (or "" among strings) means not labelled. With no domains, all rows are source.
        """
        return self._fit_with(self._fit, X, y, sample_domain)

    def keep_labels(self, X: np.ndarray, labels: Any) -> None:
        """Make these target rows, wherever they turn up, get these labels."""
        known = KnownRows.of(X, np.searchsorted(self.classes_, np.asarray(labels))) if len(X) else None
        self.predictor_: Predictor = replace(self.predictor_, known=known)

    def predict(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Classify any rows, seen in `fit` or not. Without `sample_domain` they are target rows."""
        scores = self._run("scores", X, sample_domain, allow_source)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        return self._run("probabilities", X, sample_domain, allow_source)

    def decision_function(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Each class's score; with two classes, the log odds of the second."""
        scores = self._run("scores", X, sample_domain, allow_source)
        if scores.shape[1] == 2:
            scores = np.diff(self.predictor_.head.logits(scores), axis=1)[:, 0]
        return scores.clip(-1e30, 1e30)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, sample_domain: Any = None, allow_source: bool = True
    ) -> float:
        """Accuracy. Given `sample_domain`, target rows that are not labelled are left out."""
        predicted, y = self.predict(X, sample_domain, allow_source), column_or_1d(y)
        check_consistent_length(predicted, y)
        scored = ~((_domains(sample_domain, len(y), default=0) < 0) & not_labelled(y, self.classes_))
        if not scored.any():
            raise InputError("No row has a label to score against. Give the true labels as y.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[scored]
        return float(accuracy_score(y[scored], predicted[scored], sample_weight=weights))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `acclimate.load` and `acclimate predict` open."""
        write_model(self.stored(), Path(path))

    def stored(self) -> StoredModel:
        check_is_fitted(self)
        classes = [UNKNOWN if label == -1 and self._rejects() else label for label in self.classes_.tolist()]
        names = self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None
        return StoredModel(self.predictor_, classes, self._widths[1], method_name(self), self.plain_params(), names)

    def plain_params(self) -> dict[str, Any]:
        """The parameters as strict JSON values; objects and infinity become text."""
        params = {k: v.item() if isinstance(v, np.generic) else v for k, v in self.get_params(deep=False).items()}
        return {k: v if isinstance(v, str | int | float | None) and v != np.inf else repr(v) for k, v in params.items()}

    def check_has_labels(self, has_labels: bool) -> None:
        if self.label_use == "required" and not has_labels:
            raise InputError(
                f"{method_name(self)} needs a few labelled target items and got none. Give them with --labels "
                "(in Python, labels= or stack's yt), or use the method auto."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _fit_with(self, fit: Callable[[Task], Predictor], X: Any, y: Any, sample_domain: Any) -> Self:
        self._check_shared_params()
        task = self._make_task(X, y, sample_domain)
        labels = self.classes_[task.yt[task.labelled]]  # The fit may add a class.
        with computing_on(getattr(self, "device", "cpu"), len(task.Xt)):
            self.predictor_ = fit(task)
        if task.has_target:
            self.keep_labels(task.Xt[task.labelled], labels)
        return self

    def _add_unknown_class(self) -> int:
        """Returns its place among the classes."""
        self.classes_: np.ndarray = with_unknown(self.classes_)
        return int(np.searchsorted(self.classes_, unknown_label(self.classes_)))

    def _rejects(self) -> bool:
        return getattr(self, "unknown", "no") == "yes"

    def _make_task(self, X: Any, y: Any, sample_domain: Any) -> Task:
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
            warnings.warn(f"{method_name(self)} cannot use target labels; they are left out.", stacklevel=3)
            y = np.where(is_target, y[~is_target][0], y)

        self.classes_, codes = encode_labels(y, is_target, add_unknown=self._rejects())
        check_class_count("y", len(self.classes_))
        if len(np.unique(codes[codes >= 0])) < 2:
            raise InputError("The labels name only one class. Give examples of at least two classes.")
        Xs, ys = without_padding(take_rows(X, ~is_target), "source"), codes[~is_target]
        Xt, yt = Xs, ys
        if has_target := bool(is_target.any()):
            Xt, yt = without_padding(take_rows(X, is_target), "target"), codes[is_target]
        if self.label_use == "no" or (self.label_use == "optional" and not has_target):
            yt = np.full(len(Xt), -1)
        self.check_has_labels(bool((yt >= 0).any()))
        self._widths = Xs.shape[1], Xt.shape[1]
        if Xs.shape[1] != Xt.shape[1] and not self.mixed_widths:
            raise InputError(
                f"The source has {Xs.shape[1]} features and the target {Xt.shape[1]} (the rest are NaN), but "
                f"{method_name(self)} needs the same in both. Make both with one backbone, "
                "or label a few target items and use mmf, arct or hfa."
            )
        unknown = np.flatnonzero(self.classes_ == unknown_label(self.classes_))
        # A source's -1 is a class like any other, unless rejection was asked for.
        index = int(unknown[0]) if len(unknown) and (self._rejects() or UNKNOWN in self.classes_.tolist()) else None
        return Task(Xs, ys, domains[~is_target], Xt, yt, len(self.classes_), index, has_target)

    def _check_shared_params(self) -> None:
        check_choice("unknown", getattr(self, "unknown", "no"), UNKNOWN_MODES)
        if not isinstance(self.random_state, np.random.RandomState | None):
            check_number("random_state", self.random_state, 0, 2**32 - 1, whole=True)
        for switch in (field.name for field in fields(self) if field.type is bool):
            check_choice(switch, getattr(self, switch), (True, False))  # The text "no" would count as true.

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
                with computing_on(getattr(self, "device", "cpu"), len(rows)):
                    results.append(getattr(self.predictor_, output)(rows, source=name == "source"))
        if len(results) == 1:
            return results[0]
        return np.vstack(results)[np.argsort(np.argsort(~is_source, kind="stable"))]


class Representation(TransformerMixin, Method):
    """A method that maps both domains into one space before it classifies."""

    __metadata_request__transform = _ROUTED

    def transform(self, X: Any, sample_domain: Any = None, allow_source: bool = True) -> np.ndarray:
        """Rows in the learned space. Without `sample_domain` they are target rows."""
        return self._run("transform", X, sample_domain, allow_source)

    def fit_transform(self, X: Any, y: Any = None, sample_domain: Any = None) -> np.ndarray:
        return self.fit(X, y, sample_domain).transform(X, sample_domain)


def check_number(
    name: str, value: Any, low: float, high: float = np.inf, *, whole: bool = False, above: bool = False
) -> None:
    """`above` leaves out `low` itself."""
    right_type = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (right_type and low <= value <= high and value < np.inf and not (above and value == low)):
        bounds = f"{'above' if above else 'of at least'} {low}" + (f" and at most {high}" if high < np.inf else "")
        raise InputError(f"{name} is {value!r}; use a {'whole' if whole else 'finite'} number {bounds}.")


def _domains(sample_domain: Any, n_rows: int, *, default: int) -> np.ndarray:
    domains = np.asarray(default if sample_domain is None else sample_domain)
    if domains.shape not in ((), (n_rows,)) or domains.dtype.kind not in "iuf":
        raise InputError(f"sample_domain must hold an integer for each of the {n_rows} rows of X.")
    return np.broadcast_to(domains, n_rows)
