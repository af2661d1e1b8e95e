"""The fourth stage of `adapt`: classify the target, and judge the result with no scoring labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from acclimate.api.featurising import Embedded
from acclimate.api.fitting import Fitted, refitter
from acclimate.api.model import Model
from acclimate.data.domain import UNKNOWN
from acclimate.data.images import ImageItem
from acclimate.features.extraction import Features
from acclimate.features.names import name_vectors
from acclimate.methods.base import Method
from acclimate.methods.task import Task
from acclimate.model.calibration import Novelty
from acclimate.model.file import StoredModel
from acclimate.model.predictor import KnownRows
from acclimate.report.run import Run
from acclimate.trust.assessment import Case, assess
from acclimate.trust.holdout import Guesses
from acclimate.trust.novelty import fit_novelty

_COSTLY_ROWS = 20_000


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
    embedded: Embedded, fitted: Fitted, estimator: Method, target_accuracy: float | None
) -> tuple[Run, Model]:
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
        unadapted=_unadapted(task),
        name_vectors=_name_vectors(embedded, estimator, model.stored),
        images=[image for rows in [*embedded.sources, target] for image in _images(rows)],
        novelty=novelty,
        novel=novelty.strangeness(fitted.Xt) > 1 if novelty and target_accuracy else False,
        target_accuracy=target_accuracy,
    )
    assessment, given = assess(case), target.of_kept(answers.given)
    stored = replace(model.stored, sharpness=assessment.sharpness, calibration=assessment.calibration)
    model.stored = _keeping_labels(stored, fitted.Xt, given)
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
    saved = task.resources.saved
    if not saved and (task.Xs.shape[1] != task.Xt.shape[1] or len(np.unique(task.ys)) < 2):
        return None
    return task.class_names[(saved.predictor if saved else task.unadapted).scores(task.Xt).argmax(axis=1)]


def _name_vectors(embedded: Embedded, estimator: Method, stored: StoredModel) -> Mapping[str, np.ndarray]:
    """The judges use the names with any method, but no backbone is fetched for their sake alone."""
    task = embedded.task
    if "names" in estimator.takes or not (stored.backbone and embedded.target.images):
        return task.resources.name_vectors
    names = sorted(set(task.class_names[task.ys].tolist()) - {UNKNOWN})
    return name_vectors(stored.backbone.name, names, cache=task.resources.runtime.cache)


def _keeping_labels(stored: StoredModel, Xt: np.ndarray, given: np.ndarray) -> StoredModel:
    """The model gives the user's labels to their rows, also where it did not learn from them."""
    places, known = pd.Index(stored.class_names).get_indexer(given), stored.predictor.known
    rows = np.flatnonzero(places >= 0)
    if len(rows) == (len(known.keys) if known else 0):
        return stored
    return replace(stored, predictor=replace(stored.predictor, known=KnownRows.of(Xt[rows], places[rows])))


def _with_labels(table: pd.DataFrame, items: np.ndarray, given: np.ndarray, stored: StoredModel) -> pd.DataFrame:
    """A label that the model cannot give, being of no class of its own, is still the item's."""
    if (foreign := (given != "") & ~np.isin(given, stored.class_names)).any():
        table = table.astype({"label": object, "second": object})
        table.loc[items[foreign], "label"] = given[foreign].tolist()
        columns = ["confidence", "second", "second_confidence", "review", "novel", "given"]
        table.loc[items[foreign], columns] = [1.0, "", np.nan, False, False, True]
    return table
