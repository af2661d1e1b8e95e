"""The second stage of `adapt`: every domain as feature rows that can be compared, gathered in a task."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from acclimate.api.answers import Answers
from acclimate.api.model import Model
from acclimate.api.options import Options
from acclimate.api.reading import Inputs
from acclimate.api.starting import Opening, open_start, remembered_alterations, remembered_sources, with_earlier_labels
from acclimate.api.tasks import (
    gather_resources,
    make_task,
    network_to_train,
    with_altered_pictures,
    with_remembered_alterations,
)
from acclimate.data.classes import typed_classes
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.errors import InputError
from acclimate.features.base import Backbone, Network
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
    opening: Opening
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Rows:
    sources: list[Features]
    target: Features
    Xs: list[np.ndarray]  # with any second backbone's columns, like `Xt`
    Xt: np.ndarray
    backbone: Any
    provenance: dict[str, Any]
    network: Network | None = None
    notes: list[str] = field(default_factory=list)


def embed_inputs(inputs: Inputs, options: Options, estimator: Method, runtime: Runtime) -> Embedded:
    origin = inputs.origin
    if origin.model and "saved" in estimator.takes:
        return _with_saved_network(inputs, origin.model, options, estimator, runtime)
    rows = _through_model(inputs, origin.model, runtime) if origin.model else _rows(inputs, options, estimator, runtime)
    sources, target, recipe = rows.sources, rows.target, rows.provenance["backbone"]
    answers, backbone_name = with_earlier_labels(inputs.answers, origin, target), recipe.name if recipe else ""
    ys, yt = [own.of_kept(own.domain.labels) for own in sources], target.of_kept(answers.taught)
    sourced = {label for labels in ys for label in labels.tolist()}
    opening = open_start(origin, sourced, target.X, target.of_kept(answers.given), backbone_name, runtime)

    names = {*sourced, *yt.tolist(), *opening.classes, *[UNKNOWN] * estimator.always_rejects} - {""}
    images = [image for own in [*sources, target] for image in own.images]
    resources = gather_resources(
        estimator, runtime, backbone_name, names if sources else (), images, rows.network, origin.named.descriptions
    )
    classes = typed_classes(names, integers=origin.integers)
    task = make_task(rows.Xs, ys, rows.Xt, yt, classes, replace(resources, start=opening.start))
    if origin.model and (kept := remembered_alterations(origin)) and target.images:
        task = with_remembered_alterations(task, kept, estimator, origin.model.backbone(), runtime)
    elif origin.kind == "source":
        task = with_altered_pictures(task, estimator, rows.backbone, runtime)
    return Embedded(sources, target, answers, task, rows.backbone, rows.provenance, opening, rows.notes + opening.notes)


def _rows(inputs: Inputs, options: Options, estimator: Method, runtime: Runtime) -> _Rows:
    domains = [*inputs.sources, inputs.target]
    backbone = inputs.origin.backbone or runtime.once("backbone", lambda: _choose_backbone(domains, options))
    network = network_to_train(estimator, backbone, domains) if options.finetune else None
    _target_recipe(domains, backbone, estimator)  # It refuses before any image is embedded.
    *sources, target = runtime.once("rows", lambda: featurise(domains, backbone, runtime, options.seed or 0))
    sources = [_labelled_only(rows) for rows in sources]
    _check_widths(sources, target, estimator)
    extra = make_backbone(estimator.extra_backbone) if estimator.extra_backbone else None
    *Xs, Xt = runtime.once("extra rows", lambda: [rows.with_extra(extra, runtime) for rows in [*sources, target]])
    provenance = {
        "feature_names": target.domain.feature_names,
        "backbone": _target_recipe(domains, backbone, estimator),  # Learning a codebook changes it.
        "extra_backbone": extra and extra.recipe,
        "codebook": backbone and backbone.codebook,
        "pixel_rules": {"source": asdict(domains[0].pixel_rule), "target": asdict(inputs.target.pixel_rule)},
    }
    notes = []
    if backbone and options.backbone is None and any(d.features is not None and not d.made_by for d in domains):
        notes.append(f"The feature files are taken to come from {backbone.recipe.name}, like the images' features.")
    return _Rows(sources, target, Xs, Xt, backbone, provenance, network, notes)


def _through_model(inputs: Inputs, model: Model, runtime: Runtime) -> _Rows:
    """The target's rows are made as the saved model makes them, and the source's are those that it kept."""
    saved, sources = model.stored, remembered_sources(inputs.origin)
    target, Xt = runtime.once("rows", lambda: model.featurise(inputs.target))
    kept = "feature_names", "backbone", "extra_backbone", "codebook", "weights"
    provenance = {name: getattr(saved, name) for name in kept}
    provenance["pixel_rules"] = saved.pixel_rules | {"target": asdict(inputs.target.pixel_rule)}
    return _Rows(sources, target, [rows.X for rows in sources], Xt, model.supplied, provenance)


def _with_saved_network(
    inputs: Inputs, model: Model, options: Options, estimator: Method, runtime: Runtime
) -> Embedded:
    """A network that was trained end to end is adapted end to end."""
    saved, rows = model.stored, _through_model(inputs, model, runtime)
    network = (
        network_to_train(estimator, model.backbone(), [inputs.target]) if options.finetune or saved.weights else None
    )
    resources = replace(gather_resources(estimator, runtime, "", [], rows.target.images, network), saved=saved)
    task = make_task([], [], rows.Xt, rows.target.of_kept(inputs.answers.taught), saved.classes, resources)
    provenance = {name: value for name, value in rows.provenance.items() if name != "weights"}
    return Embedded([], rows.target, inputs.answers, task, network or rows.backbone, provenance, Opening(inputs.origin))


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
    first = [*sources, target][0]
    for other in sources if estimator.mixed_widths else [*sources, target]:
        if other.X.shape[1] != first.X.shape[1]:
            raise InputError(
                f"The widths differ: {first.domain.name} has {first.X.shape[1]} features and "
                f"{other.domain.name} has {other.X.shape[1]}. Make both with the same backbone, "
                "or label a few target items and use --method mmf, arct or hfa."
            )
