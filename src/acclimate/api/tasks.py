"""From rows and labels to the task that a method is fitted on, with what its row in the table asks for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.classes import class_array
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.data.images import ImageItem
from acclimate.errors import InputError
from acclimate.features.alterations import altered_rows
from acclimate.features.base import Backbone, Network
from acclimate.features.names import name_vectors
from acclimate.methods.base import Method
from acclimate.methods.table import METHODS
from acclimate.methods.task import Altered, Resources, Task
from acclimate.runtime.settings import Runtime


def make_task(
    Xs: list[np.ndarray], ys: list[np.ndarray], Xt: np.ndarray, yt: np.ndarray, classes: list[Any], resources: Resources
) -> Task:
    """`Xs` and `ys` have an entry for each source. Labels are text, and "" is none."""
    Xs, ys = Xs or [Xt[:0]], ys or [np.array([], str)]
    dtype, names = np.result_type(np.float32, *Xs, Xt), pd.Index(list(map(str, classes)))
    return Task(
        (Xs[0] if len(Xs) == 1 else np.vstack(Xs)).astype(dtype, order="C", copy=False),
        names.get_indexer(np.concatenate(ys)),
        np.repeat(1 + np.arange(len(Xs)), list(map(len, Xs))),
        Xt.astype(dtype, order="C", copy=False),
        names.get_indexer(yt),
        class_array(classes),
        classes.index(UNKNOWN) if UNKNOWN in classes else None,
        resources=resources,
    )


def gather_resources(
    estimator: Method,
    runtime: Runtime,
    backbone_name: str,
    classes: Collection[str],
    images: Sequence[ImageItem],
    network: Network | None,
    descriptions: Mapping[str, str] | None = None,
) -> Resources:
    named = sorted({*classes} - {UNKNOWN}) if "names" in estimator.takes else []
    return Resources(runtime, name_vectors(backbone_name, named, descriptions, cache=runtime.cache), images, network)


def with_altered_pictures(task: Task, estimator: Method, backbone: Backbone | None, runtime: Runtime) -> Task:
    """Only for a method that takes them, and only if every row came from an image."""
    images, n_source = task.resources.images, len(task.Xs)
    if not (backbone and "altered" in estimator.takes and len(images) == n_source + len(task.Xt)):
        return task
    if not (found := runtime.once("altered rows", lambda: altered_rows(images, n_source, backbone, runtime))):
        return task
    items, kinds, after = found
    before = np.stack([task.Xs[item] if item < n_source else task.Xt[item - n_source] for item in items])
    classes = np.append(task.class_names[task.ys], "")[np.minimum(items, n_source)]
    return replace(task, resources=replace(task.resources, altered=Altered(before, after, kinds, classes)))


def with_remembered_alterations(
    task: Task, of_source: Altered, estimator: Method, backbone: Backbone | None, runtime: Runtime
) -> Task:
    """A saved model kept those of its source. The target's pictures play both domains to get their own."""
    if not (images := task.resources.images):
        return task
    twice = replace(task, Xs=task.Xt, ys=np.zeros(len(task.Xt), int), resources=Resources(images=[*images, *images]))
    if not (found := with_altered_pictures(twice, estimator, backbone, runtime).resources.altered):
        return replace(task, resources=replace(task.resources, altered=of_source))
    pairs = zip(vars(of_source).values(), vars(found).values(), strict=True)
    altered = Altered(*(np.concatenate([kept, new[found.classes == ""]]) for kept, new in pairs))
    return replace(task, resources=replace(task.resources, altered=altered))


def network_to_train(estimator: Method, backbone: Backbone | None, domains: list[Domain]) -> Network:
    if "network" not in estimator.takes:
        deep = ", ".join(name for name, entry in METHODS.items() if "network" in entry.takes)
        raise InputError(f"--finetune needs a deep method, which {estimator.name} is not. Use one of {deep}.")
    for domain in (domain for domain in domains if domain.images is None):
        raise InputError(f"{domain.name} holds features, but --finetune trains on images. Give the images.")
    if not isinstance(backbone, Network):
        name = backbone.recipe.name if backbone else "given"
        raise InputError(f"The backbone {name} has no weights to train. Use lenet or a pretrained one.")
    return backbone
