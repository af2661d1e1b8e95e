"""What the few-shot methods share: unit rows, and a bounded choice of rows from each domain."""

import warnings
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
from sklearn.utils import check_random_state

from acclimate.methods.base import Method
from acclimate.methods.budget import check_budget
from acclimate.methods.parameters import (
    Count,
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled, scale_domains
from acclimate.methods.task import Task
from acclimate.numerics.rows import content_order, ranks_in_class


@dataclass(frozen=True)
class Pairs:
    """The rows whose cross-domain pairs are fitted. Source rows are sorted by class."""

    A: np.ndarray
    ya: np.ndarray
    B: np.ndarray
    yb: np.ndarray

    @property
    def same(self) -> np.ndarray:
        return self.ya[:, None] == self.yb


@with_parameters
class FewShotMethod(Method):
    """Learns from pairs of a source row and a labelled target row.

    Parameters
    ----------
    n_per_class
        The most source rows a class, drawn at random. Fewer are taken if there are very many classes.
    preprocess
        "auto" is "root", which takes square roots of non-negative features and scales rows to unit length. The papers
        use "unit". Also "sqrt", "zscore" or None.
    random_state
        Seeds the draw.

    Attributes
    ----------
    selected_
        The positions, among the source rows, of those that were drawn.
    """

    _: KW_ONLY
    n_per_class: Count = 20
    preprocess: str | None = "auto"

    _most_rows: ClassVar[int] = 2000  # from each domain

    def _scale(self, task: Task) -> Scaled:
        return scale_domains(task, "root" if self.preprocess == "auto" else self.preprocess, unit=True)

    def _pairs(self, task: Task, scaled: Scaled, eligible: np.ndarray | None = None) -> Pairs:
        task.warn_of_unlabelled_classes()
        random = check_random_state(self.random_state)
        pool = np.arange(len(task.ys)) if eligible is None else np.flatnonzero(eligible)
        self.selected_ = self._draw(scaled.Xs, task.ys, pool, self.n_per_class, random)
        labelled = self._draw(scaled.Xt, task.yt, task.labelled, self._most_rows, random)
        if len(labelled) < len(task.labelled) and task.has_target:
            message = f"{self.name} fitted on {len(labelled)} of the {len(task.labelled)} labelled target rows."
            warnings.warn(f"{message} The method auto uses them all.", stacklevel=2)
        A, ya = scaled.Xs[self.selected_].astype(np.float64), task.ys[self.selected_]
        B, yb = scaled.Xt[labelled].astype(np.float64), task.yt[labelled]

        # A class that the source lacks still needs source rows for target rows to be similar to.
        new = ~np.isin(yb, ya)
        if A.shape[1] == B.shape[1]:
            stand_ins = B[new]
        else:  # One far-off point for each such class, like nothing else under the kernel.
            stand_ins = np.outer(yb[new] + 1, np.full(A.shape[1], 100 * (1 + np.abs(A).max())))
        A, ya = np.vstack([A, stand_ins]), np.concatenate([ya, yb[new]])
        n = len(A) + len(B)
        check_budget(f"{self.name} on {n:,} rows", n_bytes=80.0 * n * n, operations=300.0 * n**3, alternative="auto")
        order = np.argsort(ya, kind="stable")
        return Pairs(A[order], ya[order], B, yb)

    def _draw(
        self, X: np.ndarray, y: np.ndarray, pool: np.ndarray, per_class: int, random: np.random.RandomState
    ) -> np.ndarray:
        pool = pool[content_order(X[pool])]
        ranks = ranks_in_class(y[pool], random.random_sample(len(pool)))
        within_bound = int(np.searchsorted(np.cumsum(np.bincount(ranks)), self._most_rows, side="right"))
        return pool[ranks < max(1, min(per_class, within_bound))]
