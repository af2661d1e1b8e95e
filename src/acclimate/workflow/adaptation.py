"""The main job: a source and a target in, an adapted classifier out."""

import os
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from acclimate.backbones.base import Backbone, Recipe
from acclimate.backbones.table import DEFAULT_BACKBONE, make_backbone, restore_backbone
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.data.read import read_domain, read_given_labels, read_sources
from acclimate.errors import InputError, check_choice, some
from acclimate.methods.base import UNKNOWN_MODES, Method, check_number
from acclimate.methods.table import make_method, method_name, set_known_params
from acclimate.methods.task import stack
from acclimate.workflow.features import (
    Features,
    Runtime,
    check_made_by,
    featurise,
    in_column_order,
    recipe_of,
)
from acclimate.workflow.model import Model
from acclimate.workflow.result import Result, check_output_folder
from acclimate.workflow.summary import summarise


def adapt(
    source: Any,
    target: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    method: str | Method = "auto",
    params: dict[str, Any] | None = None,
    backbone: Any = None,
    labels: Any = None,
    unknown: str = "auto",
    device: str = "auto",
    precision: str = "auto",
    seed: int | None = None,
    report: bool = True,
    cache: bool = True,
    progress: bool = False,
) -> Result:
    """Fit a classifier for `target` from the labelled `source`, and classify the target with it.

    Parameters
    ----------
    source : a folder with a subfolder per class, a table of path,label, a feature file, or a pair
        (images or rows, labels); or a list of these.
    target : the same, with no labels needed. Any that it has only score the finished result.
    out : a folder to save the results in, as `Result.save` does.
    method, params : a name from `acclimate methods`, or an estimator; and values for its parameters.
    backbone : a name from `acclimate backbones`, a Hugging Face id, a local folder or a torch module.
        The default is siglip-base, or the backbone that made a feature file given beside images.
    labels : a few target labels for the fit: a table of id,label, a mapping, or one entry per item.
    unknown : "yes" rejects target items of classes that the source lacks.
    device, precision : where and in what arithmetic the backbone runs.
    seed : the method's `random_state`, which is 0 by default.
    report, cache, progress : whether to write report.html, keep features on disk, and show progress.
    """
    started = time.perf_counter()
    if out is not None:
        check_output_folder(Path(out))
    estimator = _configure(method, params or {}, unknown, seed)
    sources, target_domain = read_sources(source), read_domain(target, "target", "the target")
    classes = {label for domain in sources for label in domain.labels if label}
    given = [""] * len(target_domain.ids) if labels is None else read_given_labels(labels, target_domain, classes)
    _check_labels(estimator, sources, classes, given)

    domains = _with_shared_columns([*sources, target_domain], estimator)
    network = _choose_backbone(domains, backbone, precision)
    _target_recipe(domains, network, estimator)
    runtime = Runtime(device, cache, progress)
    *source_rows, target_rows = featurise(domains, network, runtime, seed or 0)
    source_rows = [_labelled_only(rows) for rows in source_rows]
    _check_widths(source_rows, target_rows, estimator)
    extra = make_backbone(estimator.extra_backbone) if estimator.extra_backbone else None
    *Xs, Xt = (rows.with_extra(extra, runtime) for rows in [*source_rows, target_rows])
    featurised = time.perf_counter()

    source_labels = [rows.of_kept(rows.domain.labels) for rows in source_rows]
    X, y, sample_domain = stack(Xs, source_labels, Xt)
    y = np.concatenate([y[sample_domain >= 0], target_rows.of_kept(given)])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        estimator.fit(X, y, sample_domain=sample_domain)
    stored = replace(
        estimator.stored(),
        classes=_typed(estimator.classes_.tolist(), all(domain.integer_labels for domain in sources)),
        feature_names=target_rows.domain.feature_names,
        backbone=_target_recipe(domains, network, estimator),  # Learning a codebook changes it.
        extra_backbone=extra.recipe if extra else None,
        codebook=network.codebook if network else None,
    )
    model = Model(stored, runtime, network)
    predictions = model.tabulate(target_rows, Xt)

    notes = sorted({str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)})
    if network and backbone is None and any(d.features is not None and not d.made_by for d in domains):
        notes.append(f"The feature files are taken to come from {network.recipe.name}, like the images' features.")
    summary = summarise(stored, source_rows, target_rows, given, predictions, notes)
    summary["seconds"] = {"features": featurised - started, "fit": time.perf_counter() - featurised}
    result = Result(predictions, summary, model, estimator, given, report)
    if out is not None:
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


