"""One fit, as the page shows it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from acclimate.api.reopening import Outcome
from acclimate.data.domain import UNKNOWN, as_labels
from acclimate.reviewing.items import Items
from acclimate.reviewing.sheet import Answer, n_differences
from acclimate.trust.suggest import unknown_groups
from acclimate.trust.survey import survey

_CHOICES = 5


class Fit:
    """`answers` are those that it was fitted with. Arrays have an entry for each row of the target."""

    def __init__(self, outcome: Outcome, answers: Mapping[str, Answer], items: Items, before: "Fit | None") -> None:
        self.outcome, self.summary, self.answers = outcome, outcome.summary, answers
        table = outcome.predictions
        self.labels = np.array(as_labels(table["label"]), dtype=object)
        self.confidence, self.review, self.novel = (
            table[name].to_numpy() for name in ("confidence", "review", "novel")
        )
        self.least_sure = np.argsort(self.confidence, kind="stable")
        self.to_label: list[int] = outcome.to_label.tolist()
        self.given = table["given"].to_numpy()
        self.unknown_groups = _groups(items.X, (self.labels == UNKNOWN) & ~self.given)
        self._places = pd.Series(self.least_sure).groupby(self.labels[self.least_sure]).indices
        self.likely_classes(0)  # A large model's first call builds its index, which no screen should wait for.
        self.number: int = 0
        self.changed: np.ndarray = np.zeros(len(table), dtype=bool)  # by the last answers
        if before and not n_differences(answers, before.answers):  # It has only been measured.
            self.number, self.changed = before.number, before.changed
        elif before:
            self.number, self.changed = before.number + 1, (self.labels != before.labels) & ~self.given

    def likely_classes(self, row: int) -> list[tuple[str, float]]:
        """With their chances, the likeliest first."""
        model, X = self.outcome.model, self.outcome.Xt[[row]]
        logits = model.predictor.logits(X)
        chances = model.beliefs(X, logits).confidences[0]
        order = np.argsort(-logits[0], kind="stable")[:_CHOICES]
        return [(str(model.class_names[place]), float(chances[place])) for place in order]

    def surest(self, name: str) -> np.ndarray:
        """The rows of a class, the surest first."""
        return self.least_sure[self._places.get(name, np.arange(0))][::-1]


def _groups(X: np.ndarray, rejected: np.ndarray) -> list[np.ndarray]:
    """Rejected rows that are alike, each group's most typical first."""
    if not rejected.any():
        return []
    return unknown_groups(survey(X[:0], np.array([], dtype=str), X, np.flatnonzero(rejected)), rejected)
