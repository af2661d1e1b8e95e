"""The third stage of `adapt`: fit the method, and join it with its backbone."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from acclimate.api.model import Model
from acclimate.data.domain import make_domain
from acclimate.errors import InputError
from acclimate.features.extraction import featurise
from acclimate.features.tuned import tuned
from acclimate.methods.base import Method
from acclimate.methods.task import Task
from acclimate.runtime.settings import Runtime
from acclimate.trust.holdout import Guesses, Refit


@dataclass(frozen=True)
class Fitted:
    model: Model
    Xt: np.ndarray  # the target's rows as the model takes them, which fine-tuning changes


def fit_model(task: Task, estimator: Method, backbone: Any, provenance: dict[str, Any], runtime: Runtime) -> Fitted:
    """`provenance` has the fields of a stored model that say how its rows are made."""
    Xt, network = task.Xt, task.resources.network
    estimator.fit_task(task)
    if network and (weights := estimator.stored().weights):
        backbone = tuned(network.recipe, weights, network)
        Xt = featurise([make_domain("the target", [*task.resources.images[len(task.Xs) :]])], backbone, runtime)[0].X
        estimator.keep_labels(task, Xt)
        provenance = provenance | {"backbone": backbone.recipe}
    return Fitted(Model(replace(estimator.stored(), **provenance), replace(runtime, ray=None), backbone), Xt)


def refitter(estimator: Method, task: Task) -> Refit | None:
    """None if there is no label to hold out. Training end to end again would cost too much."""
    if not len(task.labelled) or task.resources.network:
        return None
    quiet = replace(task.resources, runtime=Runtime(task.resources.runtime.device, cache=False))
    beliefs = task.resources.start.beliefs if task.resources.start else ()

    def refit(hidden: np.ndarray, rows: np.ndarray) -> Guesses | None:
        if any(belief.was_taught(task.Xt[hidden]).any() for belief in beliefs):  # It cannot forget them.
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                again = clone(estimator).fit_task(replace(task, resources=quiet).without_labels(hidden))
        except InputError:  # Some methods cannot do with fewer labels.
            return None
        return Guesses(again.stored().class_names, again.predictor_.logits(task.Xt[rows]))

    return refit
