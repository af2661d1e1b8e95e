"""Score labelled items fairly: each by a fit that has not seen its label."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acclimate.data.domain import UNKNOWN
from acclimate.model.calibration import leads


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
class HeldOut:
    """The labelled items that a fit without their labels did not reject."""

    rows: np.ndarray
    predicted: np.ndarray
    right: np.ndarray
    ranks: np.ndarray  # of each one's lead among the unlabelled items' in the same fit, from 0 to 1
    rest_ranks: np.ndarray  # of those items' own leads, which are evenly spread unless there are ties
    n_refits: int = 0
    instability: float = 0.0  # the share of the unlabelled items to which a refit gives another label


def unseen(guesses: Guesses, rows: np.ndarray, truth: np.ndarray, rest: np.ndarray) -> HeldOut:
    """For labelled `rows` that the fit itself never saw. `rest` is a sample of the unlabelled, accepted rows."""
    return _scored([(rows, guesses.of(rows), guesses.of(rest))], truth)


def cross_fitted(
    guesses: Guesses, folds: list[tuple[np.ndarray, np.ndarray]], truth: np.ndarray, rest: np.ndarray, refit: Refit
) -> HeldOut | None:
    """Each fold is the rows whose labels to hide, and those of them to score."""
    fits = []
    for hidden, scored in folds:
        if len(scored) and (again := refit(hidden, np.concatenate([scored, rest]))):
            fits.append((scored, again.of(slice(len(scored))), again.of(slice(len(scored), None))))
    if not fits:
        return None
    changed = np.mean([others.labels != guesses.labels[rest] for *_, others in fits])
    return _scored(fits, truth, len(fits), float(changed))


def _scored(
    fits: list[tuple[np.ndarray, Guesses, Guesses]], truth: np.ndarray, n_refits: int = 0, instability: float = 0.0
) -> HeldOut:
    rows, predicted = (np.concatenate(part) for part in zip(*((at, own.labels) for at, own, _ in fits), strict=True))
    ranks = np.concatenate([_ranks(own, others) for _, own, others in fits])
    rest_ranks = np.concatenate([_ranks(others, others) for *_, others in fits])
    kept = predicted != UNKNOWN
    return HeldOut(
        rows[kept], predicted[kept], (predicted == truth[rows])[kept], ranks[kept], rest_ranks, n_refits, instability
    )


def _ranks(own: Guesses, among: Guesses) -> np.ndarray:
    ordered, own_leads = np.sort(leads(among.logits)), leads(own.logits)
    return (ordered.searchsorted(own_leads, "left") + ordered.searchsorted(own_leads, "right")) / (2 * len(ordered))
