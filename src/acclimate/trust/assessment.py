"""How good a result is, how far its model can be believed, and what to label next, from no scoring labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from acclimate.data.domain import UNKNOWN
from acclimate.data.images import ImageItem
from acclimate.model.calibration import NEVER, Calibration, Novelty, leads, tempered
from acclimate.trust import estimate, problems
from acclimate.trust.audit import Audit
from acclimate.trust.confidence import calibrate
from acclimate.trust.copies import copies
from acclimate.trust.estimate import NO_ESTIMATE, Estimate
from acclimate.trust.holdout import Examiner, Guesses, HeldOut, Refit
from acclimate.trust.judges import Testimony, call_judges, scores_by_name
from acclimate.trust.promise import Promise, promise
from acclimate.trust.suggest import label_order, unknown_groups
from acclimate.trust.survey import Survey, survey

_AUDIT_FOLDS, _LABEL_FOLDS, _COSTLY_FOLDS = 5, 3, 2


@dataclass(frozen=True, eq=False)
class Case:
    """A fit, and all that is known about it. Labels are text, with "" for none, and rows are the backbone's own."""

    Xs: np.ndarray
    ys: np.ndarray
    Xt: np.ndarray
    guesses: Guesses
    labels: np.ndarray  # of the user's choice
    audit: Audit = field(default_factory=Audit)  # of rows that have no such label
    taught: bool = False  # whether the fit learnt from the user's labels
    audit_taught: bool = False
    refit: Refit | None = None
    costly: bool = False  # to refit
    unadapted: np.ndarray | None = None
    name_vectors: Mapping[str, np.ndarray] = field(default_factory=dict)
    images: Sequence[ImageItem | None] = ()  # of the source rows, then of the target rows
    novelty: Novelty | None = None
    novel: np.ndarray | bool = False
    target_accuracy: float | None = None
    without_judges: Estimate = NO_ESTIMATE  # for a start with no source rows, which the judges need


@dataclass(frozen=True, eq=False)
class Assessment:
    estimate: Estimate
    testimony: Testimony | None
    held_out: HeldOut | None  # the audit, or else the user's labels
    harmed: bool  # probably worse than with no adaptation
    promise: Promise | None
    sharpness: float
    calibration: Calibration
    shift: float | None
    copies: list[np.ndarray]  # groups of rows, numbered through the source and then the target
    to_label: np.ndarray  # every unlabelled row, the most useful first
    unknown_groups: list[np.ndarray]  # rejected rows that are alike, each group's most typical first
    survey: Survey


def assess(case: Case) -> Assessment:
    predicted, truth = case.guesses.labels, case.audit.joined_with(case.labels)
    view = survey(case.Xs, case.ys, case.Xt, np.flatnonzero(truth != ""))
    is_open = (truth == "") & (predicted != UNKNOWN)
    rest = view.target[is_open[view.target]]
    groups = copies(case.Xs, case.Xt, case.images or [None] * (len(case.Xs) + len(case.Xt)))

    testimony, harmed = _ask_judges(case, view, is_open[view.target])
    found = estimate.from_floor(estimate.floor(testimony)) if testimony else case.without_judges
    held = _hold_out(case, Examiner(case.guesses, truth, view, rest), groups) if len(rest) else None
    if held:
        if np.isin(held.rows, case.audit.rows).all():
            found = estimate.from_audit(held, int(is_open.sum()), int(is_open[case.audit.skipped].sum()))
        else:
            found = estimate.from_labels(held, predicted[is_open], found)
        if case.unadapted is not None:
            harmed |= problems.labels_see_harm(held, (case.unadapted == truth)[held.rows])

    sharpness, trust = calibrate(case.guesses.logits[rest if len(rest) else view.target], found.centre)
    promised = _promise(case, truth)
    calibration = Calibration(trust, novelty=case.novelty)
    if promised:
        least_lead = NEVER if promised.least_lead is None else promised.least_lead
        calibration = replace(calibration, least_lead=least_lead, target_accuracy=float(promised.accuracy))
    doubt = 1 - tempered(case.guesses.logits, sharpness, trust).max(axis=1)
    to_label = label_order(view, predicted, np.where(predicted == UNKNOWN, np.maximum(doubt, 0.5), doubt), truth != "")
    rejected = unknown_groups(view, (predicted == UNKNOWN) & (truth == ""))
    shift = view.shift(predicted[view.target])
    return Assessment(
        found, testimony, held, harmed, promised, sharpness, calibration, shift, groups, to_label, rejected, view
    )


def _ask_judges(case: Case, view: Survey, judged: np.ndarray) -> tuple[Testimony | None, bool]:
    """What they say of the result, and whether they clearly prefer the unadapted labels."""
    if len(view.classes) < 2 or not judged.any():
        return None, False
    judges = call_judges(view, judged, scores_by_name(view, case.Xs, case.Xt, case.name_vectors))
    rows = view.target[judged]
    testimony = judges.on(labels := case.guesses.labels[rows])
    if case.unadapted is None or len(case.audit.rows) or (case.labels != "").any():  # Labels overrule judges.
        return testimony, False
    return testimony, problems.judges_see_harm(judges, view.Zt[judged], labels, case.unadapted[rows])


def _hold_out(case: Case, examiner: Examiner, groups: list[np.ndarray]) -> HeldOut | None:
    if len(case.audit.rows):
        rows, taught, n_folds = case.audit.rows, case.audit_taught, _AUDIT_FOLDS
        firsts, turns = rows, np.arange(len(rows))  # Copies in a random sample are as common as in the rest.
    else:
        rows, taught, n_folds = np.flatnonzero(case.labels != ""), case.taught, _LABEL_FOLDS
        firsts, turns = _one_of_each_copy(rows, case.labels, [group - len(case.Xs) for group in groups])
    firsts = firsts[np.isin(firsts, examiner.view.target)]
    if not taught:
        held = examiner.unseen(firsts) if len(firsts) else None
    elif case.refit:
        n_folds = _COSTLY_FOLDS if case.costly else n_folds
        hidden = (rows[turns % n_folds == fold] for fold in range(n_folds))
        held = examiner.cross_fitted([(own, np.intersect1d(own, firsts)) for own in hidden], case.refit)
    else:
        return None
    return held if held and len(held.rows) else None


def _one_of_each_copy(rows: np.ndarray, truth: np.ndarray, groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are no copy of an earlier one, and a turn for every row that deals each class across the folds."""
    original = np.arange(len(truth))
    for group in groups:
        original[group[group >= 0]] = group.max()
    _, firsts, places = np.unique(original[rows], return_index=True, return_inverse=True)
    turns = np.argsort(np.argsort(truth[rows[firsts]], kind="stable"))
    return rows[firsts], turns[places]


def _promise(case: Case, truth: np.ndarray) -> Promise | None:
    if case.target_accuracy is None:
        return None
    predicted = case.guesses.labels
    eligible = np.flatnonzero((case.labels == "") & (predicted != UNKNOWN) & ~np.asarray(case.novel))
    audited = np.flatnonzero(
        np.isin(eligible, [*case.audit.rows, *case.audit.skipped])
    )  # A skipped row counts as wrong.
    right = (predicted == truth)[eligible[audited]]
    return promise(case.target_accuracy, leads(case.guesses.logits[eligible]), audited, right)
