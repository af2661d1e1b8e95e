"""Fit a method on featurised domains. End-to-end training also changes the backbones."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from acclimate.backbones.base import Backbone
from acclimate.backbones.names import name_vectors
from acclimate.backbones.tuned import Tuned
from acclimate.cache import cache_folder
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.data.images import ImageItem
from acclimate.errors import InputError
from acclimate.evaluation.assessment import Guesses, Refit
from acclimate.methods.auto import AutoAdapt
from acclimate.methods.base import Method
from acclimate.methods.deep.base import DeepMethod, Session
from acclimate.methods.table import METHODS, method_name
from acclimate.methods.task import without_padding
from acclimate.runtime import Runtime


@dataclass(frozen=True)
class Finetuning:
    backbone: Backbone
    images: list[ImageItem]  # of the source rows, then of the target rows


def check_can_finetune(estimator: Method, backbone: Backbone | None, domains: list[Domain]) -> None:
    if not isinstance(estimator, DeepMethod):
        deep = ", ".join(name for name, entry in METHODS.items() if entry.family == "deep")
        raise InputError(f"--finetune needs a deep method, which {method_name(estimator)} is not. Use one of {deep}.")
    for domain in (domain for domain in domains if domain.images is None):
        raise InputError(f"{domain.name} holds features, but --finetune trains on images. Give the images.")
    if backbone and not backbone.architecture:
        raise InputError(f"The backbone {backbone.recipe.name} has no weights to train. Use lenet or a pretrained one.")


def fit(
    estimator: Method,
    inputs: tuple[Any, Any, Any],
    runtime: Runtime,
    finetuning: Finetuning | None = None,
    names: dict[str, np.ndarray] | None = None,
) -> None:
    _place(estimator, runtime)
    if isinstance(estimator, DeepMethod):
        estimator.fit_in(session_for(estimator, runtime, finetuning), *inputs)
    elif isinstance(estimator, AutoAdapt) and names:
        estimator.fit_with_names(names, *inputs)
    else:
        estimator.fit(*inputs)


def refitter(estimator: Method, inputs: tuple[Any, Any, Any], names: dict[str, np.ndarray]) -> Refit:
    """`inputs` are those of the estimator's own fit, with labels as text."""
    X, y, domains = inputs
    n_source = int(np.sum(domains >= 0))

    def refit(given: np.ndarray, rows: np.ndarray) -> Guesses | None:
        again = clone(estimator)
        try:
            with warnings.catch_warnings(action="ignore"):
                fit(again, (X, np.concatenate([y[:n_source], given]), domains), Runtime(cache=False), None, names)
        except InputError:  # Some methods cannot do with fewer labels.
            return None
        return Guesses(again.classes_, again.predictor_.logits(without_padding(X[n_source + rows], "target")))

    return refit


def read_names(estimator: Method, backbone: str, classes: Iterable[str], runtime: Runtime) -> dict[str, np.ndarray]:
    """Vectors of the class names, if both the method and the backbone can use them."""
    if not (isinstance(estimator, AutoAdapt) and estimator.use_names):
        return {}
    return name_vectors(backbone, sorted({*map(str, classes)} - {"", UNKNOWN}), cache=runtime.cache)


def session_for(estimator: DeepMethod, runtime: Runtime, finetuning: Finetuning | None) -> Session:
    _place(estimator, runtime)
    session = Session(runtime.progress, checkpoint_folder() if runtime.cache else None, runtime.distributed)
    return replace(session, backbone=finetuning.backbone, images=finetuning.images) if finetuning else session


def checkpoint_folder() -> Path:
    return cache_folder() / "checkpoints"


def tuned_backbone(estimator: Any, start: Backbone, *, source: bool = False) -> Tuned:
    """The backbone that a fine-tuned estimator's rows must come from."""
    recipe = start.recipe
    recipe = replace(recipe, name=Path(recipe.name).name) if recipe.kind == "folder" else recipe
    return Tuned(recipe, (source and estimator.source_weights_) or estimator.weights_, start)


def _place(estimator: Method, runtime: Runtime) -> None:
    if runtime.device != "auto" and "device" in estimator.get_params(deep=False):
        estimator.set_params(device=runtime.device)
