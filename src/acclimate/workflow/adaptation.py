"""The main job: a source and a target in, an adapted classifier out."""

import os
import time
import warnings
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from acclimate.data.read import label_files
from acclimate.errors import InputError, check_choice
from acclimate.evaluation.assessment import Guesses, assess
from acclimate.methods.base import UNKNOWN_MODES, Method, check_number
from acclimate.methods.table import make_method, method_name, set_known_params
from acclimate.runtime import Runtime
from acclimate.workflow.evidence import Evidence
from acclimate.workflow.from_sources import adapt_from_sources
from acclimate.workflow.rerun import Rerun
from acclimate.workflow.result import Result, check_output_folder
from acclimate.workflow.source_free import adapt_saved, saved_model_in
from acclimate.workflow.summary import summarise


def adapt(
    source: Any,
    target: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    method: str | Method = "auto",
    params: dict[str, Any] | None = None,
    backbone: Any = None,
    finetune: bool = False,
    labels: Any = None,
    unknown: str = "auto",
    device: str = "auto",
    precision: str = "auto",
    seed: int | None = None,
    report: bool = True,
    cache: bool = True,
    progress: bool = False,
    ray: str | None = None,
    distributed: bool = False,
) -> Result:
    """Fit a classifier for `target` from the labelled `source`, and classify the target with it.

    Parameters
    ----------
    source : a folder with a subfolder per class, a table of path,label, a feature file, or a pair
        (images or rows, labels); or a list of these. For the method shot, it may be a saved network.
    target : the same, with no labels needed. Any that it has only score the finished result.
    out : a folder to save the results in, as `Result.save` does.
    method, params : a name from `acclimate methods`, or an estimator; and values for its parameters.
    backbone : a name from `acclimate backbones`, a Hugging Face id, a local folder or a torch module.
        The default is siglip-base, or the backbone that made a feature file given beside images.
    finetune : whether a deep method trains the backbone too. An interrupted run resumes from the cache.
    labels : a few target labels: a table of id,label (or a list of their Paths), a mapping, or one entry per item.
    unknown : "yes" rejects target items of classes that the source lacks.
    device, precision : where and in what arithmetic the backbone runs.
    seed : the method's `random_state`, which is 0 by default.
    report, cache, progress : whether to write report.html, keep features on disk, and show progress.
    ray : the address of a Ray cluster that embeds the images, or "local".
    distributed : whether the processes that torchrun started share the embedding and the training. Each gets the
        result, and the first saves it.
    """
    started = time.perf_counter()
    if out is not None:
        check_output_folder(Path(out), label_files(labels), report=report)
    estimator = _configure(method, params or {}, unknown, seed)
    runtime, saves = Runtime(device, cache, progress, ray, distributed), out is not None
    with warnings.catch_warnings(record=True) as caught, ExitStack() as stack:
        if distributed:
            from acclimate import team

            runtime = stack.enter_context(team.joined(runtime))
            saves &= team.rank() == 0
        warnings.simplefilter("always", UserWarning)
        if saved := saved_model_in(source):
            fit = adapt_saved(saved, target, estimator, backbone, labels, finetune, runtime)
        else:
            fit = adapt_from_sources(
                source, target, estimator, backbone, labels, finetune, runtime, precision, seed or 0
            )
    fit.notes[:0] = sorted({str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)})

    logits = fit.model.logits(fit.Xt)
    guesses = Guesses(np.array([str(label) for label in fit.model.stored.classes]), logits)
    assessment = assess(fit.Xs, fit.ys, fit.target.X, fit.target.of_kept(fit.given), guesses, fit.refit)
    fit.model.stored = replace(fit.model.stored, sharpness=assessment.sharpness)
    predictions = fit.model.tabulate(fit.target, logits)
    summary = summarise(fit, assessment, predictions) | {"findings": getattr(estimator, "findings_", [])}
    summary["seconds"] = {"features": fit.feature_seconds, "fit": time.perf_counter() - started - fit.feature_seconds}
    evidence, rerun = (
        Evidence(fit, assessment, predictions, summary),
        Rerun(source, target, estimator, backbone, finetune),
    )
    result = Result(predictions, summary, fit.model, estimator, evidence, rerun, label_files(labels), report)
    if saves and out is not None:
        result.save(out)
    return result


def _configure(method: str | Method, params: dict[str, Any], unknown: str, seed: int | None) -> Method:
    check_choice("unknown", unknown, UNKNOWN_MODES)
    estimator = clone(method) if isinstance(method, Method) else make_method(method)
    if seed is not None:
        check_number("seed", seed, 0, 2**32 - 1, whole=True)
        estimator.set_params(random_state=seed)
    if unknown != "auto" and estimator.can_reject:
        estimator.set_params(unknown=unknown)
    elif unknown == "yes":
        raise InputError(
            f"The method {method_name(estimator)} cannot reject unknown classes. "
            "Use --method auto or fda, or leave out --unknown yes."
        )
    return set_known_params(estimator, params)
