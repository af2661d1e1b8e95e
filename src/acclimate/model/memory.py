"""What a model keeps so that it can be updated without its data. Predicting never reads it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from acclimate.model.heads import LinearHead
from acclimate.model.parts import Part
from acclimate.model.predictor import Predictor
from acclimate.model.steps import UnitLength
from acclimate.numerics.rows import nonzero, row_keys

_FURTHEST_BEHIND = 1e4  # in place of a logit of -inf


@dataclass(frozen=True, eq=False)
class Belief(Part, kind="belief"):
    """A classifier that has not been adapted: the class names, or somebody's head."""

    predictor: Predictor
    classes: list[str]
    columns: np.ndarray  # of the predictor's scores, one for each class
    taught: np.ndarray | None = None  # the hashes of the rows whose labels it learnt from the user

    @classmethod
    def of(cls, predictor: Predictor, classes: list[str]) -> Self:
        return cls(predictor, classes, np.arange(len(classes)))

    @property
    def linear(self) -> LinearHead | None:
        """Its head, if that takes the rows as they are, or at unit length."""
        head = self.predictor.head
        if isinstance(head, LinearHead) and all(isinstance(step, UnitLength) for step in self.predictor.target_steps):
            return LinearHead(head.weights[:, self.columns], head.bias[self.columns], head.sharpness)
        return None

    @property
    def is_storable(self) -> bool:
        return self.predictor.head.kind is not None

    def logits(self, X: np.ndarray) -> np.ndarray:
        logits = self.predictor.logits(X)[:, self.columns]
        finite = np.isfinite(logits)
        return np.where(finite, logits, logits.min(where=finite, initial=_FURTHEST_BEHIND))

    def labels(self, X: np.ndarray) -> np.ndarray:
        return np.array(self.classes)[self.logits(X).argmax(axis=1)]

    def was_taught(self, X: np.ndarray) -> np.ndarray:
        return np.zeros(len(X), dtype=bool) if self.taught is None else np.isin(row_keys(X), self.taught)


@dataclass(frozen=True, eq=False)
class KeptRows(Part, kind="kept-rows"):
    """Rows at half precision, each with a class and a group."""

    values: np.ndarray  # float16, in units of `scale` about `centre`
    centre: np.ndarray
    scale: np.ndarray
    least: np.ndarray  # of each column, so that rounding makes no feature negative
    classes: list[str]
    codes: np.ndarray  # each row's place in `classes`
    groups: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        classes, codes = np.unique(labels, return_inverse=True)
        some = X if len(X) else np.zeros((1, X.shape[1]), X.dtype)
        centre = np.median(some, axis=0)
        scale = nonzero(np.abs(some - centre).max(axis=0)) / 2**15  # Small values then keep their digits too.
        values = ((X - centre) / scale).astype(np.float16)
        return cls(values, centre, scale, some.min(axis=0), classes.tolist(), codes, groups.astype(np.int64))

    @property
    def X(self) -> np.ndarray:
        return np.maximum(self.values * self.scale + self.centre, self.least)

    @property
    def labels(self) -> np.ndarray:
        return np.array(self.classes, dtype=str)[self.codes]


@dataclass(frozen=True, eq=False)
class Memory(Part, kind="memory"):
    """Its size has a bound, however many updates it has been through."""

    source: KeptRows  # grouped by source
    target: KeptRows  # of this and earlier targets, the newest first, and grouped by setting
    target_keys: np.ndarray  # the hashes of those rows before rounding
    given: np.ndarray  # whether each one's class is the user's label, and not a guess
    named: list[str]  # the classes that `--classes` gave
    descriptions: list[str]  # one for each of those, or ""
    classifier: Belief | None = None  # that the first fit started from
    altered_before: KeptRows | None = None  # some source pictures, grouped by the alteration that they got
    altered_after: KeptRows | None = None
