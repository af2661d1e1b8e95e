"""The first stage of `adapt`: read the domains, and refuse what cannot be fitted before any image is embedded."""

from dataclasses import dataclass, replace

from acclimate.api.answers import Answers, read_answers
from acclimate.api.options import Options
from acclimate.api.origins import Origin, read_origin
from acclimate.data.alignment import as_wide_as, in_column_order
from acclimate.data.domain import Domain
from acclimate.data.read import Reading, read_domain, read_sources
from acclimate.errors import InputError, some
from acclimate.methods.base import Method
from acclimate.runtime.settings import Runtime


@dataclass(frozen=True)
class Inputs:
    sources: list[Domain]  # none, unless the origin is a source
    target: Domain
    answers: Answers
    origin: Origin


def read_inputs(options: Options, estimator: Method, runtime: Runtime) -> Inputs:
    origin = read_origin(options, estimator, runtime)
    if origin.kind != "source":
        return _without_source(origin, options, estimator, runtime)
    reading = Reading.of(options.bands, options.encoding)
    sources = runtime.once("sources", lambda: read_sources(options.source, reading, options.target))
    target = read_target(options, runtime)
    first = sources[0]
    if first.features is not None and not estimator.mixed_widths:
        target = as_wide_as(target, first.features.shape[1])
    classes = {label for domain in sources for label in domain.labels if label}
    integers = all(domain.integer_labels for domain in sources)
    origin = replace(origin, named=origin.named.spelled_as(classes), integers=integers)
    answers = read_answers(options, estimator, target, classes := classes | set(origin.classes))
    _check_labels(estimator, first.name, classes, answers.taught, "give each class its own subfolder or label")
    if not estimator.mixed_widths or len(target.feature_names or []) == len(first.feature_names or []):
        target = in_column_order(target, first.feature_names, first.name)
    sources = [in_column_order(source, first.feature_names, first.name) for source in sources]
    return Inputs(sources, target, answers, origin)


def read_target(options: Options, runtime: Runtime) -> Domain:
    reading = Reading.of(options.bands, options.encoding)
    return runtime.once("target", lambda: read_domain(options.target, "target", "the target", reading))


def _without_source(origin: Origin, options: Options, estimator: Method, runtime: Runtime) -> Inputs:
    if model := origin.model:
        target = runtime.once("target for the model", lambda: model.read(options.target))
    else:
        target = as_wide_as(read_target(options, runtime), origin.n_features or 0)
        target = in_column_order(target, origin.feature_names, "the classifier")
    classes = {*origin.classes, *(model.stored.class_names.tolist() if model else [])}
    answers = read_answers(options, estimator, target, classes)
    _check_labels(estimator, "The start", classes, answers.taught, "name more with --classes")
    return Inputs([], target, answers, origin)


def _check_labels(estimator: Method, owner: str, classes: set[str], given: list[str], fix: str) -> None:
    if len(classes | set(given) - {""}) < 2:
        raise InputError(f"{owner} has only one class, {some(classes)}. A classifier needs at least two: {fix}.")
    estimator.check_has_labels(any(given))
