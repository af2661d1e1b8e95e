"""Draw one task's rows, as a setting describes."""

from dataclasses import dataclass

import numpy as np

from acclimate.bench.datasets import Rows
from acclimate.bench.suite import Setting
from acclimate.data.domain import UNKNOWN
from acclimate.errors import InputError, check_choice, some
from acclimate.methods.fuzzy import FDA
from acclimate.methods.task import stack
from acclimate.numerics.rows import ranks_in_class


@dataclass(frozen=True)
class Split:
    Xs: np.ndarray
    ys: np.ndarray
    drawn: np.ndarray  # the source rows that the protocol allows, for methods that do not draw their own
    Xt: np.ndarray
    given: np.ndarray  # the labels that a fit may use, with "" elsewhere
    truth: np.ndarray


def draw_split(source: Rows, target: Rows, setting: Setting, per_class: int | None, seed: int) -> Split:
    check_choice("labelling", setting.labelling, ("random", "oracle"))
    rng = np.random.default_rng(seed)
    Xs, ys = _of_classes(source, setting.classes, setting.source_unknown)
    Xt, truth = _of_classes(target, setting.classes, setting.target_unknown)
    drawn = _ranks(ys, rng.random(len(ys))) < (per_class or len(ys))
    ys = np.where(np.isin(ys, setting.source_unknown), UNKNOWN, ys)

    merit = rng.random(len(truth))
    if setting.labelling == "oracle":
        first = FDA(max_iter=0).fit(*stack(Xs[drawn], ys[drawn], Xt))
        merit += first.classes_[first.memberships_.argmax(axis=1)] != truth
    labelled = (_ranks(truth, merit) < setting.labels_per_class) & np.isin(truth, ys)
    return Split(Xs, ys, drawn, Xt, np.where(labelled, truth, ""), truth)


def _ranks(labels: np.ndarray, merit: np.ndarray) -> np.ndarray:
    return ranks_in_class(np.unique(labels, return_inverse=True)[1], merit)


def _of_classes(rows: Rows, classes: list[str], others: list[str]) -> tuple[np.ndarray, np.ndarray]:
    if not classes:
        return rows.X, rows.y
    if missing := sorted({*classes, *others} - set(rows.y)):
        raise InputError(f"The data lacks the classes {some(missing)}, which the suite needs. Check --data.")
    kept = np.isin(rows.y, classes + others)
    return rows.X[kept], rows.y[kept]
