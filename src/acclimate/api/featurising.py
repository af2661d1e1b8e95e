"""The second stage of `adapt`: every domain as feature rows that can be compared, gathered in a task."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from acclimate.api.answers import Answers
from acclimate.api.options import Options
from acclimate.api.reading import Inputs
from acclimate.api.tasks import gather_resources, make_task, network_to_train, with_altered_pictures
from acclimate.data.classes import typed_classes
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.errors import InputError
from acclimate.features.base import Backbone
from acclimate.features.extraction import Features, featurise
from acclimate.features.file import check_made_by, recipe_of
from acclimate.features.table import DEFAULT_BACKBONE, make_backbone, restore_backbone
from acclimate.methods.base import Method
from acclimate.methods.task import Task
from acclimate.model.recipe import Recipe
from acclimate.runtime.settings import Runtime


@dataclass(frozen=True)
class Embedded:
    sources: list[Features]
    target: Features
    answers: Answers
    task: Task
    backbone: Any  # that made the rows, or else as the user gave it
    provenance: dict[str, Any]  # the fields of a stored model that say how its rows are made
    notes: list[str] = field(default_factory=list)


def embed_inputs(inputs: Inputs, options: Options, estimator: Method, runtime: Runtime) -> Embedded:
    if inputs.saved:
        return _with_saved_model(inputs, options, estimator, runtime)
    domains = [*inputs.sources, inputs.target]
    backbone = runtime.once("backbone", lambda: _choose_backbone(domains, options))
    network = network_to_train(estimator, backbone, domains) if options.finetune else None
    _target_recipe(domains, backbone, estimator)  # It refuses before any image is embedded.
    *sources, target = runtime.once("rows", lambda: featurise(domains, backbone, runtime, options.seed or 0))
    sources = [_labelled_only(rows) for rows in sources]
    _check_widths(sources, target, estimator)
    extra = make_backbone(estimator.extra_backbone) if estimator.extra_backbone else None
    *Xs, Xt = runtime.once("extra rows", lambda: [rows.with_extra(extra, runtime) for rows in [*sources, target]])
    recipe = _target_recipe(domains, backbone, estimator)  # Learning a codebook changes it.

    ys, yt = [rows.of_kept(rows.domain.labels) for rows in sources], target.of_kept(inputs.answers.taught)
    names = {*np.concatenate([*ys, yt]).tolist(), *[UNKNOWN] * estimator.always_rejects} - {""}
    classes = typed_classes(names, integers=all(domain.integer_labels for domain in inputs.sources))
    images = [image for rows in [*sources, target] for image in rows.images]
    resources = gather_resources(estimator, runtime, recipe.name if recipe else "", names, images, network)
    provenance = {
        "feature_names": target.domain.feature_names,
        "backbone": recipe,
        "extra_backbone": extra and extra.recipe,
        "codebook": backbone and backbone.codebook,
        "pixel_rules": {"source": asdict(domains[0].pixel_rule), "target": asdict(inputs.target.pixel_rule)},
    }
    notes = []
    if backbone and options.backbone is None and any(d.features is not None and not d.made_by for d in domains):
        notes.append(f"The feature files are taken to come from {backbone.recipe.name}, like the images' features.")
    task = with_altered_pictures(make_task(Xs, ys, Xt, yt, classes, resources), estimator, backbone, runtime)
    return Embedded(sources, target, inputs.answers, task, backbone, provenance, notes)


def _with_saved_model(inputs: Inputs, options: Options, estimator: Method, runtime: Runtime) -> Embedded:
    """A network that was trained end to end is adapted end to end."""
    assert inputs.saved
    model, saved = inputs.saved, inputs.saved.stored
    target, Xt = runtime.once("rows", lambda: model.featurise(inputs.target))
    network = (
        network_to_train(estimator, model.backbone(), [inputs.target]) if options.finetune or saved.weights else None
    )
    resources = replace(gather_resources(estimator, runtime, "", [], target.images, network), saved=saved)
    task = make_task([Xt[:0]], [np.array([], str)], Xt, target.of_kept(inputs.answers.taught), saved.classes, resources)
    provenance = {name: getattr(saved, name) for name in ("feature_names", "backbone", "extra_backbone", "codebook")}
    provenance["pixel_rules"] = saved.pixel_rules | {"target": asdict(inputs.target.pixel_rule)}
    return Embedded([], target, inputs.answers, task, network or model.supplied, provenance)


def _choose_backbone(domains: list[Domain], options: Options) -> Backbone | None:
    if options.backbone is not None:
        return make_backbone(options.backbone, options.precision, finetune=options.finetune)
    if not any(domain.images for domain in domains):
        return None
    recipe = next(filter(None, map(recipe_of, domains)), None)
    return restore_backbone(recipe, None) if recipe else make_backbone(DEFAULT_BACKBONE, options.precision)


def _target_recipe(domains: list[Domain], backbone: Backbone | None, estimator: Method) -> Recipe | None:
    """How the target's features are made, if that is known. Refuses features that cannot be compared."""
    in_use = backbone.recipe if backbone else None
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
