"""A finished fit, with the rows that it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acclimate.evaluation.assessment import Refit
from acclimate.workflow.features import Features
from acclimate.workflow.model import Model


@dataclass(frozen=True)
class Fit:
    model: Model
    sources: list[Features]  # none, when a saved network was adapted
    target: Features  # from the backbone as it was before any fine-tuning, like the sources
    Xt: np.ndarray  # the target's rows as the model takes them
    given: list[str]  # the user's label for each target item, or ""
    classify_unadapted: Callable[[], np.ndarray] | None
    refit: Refit | None
    notes: list[str]
    feature_seconds: float

    @cached_property
    def Xs(self) -> np.ndarray:
        parts = [rows.X for rows in self.sources] or [self.target.X[:0]]
        return parts[0] if len(parts) == 1 else np.vstack(parts)

    @cached_property
    def ys(self) -> np.ndarray:
        return np.concatenate([rows.of_kept(rows.domain.labels) for rows in self.sources] or [np.array([], dtype=str)])

    @cached_property
    def unadapted(self) -> np.ndarray | None:
        """The target rows' labels with no adaptation."""
        return self.classify_unadapted() if self.classify_unadapted else None

    def locate(self, row: int) -> tuple[Features, int]:
        """The domain and the item of a row that is numbered through the sources and then the target."""
        for rows in self.sources:
            if row < len(rows.X):
                return rows, int(rows.kept[row])
            row -= len(rows.X)
        return self.target, int(self.target.kept[row])
