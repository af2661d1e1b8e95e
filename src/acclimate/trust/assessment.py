"""How good a result is and what to label next, from no scoring labels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acclimate.data.domain import UNKNOWN
from acclimate.numerics.rows import ranks_in_class, softmax
from acclimate.trust import estimate
from acclimate.trust.estimate import NO_ESTIMATE, Estimate
from acclimate.trust.suggest import most_useful
from acclimate.trust.survey import Survey, survey

_JUDGES_SHARE_OF_RISK = 0.3
_MOST_UNKNOWN_GROUPS, _ROWS_A_GROUP = 12, 12
_UNKNOWN_RISK = 0.4  # One label can turn a group of unknowns into a class.
_LEAST_SUGGESTED, _SUGGESTED_A_CLASS, _MOST_SUGGESTED = 100, 6, 600


@dataclass(frozen=True)
class Guesses:
    classes: np.ndarray  # as text
    logits: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.classes[self.logits.argmax(axis=1)]


# Fits the same method with other target labels, and classifies the target rows of the given numbers. None if it cannot.
Refit = Callable[[np.ndarray, np.ndarray], Guesses | None]


@dataclass(frozen=True)
class Assessment:
    estimate: Estimate  # over the target rows that are neither labelled nor rejected
    sharpness: float  # calibrates the logits
    to_label: np.ndarray  # every unlabelled row, the most useful first
    unknown_groups: list[np.ndarray]  # rejected rows that are alike, each group's most typical first
    survey: Survey


def assess(
    Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray, given: np.ndarray, guesses: Guesses, refit: Refit | None
) -> Assessment:
    predicted = guesses.labels
    view = survey(Xs, ys, Xt, predicted, given)
    sampled, labels = Guesses(guesses.classes, guesses.logits[view.target]), given[view.target]
    found, risks, judged = _judge(view, sampled, labels)
    if refit and judged.any() and (held := _held_out(view, given, refit)):
        found = estimate.with_labels(found, risks[judged], *held)
    sharpness = 1.0 if found is NO_ESTIMATE else estimate.sharpness_for(sampled.logits[judged], found.value)

    rejected = (sampled.labels == UNKNOWN) & (labels == "")
    unknown_groups = _alike(view.graph.rows, np.flatnonzero(rejected))
    groups = sampled.logits.argmax(axis=1)
    for number, rows in enumerate(unknown_groups):
        groups[rows], risks[rows] = -1 - number, np.maximum(risks[rows], _UNKNOWN_RISK)
    count = int(np.clip(_SUGGESTED_A_CLASS * len(guesses.classes), _LEAST_SUGGESTED, _MOST_SUGGESTED))
    first = view.target[most_useful(view.graph.rows, groups, risks, labels != "", count)]
    by_doubt = np.argsort(softmax(sharpness * guesses.logits).max(axis=1), kind="stable")
    rest = by_doubt[(given[by_doubt] == "") & ~np.isin(by_doubt, first)]
    return Assessment(found, sharpness, np.concatenate([first, rest]), [view.target[g] for g in unknown_groups], view)


def _judge(view: Survey, guesses: Guesses, labels: np.ndarray) -> tuple[Estimate, np.ndarray, np.ndarray]:
    """The estimate before any label is scored, each sampled row's chance of being wrong, and the rows it covers."""
    predicted = guesses.labels
    disagreement = view.disagreement(predicted, labels)
    judged = (labels == "") & ((predicted != UNKNOWN) | (UNKNOWN in view.ys))
    found = estimate.from_judges(disagreement[judged]) if len(view.source) else NO_ESTIMATE
    sharpness = estimate.sharpness_for(guesses.logits[judged], found.value) if judged.any() else 1.0
    doubt = 1 - softmax(sharpness * guesses.logits).max(axis=1)
    judges = np.minimum(estimate.ERRORS_PER_DISAGREEMENT * disagreement @ [1 / 3, 2 / 3], 1)
    return found, _JUDGES_SHARE_OF_RISK * judges + (1 - _JUDGES_SHARE_OF_RISK) * doubt, judged


def _held_out(view: Survey, given: np.ndarray, refit: Refit) -> tuple[np.ndarray, np.ndarray] | None:
    """Risks and outcomes of labelled rows, each half from a fit that had only the other half."""
    labelled = view.target[given[view.target] != ""]
    codes = np.unique(given[labelled], return_inverse=True)[1]
    folds = (ranks_in_class(codes, -np.arange(len(codes))) + codes) % 2
    risks, wrong = [], []
    for fold in np.unique(folds):
        hidden, kept = labelled[folds == fold], given.copy()
        kept[hidden] = ""
        if (guesses := refit(kept, view.target)) is None:
            continue
        _, risk, judged = _judge(view, guesses, kept[view.target])
        # A class that only the hidden labels name is no fair test, as the real fit has it.
        scored = np.isin(view.target, hidden) & judged & np.isin(given[view.target], [*guesses.classes, UNKNOWN])
        risks.append(risk[scored])
        wrong.append((guesses.labels != given[view.target])[scored])
    return (np.concatenate(risks), np.concatenate(wrong)) if sum(map(len, risks)) else None


def _alike(Z: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    if not len(rows):
        return []
    from sklearn.cluster import KMeans

    n_groups = int(np.clip(len(np.unique(Z[rows], axis=0)) // _ROWS_A_GROUP, 1, _MOST_UNKNOWN_GROUPS))
    distances = KMeans(n_groups, n_init=2, random_state=0).fit_transform(Z[rows])
    order = np.argsort(distances.min(axis=1), kind="stable")
    groups = (rows[order[distances.argmin(axis=1)[order] == group]] for group in range(n_groups))
    return sorted(filter(len, groups), key=len, reverse=True)