def _check_labels(estimator: Method, sources: list[Domain], classes: set[str], given: list[str]) -> None:
    """Refuse before any image is embedded."""
    if len(classes | set(given) - {""}) < 2:
        raise InputError(
            f"{sources[0].name} has only one class, {some(classes)}. A classifier needs at least two: "
            "give each class its own subfolder or label."
        )
    if any(given) and estimator.label_use == "no":
        raise InputError(
            f"The method {method_name(estimator)} cannot use target labels. Leave out --labels, or use auto."
        )
    estimator.check_has_labels(any(given))


def _with_shared_columns(domains: list[Domain], estimator: Method) -> list[Domain]:
    first, target = domains[0], domains[-1]
    own_space = estimator.mixed_widths and len(target.feature_names or []) != len(first.feature_names or [])
    return [d if own_space and d is target else in_column_order(d, first.feature_names, first.name) for d in domains]


def _choose_backbone(domains: list[Domain], backbone: Any, precision: str) -> Backbone | None:
    if backbone is not None:
        return make_backbone(backbone, precision)
    if not any(domain.images for domain in domains):
        return None
    recipe = next(filter(None, map(recipe_of, domains)), None)
    return restore_backbone(recipe, None) if recipe else make_backbone(DEFAULT_BACKBONE, precision)


def _target_recipe(domains: list[Domain], network: Backbone | None, estimator: Method) -> Recipe | None:
    """How the target's features are made, if that is known. Refuses features that cannot be compared."""
    in_use = network.recipe if network else None
    alike = domains[:-1] if estimator.mixed_widths else domains
    recipes = [in_use if domain.images or not estimator.mixed_widths else None for domain in alike]
    recipe = next(filter(None, [*recipes, *map(recipe_of, alike)]), None)
    for domain in alike:
        check_made_by(domain, recipe, "the rest of the input")
    if not estimator.mixed_widths:
        return recipe
    own = recipe_of(domains[-1]) or in_use
    if own and recipe and not own.same_features(recipe) and getattr(estimator, "shared", None) == "auto":
        estimator.set_params(shared=False)  # Two backbones of one width still make different spaces.
    return own


def _labelled_only(rows: Features) -> Features:
    labelled = rows.of_kept(rows.domain.labels) != ""
    if labelled.all():
        return rows
    skipped = rows.skipped | dict.fromkeys(rows.kept[~labelled].tolist(), "a source item with no label")
    return replace(rows, X=rows.X[labelled], kept=rows.kept[labelled], skipped=skipped)


def _check_widths(sources: list[Features], target: Features, estimator: Method) -> None:
    first = sources[0]
    for other in sources if estimator.mixed_widths else [*sources, target]:
        if other.X.shape[1] != first.X.shape[1]:
            raise InputError(
                f"The widths differ: {first.domain.name} has {first.X.shape[1]} features and "
                f"{other.domain.name} has {other.X.shape[1]}. Make both with the same backbone, "
                "or label a few target items and use --method mmf, arct or hfa."
            )


def _typed(classes: list[str], integers: bool) -> list[Any]:
    """Fitting is done on text; classes that came as integers go back to being integers."""
    if integers and all(name == UNKNOWN or name.removeprefix("-").isdecimal() for name in classes):
        return [name if name == UNKNOWN else int(name) for name in classes]
    return classes
