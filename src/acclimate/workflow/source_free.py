"""Adapt a saved network to a new target, with no source data."""

import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.errors import InputError
from acclimate.methods.base import Method
from acclimate.methods.deep.estimators import SHOT
from acclimate.model.file import read_model
from acclimate.runtime import Runtime
from acclimate.workflow.features import featurise
from acclimate.workflow.fit import Fit
from acclimate.workflow.model import Model
from acclimate.workflow.training import Finetuning, check_can_finetune, session_for, tuned_backbone

_TRAINED = ("predictor", "method", "params", "weights", "source_weights")


def saved_model_in(source: Any) -> Model | Path | None:
    given = source if isinstance(source, list) else [source]
    for one in given:
        if isinstance(one, Model) or (isinstance(one, str | os.PathLike) and Path(one).suffix.lower() == ".acclimate"):
            if len(given) > 1:
                raise InputError("A saved model cannot be joined with other sources. Give it alone.")
            return one if isinstance(one, Model) else Path(one)
    return None


def adapt_saved(
    saved: Model | Path, target: Any, estimator: Method, backbone: Any, labels: Any, finetune: bool, runtime: Runtime
) -> Fit:
    """A network that was trained end to end is adapted end to end."""
    started = time.perf_counter()
    if not isinstance(estimator, SHOT) or labels is not None:
        raise InputError("A saved model as the source needs --method shot, and no --labels. Or give the source data.")
    if isinstance(saved, Path):
        saved = Model(read_model(saved), runtime, backbone, str(saved))
    estimator.check_can_adapt(saved.stored)
    rows, Xt = saved.featurise(target)
    featurised = time.perf_counter()
    finetuning = None
    if finetune or saved.stored.weights:
        finetuning = Finetuning(saved.backbone(), rows.images)
        check_can_finetune(estimator, finetuning.backbone, [rows.domain])

    estimator.adapt_saved(saved.stored, Xt, session_for(estimator, runtime, finetuning))
    fitted = estimator.stored()
    stored = replace(saved.stored, **{name: getattr(fitted, name) for name in _TRAINED}, sharpness=1.0)
    network = saved.supplied
    if finetuning:
        network = tuned_backbone(estimator, finetuning.backbone)
        stored, Xt = replace(stored, backbone=network.recipe), featurise([rows.readable()], network, runtime)[0].X

    def unadapted() -> np.ndarray:
        return np.array(stored.classes, dtype=str)[saved.stored.predictor.scores(rows.X).argmax(axis=1)]

    given = [""] * len(rows.domain.ids)
    return Fit(Model(stored, runtime, network), [], rows, Xt, given, unadapted, None, [], featurised - started)
