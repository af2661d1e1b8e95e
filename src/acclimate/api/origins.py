"""What a run starts from, besides or in place of labelled data: class names, a saved model or a classifier."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from acclimate.api.model import Model
from acclimate.api.options import Options
from acclimate.data.batches import is_path
from acclimate.data.class_lists import ClassList, read_classes
from acclimate.data.domain import UNKNOWN
from acclimate.data.read import Reading
from acclimate.errors import InputError, explained
from acclimate.features.base import Backbone
from acclimate.features.classifiers import load_classifier, names_a_classifier
from acclimate.methods.base import Method
from acclimate.methods.start.beliefs import cut_down, distinct, of_estimator, of_saved_model
from acclimate.model.file import read_model
from acclimate.model.memory import Belief
from acclimate.model.predictor import Predictor
from acclimate.runtime.settings import Runtime

Kind = Literal["source", "names", "model", "classifier"]


@dataclass(frozen=True)
class Origin:
    kind: Kind
    name: str = ""
    named: ClassList = field(default_factory=lambda: ClassList({}))  # the classes that are known by their words
    classifier: Belief | None = None
    integers: bool = False  # whether the classes of the classifier or model are such
    model: Model | None = None
    backbone: Backbone | None = None  # that feeds the classifier
    feature_names: list[str] | None = None  # that the classifier takes
    n_features: int | None = None

    @property
    def classes(self) -> list[str]:
        """Those that it has whether or not any row is of them."""
        return sorted({*(self.classifier.classes if self.classifier else []), *self.named.descriptions})


def read_origin(options: Options, estimator: Method, runtime: Runtime) -> Origin:
    named = runtime.once("classes", lambda: read_classes(options.classes, options.encoding))
    kinds = [_kind_of(source) for source in options.sources]
    if set(kinds) <= {"source"}:
        return Origin("source", named=named)
    if len(kinds) > 1:
        what = {"model": "A saved model", "classifier": "A classifier"}.get(min(kinds), "None")
        raise InputError(f"{what} cannot be joined with other sources. Give it alone.")
    [kind], [source] = kinds, options.sources
    if "saved" in estimator.takes and kind == "model":
        return _saved_network(_open(source, options, runtime), options)
    if options.finetune or estimator.extra_backbone:
        wanted = "--finetune" if options.finetune else f"{estimator.name}, with these settings,"
        raise InputError(f"{wanted} needs the source's images. Give those, or use the method auto.")
    if kind == "model":
        return _saved_model(_open(source, options, runtime), str(source) if is_path(source) else "a model", named)
    if kind == "classifier":
        return runtime.once("classifier", lambda: _classifier(source, named, options))
    if not named.descriptions:
        raise InputError(
            'adapt needs a source and then a target, or a target and class names, as in --classes "cat,dog,fox".'
        )
    return Origin("names", "the class names", named, integers=named.integers)


def _kind_of(source: Any) -> Kind:
    if source is None:
        return "names"
    if isinstance(source, Model) or (isinstance(source, Method) and hasattr(source, "predictor_")):
        return "model"
    if is_path(source) and str(source).lower().endswith(".acclimate"):
        return "model"
    if not is_path(source):
        return "classifier" if hasattr(type(source), "fit") else "source"
    with explained(f"read {source}"):
        return "classifier" if names_a_classifier(os.fspath(source)) else "source"


def _open(source: Any, options: Options, runtime: Runtime) -> Model:
    def make() -> Model:
        backbone, reading = options.backbone, Reading.of(options.bands, options.encoding)
        if is_path(source):
            return Model(read_model(Path(source)), runtime, backbone, str(source), reading)
        if isinstance(source, Method):
            return Model(source.stored(), runtime, backbone, reading=reading)
        return Model(source.stored, runtime, source.supplied if backbone is None else backbone, reading=reading)

    return runtime.once("saved model", make)


def _saved_network(model: Model, options: Options) -> Origin:
    if options.labels is not None or options.classes is not None:
        raise InputError("shot takes a saved model with no --labels and no --classes. Use the method auto for those.")
    if not model.stored.is_network:
        raise InputError(
            f"The model was fitted by {model.stored.method}, so it holds no network for shot to adapt. "
            "Give a model from a deep method, such as shot or deep-source-only, or use the method auto."
        )
    return Origin("model", model=model)


def _saved_model(model: Model, name: str, named: ClassList) -> Origin:
    stored, memory = model.stored, model.stored.memory
    if stored.extra_backbone:
        raise InputError(
            f"{name} cannot be updated: it keeps no summary of its source, and its classifier needs "
            f"{stored.extra_backbone.name} too. Run adapt from the source's images."
        )
    descriptions = dict(zip(memory.named, memory.descriptions, strict=True)) if memory else {}
    for label, description in named.spelled_as(stored.class_names).descriptions.items():
        descriptions[label] = description or descriptions.get(label, "")
    classifier = memory.classifier if memory else of_saved_model(stored)
    integers = all(isinstance(label, int) for label in stored.classes if label != UNKNOWN)
    return Origin("model", name, ClassList(descriptions), classifier, integers, model)


def _classifier(source: Any, wanted: ClassList, options: Options) -> Origin:
    if is_path(source):
        if options.backbone is not None:
            raise InputError(f"The classifier {source} makes its own features. Leave out --backbone.")
        loaded = load_classifier(os.fspath(source), options.precision)
        belief = Belief.of(Predictor([], [], loaded.head), distinct(loaded.labels))
        origin = Origin("classifier", str(source), classifier=belief, backbone=loaded.backbone)
    else:
        columns = getattr(source, "feature_names_in_", None)
        origin = Origin(
            "classifier",
            f"a {type(source).__name__}",
            classifier=of_estimator(source),
            integers=np.asarray(source.classes_).dtype.kind in "iuf",
            feature_names=None if columns is None else list(columns),
            n_features=getattr(source, "n_features_in_", None),
        )
    assert origin.classifier
    return replace(origin, classifier=cut_down(origin.classifier, wanted.descriptions, origin.name))
