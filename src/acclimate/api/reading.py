"""The first stage of `adapt`: read the domains, and refuse what cannot be fitted before any image is embedded."""

import os
from dataclasses import dataclass
from pathlib import Path

from acclimate.api.answers import Answers, read_answers
from acclimate.api.model import Model
from acclimate.api.options import Options
from acclimate.data.alignment import as_wide_as, in_column_order
from acclimate.data.domain import Domain
from acclimate.data.read import Reading, read_domain, read_sources
from acclimate.errors import InputError, some
from acclimate.methods.base import Method
from acclimate.model.file import read_model
from acclimate.runtime.settings import Runtime


@dataclass(frozen=True)
class Inputs:
    sources: list[Domain]
    target: Domain
    answers: Answers
    saved: Model | None = None  # in place of any source


def read_inputs(options: Options, estimator: Method, runtime: Runtime) -> Inputs:
    reading = Reading.of(options.bands, options.encoding)
    if saved := _saved_model(options, estimator, runtime, reading):
        target = runtime.once("target for the model", lambda: saved.read(options.target))
        return Inputs([], target, read_answers(options, estimator, target, saved.stored.class_names.tolist()), saved)
    sources = runtime.once("sources", lambda: read_sources(options.source, reading, options.target))
    target = read_target(options, runtime)
    first = sources[0]
    if first.features is not None and not estimator.mixed_widths:
        target = as_wide_as(target, first.features.shape[1])
    classes = {label for domain in sources for label in domain.labels if label}
    answers = read_answers(options, estimator, target, classes)
    _check_labels(estimator, first, classes, answers.taught)
    if not estimator.mixed_widths or len(target.feature_names or []) == len(first.feature_names or []):
        target = in_column_order(target, first.feature_names, first.name)
    return Inputs([in_column_order(source, first.feature_names, first.name) for source in sources], target, answers)


def read_target(options: Options, runtime: Runtime) -> Domain:
    reading = Reading.of(options.bands, options.encoding)
    return runtime.once("target", lambda: read_domain(options.target, "target", "the target", reading))


def _saved_model(options: Options, estimator: Method, runtime: Runtime, reading: Reading) -> Model | None:
    if not any(map(_is_model, options.sources)):
        return None
    saved, *others = options.sources
    if others:
        raise InputError("A saved model cannot be joined with other sources. Give it alone.")
    if "saved" not in estimator.takes or options.labels is not None:
        raise InputError("A saved model as the source needs --method shot, and no --labels. Or give the source data.")
    if not isinstance(saved, Model):
        saved = Model(read_model(Path(saved)), runtime, options.backbone, str(saved), reading)
    if not saved.stored.is_network:
        raise InputError(
            f"The model was fitted by {saved.stored.method}, so it holds no network for shot to adapt. "
            "Give a model from a deep method, such as shot or deep-source-only."
        )
    return saved


def _is_model(source: object) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return isinstance(source, Model) or (is_path and str(source).lower().endswith(".acclimate"))


def _check_labels(estimator: Method, source: Domain, classes: set[str], given: list[str]) -> None:
    if len(classes | set(given) - {""}) < 2:
        raise InputError(
            f"{source.name} has only one class, {some(classes)}. A classifier needs at least two: "
            "give each class its own subfolder or label."
        )
    estimator.check_has_labels(any(given))
