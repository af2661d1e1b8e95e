"""Adapt from labelled source data: read and check the domains, make their features, and fit."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from acclimate.backbones.base import Backbone, Recipe
from acclimate.backbones.table import DEFAULT_BACKBONE, make_backbone, restore_backbone
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.data.read import read_domain, read_given_labels, read_sources
from acclimate.errors import InputError, some
from acclimate.methods.base import Method
from acclimate.methods.source_only import SourceOnly
from acclimate.methods.table import method_name
from acclimate.methods.task import stack
from acclimate.runtime import Runtime
from acclimate.workflow import training
from acclimate.workflow.features import Features, as_wide_as, check_made_by, featurise, in_column_order, recipe_of
from acclimate.workflow.fit import Fit
from acclimate.workflow.model import Model


def adapt_from_sources(
    source: Any,
    target: Any,
    estimator: Method,
    backbone: Any,
    labels: Any,
    finetune: bool,
    runtime: Runtime,
    precision: str,
    seed: int,
) -> Fit:
    started = time.perf_counter()
    sources, target_domain = read_sources(source), read_domain(target, "target", "the target")
    if sources[0].features is not None and not estimator.mixed_widths:
        target_domain = as_wide_as(target_domain, sources[0].features.shape[1])
    classes = {label for domain in sources for label in domain.labels if label}
    given = [""] * len(target_domain.ids) if labels is None else read_given_labels(labels, target_domain, classes)
    _check_labels(estimator, sources, classes, given)

    domains = _with_shared_columns([*sources, target_domain], estimator)
    network = _choose_backbone(domains, backbone, precision, finetune)
    if finetune:
        training.check_can_finetune(estimator, network, domains)
    recipe = _target_recipe(domains, network, estimator)
    *source_rows, target_rows = featurise(domains, network, runtime, seed)
    source_rows = [_labelled_only(rows) for rows in source_rows]
    _check_widths(source_rows, target_rows, estimator)
    extra = make_backbone(estimator.extra_backbone) if estimator.extra_backbone else None
    *Xs, Xt = (rows.with_extra(extra, runtime) for rows in [*source_rows, target_rows])
    names = training.read_names(estimator, recipe.name if recipe else "", {*classes, *given}, runtime)
    featurised = time.perf_counter()

    X, y, sample_domain = stack(Xs, [rows.of_kept(rows.domain.labels) for rows in source_rows], Xt)
    ys, yt = y[sample_domain >= 0], target_rows.of_kept(given)
    finetuning = None
    if finetune and network:
        images = [image for rows in [*source_rows, target_rows] for image in rows.images]
        finetuning = training.Finetuning(network, images)
    inputs = X, np.concatenate([ys, yt]), sample_domain
    training.fit(estimator, inputs, runtime, finetuning, names)
    if finetuning:
        network = training.tuned_backbone(estimator, finetuning.backbone)
        Xt = featurise([target_rows.readable()], network, runtime)[0].X
        estimator.keep_labels(Xt[yt != ""], yt[yt != ""])
    stored = replace(
        estimator.stored(),
        classes=_typed(estimator.classes_.tolist(), all(domain.integer_labels for domain in sources)),
        feature_names=target_rows.domain.feature_names,
        backbone=_target_recipe(domains, network, estimator),  # Learning a codebook or weights changes it.
        extra_backbone=extra.recipe if extra else None,
        codebook=network.codebook if network else None,
    )

    def unadapted() -> np.ndarray:
        return SourceOnly().fit(np.vstack([rows.X for rows in source_rows]), ys).predict(target_rows.X)

    comparable = source_rows[0].X.shape[1] == target_rows.X.shape[1] and len(set(ys)) > 1
    notes = []
    if network and backbone is None and any(d.features is not None and not d.made_by for d in domains):
        notes.append(f"The feature files are taken to come from {network.recipe.name}, like the images' features.")
    # Training end to end twice more would cost too much for a narrower interval.
    refit = training.refitter(estimator, inputs, names) if any(given) and not finetuning else None
    model, baseline = Model(stored, replace(runtime, ray=None), network), unadapted if comparable else None
    return Fit(model, source_rows, target_rows, Xt, given, baseline, refit, notes, featurised - started)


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


def _choose_backbone(domains: list[Domain], backbone: Any, precision: str, finetune: bool) -> Backbone | None:
    if backbone is not None:
        return make_backbone(backbone, precision, finetune=finetune)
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
