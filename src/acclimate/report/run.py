"""A finished run: all that the summary and the page are made from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.domain import UNKNOWN
from acclimate.data.given import picture_hash
from acclimate.data.read import true_labels
from acclimate.features.extraction import Features
from acclimate.methods.task import Task
from acclimate.model.file import StoredModel
from acclimate.trust.assessment import Assessment
from acclimate.trust.audit import Audit


@dataclass(frozen=True, eq=False)
class Run:
    sources: list[Features]  # none, when a saved network was adapted
    target: Features  # from the backbone as it was before any fine-tuning, like the sources
    given: list[str]  # the user's label for each target item, or ""
    audit: Audit  # numbered among the target's rows
    task: Task
    model: StoredModel
    Xt: np.ndarray  # the target's rows as the model takes them
    unadapted: np.ndarray | None  # their labels with no adaptation
    assessment: Assessment
    predictions: pd.DataFrame
    embed: Callable[[Any, str], np.ndarray]  # `Model.embed`

    @cached_property
    def ys(self) -> np.ndarray:
        """As text, like the labels below."""
        return self.task.class_names[self.task.ys]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.target.of_kept([str(label) for label in self.predictions["label"]])

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.predictions["confidence"].to_numpy()[self.target.kept]

    @cached_property
    def truth(self) -> np.ndarray:
        """The target's own labels, which only score. An item whose label the user gave has "", like one with none."""
        names = set(self.model.class_names.tolist()) - {UNKNOWN}
        given = self.predictions["given"].to_numpy()[self.target.kept] | (self.target.of_kept(self.given) != "")
        return np.where(given, "", self.target.of_kept(true_labels(self.target.domain, names)))

    @cached_property
    def hashes(self) -> np.ndarray:
        """Of each target item's picture, for the tables of labels that a person fills in."""
        return np.array([picture_hash(self.target.domain, item) for item in range(len(self.target.domain.ids))])

    def locate(self, row: int) -> tuple[Features, int]:
        """The domain and the item of a row that is numbered through the sources and then the target."""
        for rows in self.sources:
            if row < len(rows.X):
                return rows, int(rows.kept[row])
            row -= len(rows.X)
        return self.target, int(self.target.kept[row])
