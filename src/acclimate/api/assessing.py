"""The fourth stage of `adapt`: classify the target, and judge the result with no scoring labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from acclimate.api.featurising import Embedded
from acclimate.api.fitting import Fitted, refitter
from acclimate.api.model import Model
from acclimate.api.options import Options
from acclimate.api.starting import memory_of
from acclimate.data.domain import UNKNOWN
from acclimate.data.images import ImageItem
from acclimate.features.extraction import Features
from acclimate.features.names import name_vectors
from acclimate.methods.base import Method
from acclimate.methods.start.remembering import Seen
from acclimate.methods.task import Task
from acclimate.model.calibration import Novelty
from acclimate.model.file import StoredModel
from acclimate.model.predictor import KnownRows
from acclimate.numerics.rows import row_keys, spread_sample
from acclimate.report.run import Run
from acclimate.trust.assessment import Case, assess
from acclimate.trust.drift import target_record
from acclimate.trust.estimate import NO_ESTIMATE, Estimate
from acclimate.trust.holdout import Guesses
from acclimate.trust.novelty import fit_novelty
from acclimate.trust.unsourced import from_belief

_COSTLY_ROWS, _ROWS_TO_JUDGE = 20_000, 3000


def case_of(task: Task, fitted: Fitted, estimator: Method) -> Case:
    """What can be judged from rows alone, with the task's labels as the user's own choice."""
    return Case(
        task.Xs,
        task.class_names[task.ys],
        task.Xt,
        Guesses(fitted.model.stored.class_names, fitted.model.logits(fitted.Xt)),
        labels=np.where(task.yt >= 0, task.class_names[task.yt], ""),
        taught=True,
        refit=refitter(estimator, task),
        costly="network" in estimator.takes or len(task.Xs) + len(task.Xt) > _COSTLY_ROWS,
        name_vectors=task.resources.name_vectors,
    )


def assess_fit(
    embedded: Embedded, fitted: Fitted, estimator: Method, options: Options, *, cross_fit: bool = True
) -> tuple[Run, Model]:
    target_accuracy = options.target_accuracy
    task, target, answers, model = embedded.task, embedded.target, embedded.answers, fitted.model
    case = case_of(task, fitted, estimator)
    guesses, novelty = case.guesses, _novelty(task, fitted, case.guesses)
    if estimator.extra_backbone:  # The second backbone's columns serve only the method.
        width = target.X.shape[1]
        task = replace(task, Xs=task.Xs[:, :width], Xt=task.Xt[:, :width])
    case = replace(
        case,
        Xs=task.Xs,
        Xt=task.Xt,
        labels=answers.labels[target.kept],
        audit=answers.audit.among(target.kept),
        taught=answers.teach,
        audit_taught=answers.audit_teaches,
        refit=case.refit if cross_fit else None,
        unadapted=_unadapted(task),
        name_vectors=_name_vectors(embedded, estimator, model.stored),
        images=[image for rows in [*embedded.sources, target] for image in _images(rows)],
        novelty=novelty,
        novel=novelty.strangeness(fitted.Xt) > 1 if novelty and target_accuracy else False,
        target_accuracy=target_accuracy,
        without_judges=_by_names(embedded, guesses),
    )
    assessment, given = assess(case), target.of_kept(answers.given)
    calibration = replace(assessment.calibration, **target_record(fitted.Xt, guesses.logits, model.stored.class_names))
    stored = replace(model.stored, sharpness=assessment.sharpness, calibration=calibration)
    if options.memory and "memory" in estimator.takes:
        stored = replace(stored, memory=memory_of(embedded.opening, task, guesses.labels, given, stored))
    model.stored = _keeping_labels(stored, fitted.Xt, given, embedded.opening.earlier)
    logits = guesses.logits if model.stored is stored else model.logits(fitted.Xt)
    predictions = _with_labels(model.tabulate(target, fitted.Xt, logits), target.kept, given, stored)
    run = Run(
        embedded.sources,
        target,
        answers.given,
        case.audit,
        task,
        model.stored,
        fitted.Xt,
        case.unadapted,
        assessment,
        predictions,
        model.embed,
    )
    return run, model


def _images(rows: Features) -> Sequence[ImageItem | None]:
    return rows.images if rows.domain.images else [None] * len(rows.X)


def _novelty(task: Task, fitted: Fitted, guesses: Guesses) -> Novelty | None:
    accepted = guesses.labels != UNKNOWN
    alike = task.Xs.shape[1] == fitted.Xt.shape[1] and len(task.Xs) and not fitted.model.stored.weights
    return fit_novelty(fitted.Xt, np.flatnonzero(accepted | ~accepted.any()), task.Xs if alike else None)


def _unadapted(task: Task) -> np.ndarray | None:
    """The target rows' labels with no adaptation, if the source's classifier can read them."""
    saved, start = task.resources.saved, task.resources.start
    if start and start.beliefs and not len(task.Xs):
        return start.beliefs[0].labels(task.Xt)
    if not saved and (task.Xs.shape[1] != task.Xt.shape[1] or len(np.unique(task.ys)) < 2):
        return None
    return task.class_names[(saved.predictor if saved else task.unadapted).scores(task.Xt).argmax(axis=1)]


def _by_names(embedded: Embedded, guesses: Guesses) -> Estimate:
    """A trained classifier gets no floor: it can be sure of a wrong class, and no source shows how far it has come."""
    task, opening, start = embedded.task, embedded.opening, embedded.opening.start
    if len(task.Xs) or not (start and start.beliefs) or opening.needs_labels or opening.origin.classifier:
        return NO_ESTIMATE
    rows, belief = spread_sample(task.Xt, _ROWS_TO_JUDGE), start.beliefs[0]
    rows = rows[(embedded.target.of_kept(embedded.answers.given) == "")[rows] & (guesses.labels[rows] != UNKNOWN)]
    if not len(rows):
        return NO_ESTIMATE
    places = pd.Index(belief.classes).get_indexer(guesses.labels[rows])
    return from_belief(belief.logits(task.Xt[rows]), places, task.Xt[rows])


def _name_vectors(embedded: Embedded, estimator: Method, stored: StoredModel) -> Mapping[str, np.ndarray]:
    """The judges use the names with any method, but no backbone is fetched for their sake alone."""
    task = embedded.task
    if "names" in estimator.takes or not (stored.backbone and embedded.target.images):
        return task.resources.name_vectors
    names = sorted(set(task.class_names[task.ys].tolist()) - {UNKNOWN})
    descriptions = embedded.opening.origin.named.descriptions
    return name_vectors(stored.backbone.name, names, descriptions, cache=task.resources.runtime.cache)


def _keeping_labels(stored: StoredModel, Xt: np.ndarray, given: np.ndarray, earlier: Seen | None) -> StoredModel:
    """The model gives the user's labels to their rows, also where it did not learn from them."""
    keys, labels = row_keys(Xt[given != ""]), given[given != ""]
    if earlier:
        keys, labels = np.append(keys, earlier.keys[earlier.given]), np.append(labels, earlier.labels[earlier.given])
    places, known = pd.Index(stored.class_names).get_indexer(labels), stored.predictor.known
    if len(rows := np.flatnonzero(places >= 0)) == (len(known.keys) if known else 0):
        return stored
    return replace(stored, predictor=replace(stored.predictor, known=KnownRows.of(keys[rows], places[rows])))


def _with_labels(table: pd.DataFrame, items: np.ndarray, given: np.ndarray, stored: StoredModel) -> pd.DataFrame:
    """A label that the model cannot give, being of no class of its own, is still the item's."""
    if (foreign := (given != "") & ~np.isin(given, stored.class_names)).any():
        table = table.astype({"label": object, "second": object})
        table.loc[items[foreign], "label"] = given[foreign].tolist()
        columns = ["confidence", "second", "second_confidence", "review", "novel", "given"]
        table.loc[items[foreign], columns] = [1.0, "", np.nan, False, False, True]
    return table
