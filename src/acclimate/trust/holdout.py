"""Score labelled items fairly: each by a fit that has not seen its label."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from acclimate.data.domain import UNKNOWN
from acclimate.model.calibration import leads
from acclimate.trust.survey import Survey


@dataclass(frozen=True)
class Guesses:
    classes: np.ndarray  # as text
    logits: np.ndarray

    @cached_property
    def labels(self) -> np.ndarray:
        return self.classes[self.logits.argmax(axis=1)]

    def of(self, rows: np.ndarray | slice) -> "Guesses":
        return Guesses(self.classes, self.logits[rows])


# Fits the method again without the labels of the first rows, and classifies the second. None if it cannot.
Refit = Callable[[np.ndarray, np.ndarray], Guesses | None]


@dataclass(frozen=True)
class Clues:
    """What may foretell an error on each of some items."""

    labels: np.ndarray  # as predicted
    ranks: np.ndarray  # of its lead among the unlabelled items' in the same fit, from 0 to 1
    directions: np.ndarray  # its unit row in the survey


@dataclass(frozen=True)
class HeldOut:
    """The labelled items that a fit without their labels did not reject."""

    rows: np.ndarray
    right: np.ndarray
    sample: Clues
    rest: Clues
    n_refits: int = 0
    instability: float = 0.0  # the share of the unlabelled items to which a refit gives another label


@dataclass(frozen=True)
class Examiner:
    """Scores labelled rows of the target, all of which are in the survey."""

    guesses: Guesses  # of the final fit
    truth: np.ndarray
    view: Survey
    rest: np.ndarray  # the surveyed rows that are neither labelled nor rejected

    def unseen(self, rows: np.ndarray) -> HeldOut:
        """For rows whose labels the fit never saw."""
        own = self.guesses.of(rows)
        return self._scored(rows, own.labels, _ranks(own, self.guesses.of(self.rest)))

    def cross_fitted(self, folds: list[tuple[np.ndarray, np.ndarray]], refit: Refit) -> HeldOut | None:
        """Each fold is the rows whose labels to hide, and those of them to score."""
        parts, changed = [], []
        for hidden, scored in folds:
            if len(scored) and (again := refit(hidden, np.concatenate([scored, self.rest]))):
                own, others = again.of(slice(len(scored))), again.of(slice(len(scored), None))
                parts.append((scored, own.labels, _ranks(own, others)))
                changed.append(np.mean(others.labels != self.guesses.labels[self.rest]))
        if not parts:
            return None
        held = self._scored(*map(np.concatenate, zip(*parts, strict=True)))
        return replace(held, n_refits=len(parts), instability=float(np.mean(changed)))

    def _scored(self, rows: np.ndarray, predicted: np.ndarray, ranks: np.ndarray) -> HeldOut:
        kept, others = predicted != UNKNOWN, self.guesses.of(self.rest)
        sample = Clues(predicted[kept], ranks[kept], self.view.directions_of(rows[kept]))
        rest = Clues(others.labels, _ranks(others, others), self.view.directions_of(self.rest))
        return HeldOut(rows[kept], (predicted == self.truth[rows])[kept], sample, rest)


def _ranks(own: Guesses, among: Guesses) -> np.ndarray:
    ordered, own_leads = np.sort(leads(among.logits)), leads(own.logits)
    return (ordered.searchsorted(own_leads, "left") + ordered.searchsorted(own_leads, "right")) / (2 * len(ordered))
