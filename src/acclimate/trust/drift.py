"""Whether a batch is still like the target that the model was fitted on.

Each item has an offset from the nearest of the target's group means. Among items like the target's, those offsets
point every which way, whatever the mix of classes. A new camera, light or place moves all the items alike, and so
their offsets agree. A change that scatters the items shows in how many are novel.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from acclimate.data.domain import UNKNOWN
from acclimate.model.calibration import Calibration, Novelty
from acclimate.model.file import StoredModel
from acclimate.numerics.rows import row_keys, unit_rows
from acclimate.trust.novelty import LEAST_ROWS, MOST_ROWS, ROWS_A_GROUP, fit_novelty

LEAST_ITEMS, _MOST_ITEMS = 20, 400  # A larger batch is judged by a random sample.
_MARGIN = 2  # standard errors
_PRIOR_ROWS = 3  # added to each class, so that one which the target lacked has a bounded allowance
_MIX_LEVEL, _LEAST_MOVED = 0.01, 0.1  # A new mix must be significant, and move this share of the items.


@dataclass(frozen=True)
class Limits:
    """benchmarks/drift.py chooses these."""

    least_shift: float = 0.005
    scarcity_weight: float = 3.0
    crowding_weight: float = 0.1
    novel_share: float = 0.25


LIMITS = Limits()


@dataclass(frozen=True)
class Signs:
    """What a batch shows. Each measure comes with its standard error."""

    shift: float  # the mean cosine between two items' offsets
    shift_error: float
    scarcity: float  # large if the batch is mostly of classes that the target had few of, whose means are rough
    crowding: float  # the chance that two items share their nearest mean, and so its error
    novel_share: float
    novel_error: float

    def shift_limit(self, limits: Limits = LIMITS) -> float:
        allowance = limits.scarcity_weight * self.scarcity + limits.crowding_weight * self.crowding
        return limits.least_shift + allowance + _MARGIN * self.shift_error

    def novel_limit(self, limits: Limits = LIMITS) -> float:
        return limits.novel_share + _MARGIN * self.novel_error

    def show_drift(self, limits: Limits = LIMITS) -> bool:
        return self.shift > self.shift_limit(limits) or self.novel_share > self.novel_limit(limits)


def target_record(Xt: np.ndarray, logits: np.ndarray, class_names: np.ndarray) -> dict[str, Any]:
    """The fields of a `Calibration` that later batches are compared with."""
    labels = logits.argmax(axis=1)
    # The test for novel items leaves out the rejected ones, and makes up a very small target with the source's rows.
    differs = (class_names[labels] == UNKNOWN).any() or len(Xt) < LEAST_ROWS
    return {
        "class_counts": np.bincount(labels, minlength=len(class_names)),
        "whole_target": fit_novelty(Xt, np.arange(len(Xt))) if differs else None,
    }


class Watch:
    """Is shown a batch a part at a time, and keeps a random sample of it."""

    def __init__(self, model: StoredModel) -> None:
        self._model, record = model, model.calibration or Calibration()
        self.reference, self.fitted_counts = record.whole_target or record.novelty, record.class_counts
        self.counts = np.zeros(len(model.classes), np.int64)
        self._rng, self._draws = np.random.default_rng(0), np.empty(0)
        self._rows, self._labels = np.empty((0, model.n_features), np.float32), np.empty(0, np.int64)

    def add(self, X: np.ndarray, labels: np.ndarray) -> None:
        self.counts += np.bincount(labels, minlength=len(self.counts))
        draws = self._rng.random(len(X))
        if self.fitted_counts is None:  # Before format 4, nothing was kept of the rejected items.
            draws[self._model.class_names[labels] == UNKNOWN] = np.inf
        new = _lowest(draws)
        kept = _lowest(draws := np.concatenate([self._draws, draws[new]]))
        self._rows = np.vstack([self._rows, X[new]])[kept]
        self._labels, self._draws = np.concatenate([self._labels, labels[new]])[kept], draws[kept]

    def signs(self) -> Signs | None:
        """None if there are too few items, or nothing to compare them with."""
        if self.reference is None or len(self._rows) < LEAST_ITEMS:
            return None
        distinct = self._distinct()
        shares = np.bincount(self._labels[distinct], minlength=len(self.counts)) / len(distinct)
        offsets, groups = self.reference.offsets(self._rows[distinct])
        return Signs(
            *_mean_cosine(offsets),
            scarcity=float(np.sum(shares**2 / (self._rows_behind(self.reference) + _PRIOR_ROWS))),
            crowding=float(np.sum((np.bincount(groups) / len(groups)) ** 2)),
            novel_share=float(np.mean(self.reference.strangeness(self._rows) > 1)),
            novel_error=0.5 / len(self._rows) ** 0.5,
        )

    def mix_changed(self) -> bool:
        if (fitted := self.fitted_counts) is None:
            return False
        moved = np.abs(self.counts / self.counts.sum() - fitted / fitted.sum()).sum() / 2
        independent = self.counts * len(self._distinct()) / len(self._rows)
        table = np.array([independent, fitted])[:, self.counts + fitted > 0]
        return bool(moved >= _LEAST_MOVED and scipy.stats.chi2_contingency(table).pvalue < _MIX_LEVEL)

    def _distinct(self) -> np.ndarray:
        """A copy of an item is no further evidence."""
        return np.unique(row_keys(self._rows), return_index=True)[1]

    def _rows_behind(self, reference: Novelty) -> np.ndarray:
        """For each class, about how many of the target's rows went into the group means."""
        if (counts := self.fitted_counts) is not None:
            return counts * min(1, MOST_ROWS / counts.sum())
        labels = self._model.predictor.logits(reference.group_means).argmax(axis=1)
        return ROWS_A_GROUP * np.bincount(labels, minlength=len(self.counts))


def _lowest(draws: np.ndarray) -> np.ndarray:
    return np.argsort(draws)[: min(_MOST_ITEMS, np.isfinite(draws).sum())]


def _mean_cosine(rows: np.ndarray) -> tuple[float, float]:
    """Over all pairs of different rows; and its standard error, from the two terms of Hoeffding's decomposition."""
    if (count := len(rows)) < 3:
        return 0.0, 1.0
    units = unit_rows(rows)
    cosines = (units @ units.T)[~np.eye(count, dtype=bool)].reshape(count, -1)
    return float(cosines.mean()), float(2 * cosines.mean(axis=1).std() / count**0.5 + 2**0.5 * cosines.std() / count)
