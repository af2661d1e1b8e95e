"""The per-domain scaling that the published methods expect."""

from dataclasses import dataclass

import numpy as np

from acclimate.errors import check_choice
from acclimate.methods.task import Task
from acclimate.model.parts import Step, run_steps
from acclimate.model.steps import SquareRoot, Standardise, UnitLength, UnitSum
from acclimate.numerics.rows import column_deviations, column_means, nonzero
from acclimate.numerics.threads import for_both

PROTOCOLS = ("auto", "sqrt", "zscore", "centre", "unit", "root", None)
# Fewer target rows than this say too little about the target's mean and spread, so the source's are used.
ROWS_FOR_STATISTICS = 10


@dataclass(frozen=True)
class Scaled:
    Xs: np.ndarray
    Xt: np.ndarray
    source_steps: list[Step]
    target_steps: list[Step]

    def then(self, source: list[Step], target: list[Step] | None = None) -> "Scaled":
        """Apply further steps; the same to both domains unless the target's are given."""
        target = source if target is None else target
        Xs, Xt = run_steps(source, self.Xs), run_steps(target, self.Xt)
        return Scaled(Xs, Xt, self.source_steps + source, self.target_steps + target)


def scale_domains(task: Task, protocol: str | None, *, unit: bool) -> Scaled:
    """
    - "auto": divide each row by its sum (by its length, if features can be negative), then z-score each domain.
    - "sqrt": the same, with a square root before the z-scores.
    - "zscore": only the z-scores. "unit": only unit-length rows. None: nothing.
    - "centre": unit-length rows, less each domain's mean.
    - "root": square roots if no feature is negative, then unit-length rows.

    With `unit`, z-scored rows are then scaled to unit length.
    """
    check_choice("preprocess", protocol, PROTOCOLS)
    raw = Scaled(task.Xs, task.Xt, [], [])
    if protocol in (None, "unit", "root"):
        return raw.then(unit_steps(task, root=protocol == "root") if protocol else [])
    rows: list[Step] = []
    if protocol != "zscore":
        rows.append(UnitSum() if protocol != "centre" and _non_negative(task) else UnitLength())
    if protocol == "sqrt":
        rows.append(SquareRoot())
    last: list[Step] = [UnitLength()] if unit else []

    def scaled(X: np.ndarray, z_scores: Step | None = None) -> tuple[np.ndarray, Step]:
        X = run_steps(rows, X)
        z_scores = z_scores or (Standardise(column_means(X), 1.0) if protocol == "centre" else _z_scores(X))
        return run_steps([z_scores, *last], X), z_scores

    if len(task.Xt) >= ROWS_FOR_STATISTICS or task.Xs.shape[1] != task.Xt.shape[1]:
        (Xs, source), (Xt, target) = for_both(scaled, (task.Xs,), (task.Xt,))
    else:
        Xs, source = scaled(task.Xs)
        Xt, target = scaled(task.Xt, source)
    return Scaled(Xs, Xt, [*rows, source, *last], [*rows, target, *last])


def unit_steps(task: Task, *, root: bool) -> list[Step]:
    """Square roots keep a histogram's few large bins from deciding every distance."""
    return [SquareRoot(), UnitLength()] if root and _non_negative(task) else [UnitLength()]


def _non_negative(task: Task) -> bool:
    return bool(min(task.Xs.min(), task.Xt.min()) >= 0)


def _z_scores(X: np.ndarray) -> Standardise:
    mean = column_means(X)
    return Standardise(mean, nonzero(column_deviations(X, mean)))
