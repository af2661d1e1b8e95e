"""A first belief from each thing that can give one."""

import difflib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from acclimate.data.domain import UNKNOWN, as_labels
from acclimate.errors import InputError, cause, some
from acclimate.methods.task import NAME_SHARPNESS
from acclimate.model.file import StoredModel
from acclimate.model.heads import ForeignHead, InterpolatingHead, LinearHead
from acclimate.model.memory import Belief
from acclimate.model.predictor import Predictor
from acclimate.model.steps import UnitLength
from acclimate.numerics.rows import column_deviations, column_means, nonzero, spread_sample, unit_rows

_LEAST_PROBABILITY = 1e-3  # A forest or a vote of neighbours gives exact zeros.


def of_names(vectors: Mapping[str, np.ndarray]) -> Belief:
    weights = NAME_SHARPNESS * unit_rows(np.stack(list(vectors.values()))).T
    return Belief.of(Predictor([], [UnitLength()], LinearHead(weights, np.zeros(len(vectors)))), list(vectors))


def of_saved_model(stored: StoredModel) -> Belief:
    """Its own classifier, without the rejection and the rows that belong to its last target."""
    predictor, columns = stored.predictor, np.flatnonzero(stored.class_names != UNKNOWN)
    classes = stored.class_names[columns].tolist()
    if isinstance(predictor.head, InterpolatingHead):
        predictor = replace(predictor, head=predictor.head.classifier)
        if predictor.head.scores(predictor.transform(np.ones((1, stored.n_features)))).shape[1] == len(classes):
            columns = np.arange(len(classes))
    taught = predictor.known.keys if predictor.known else None
    return Belief(replace(predictor, source_steps=[], known=None), classes, columns, taught)


@dataclass(frozen=True, eq=False)
class _EstimatorHead(ForeignHead):
    def scores(self, X: np.ndarray) -> np.ndarray:
        estimator, columns = self.classifier, getattr(self.classifier, "feature_names_in_", None)
        try:
            rows = X if columns is None else pd.DataFrame(X, columns=columns)
            # An SVM can be set to give a margin for each pair of classes.
            by_pairs = any(value == "ovo" for value in estimator.get_params().values() if isinstance(value, str))
            if hasattr(estimator, "decision_function") and not by_pairs:
                margins = np.asarray(estimator.decision_function(rows), dtype=float)
                return np.column_stack([-margins, margins]) / 2 if margins.ndim == 1 else margins
            if hasattr(estimator, "predict_proba"):
                return np.log(estimator.predict_proba(rows) + _LEAST_PROBABILITY)
            return 1.0 * (np.asarray(estimator.predict(rows))[:, None] == estimator.classes_)
        except (ValueError, TypeError) as error:
            raise InputError(
                f"The {type(estimator).__name__} cannot classify the target: {cause(error)}. "
                "Give the target as the numeric features that it was fitted on."
            ) from error


def of_estimator(estimator: Any) -> Belief:
    name = type(estimator).__name__
    if not (hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)):
        raise InputError(f"The source is a {name}, which is no scikit-learn classifier. Give a fitted classifier.")
    if not hasattr(estimator, "classes_"):
        raise InputError(f"The {name} is not fitted. Call its fit first, or give the labelled data as the source.")
    if not all(map(np.isscalar, estimator.classes_)):
        raise InputError(f"The {name} predicts several labels for each item. Give a classifier that predicts one.")
    classes = as_labels(estimator.classes_)
    return Belief.of(Predictor([], [], _EstimatorHead(estimator, len(classes))), classes)


def as_storable(belief: Belief, X: np.ndarray) -> Belief | None:
    """A model file holds no code, but it can hold an estimator whose scores are linear in the rows `X`."""
    head = belief.predictor.head
    if belief.is_storable:
        return belief
    X = X[spread_sample(X, 200)].astype(float)
    centre = column_means(X)
    steps = nonzero(column_deviations(X, centre))
    scores = head.scores(np.vstack([centre, centre + np.diag(steps)]))
    weights = (scores[1:] - scores[0]) / steps[:, None]
    probes = np.vstack([X, centre + steps * np.random.default_rng(0).random((20, len(steps)))])
    linear, true = LinearHead(weights, scores[0] - centre @ weights), head.scores(probes)
    is_linear = np.abs(linear.scores(probes) - true).max() < 1e-4 * np.ptp(true, axis=0).max()
    return replace(belief, predictor=Predictor([], [], linear)) if is_linear else None


def as_predictor(belief: Belief, classes: np.ndarray) -> Predictor:
    """With a score for each of `classes`."""
    if not (linear := belief.linear):
        raise InputError(
            "source-only needs a labelled source or a linear classifier. Use the method auto: on a target with labels "
            "of its own, it also gives the accuracy with no adaptation."
        )
    places = pd.Index(belief.classes).get_indexer(classes)
    head = replace(linear, weights=linear.weights[:, places], bias=np.where(places < 0, -np.inf, linear.bias[places]))
    return Predictor(belief.predictor.target_steps, belief.predictor.target_steps, head)


def distinct(labels: list[str]) -> list[str]:
    """A label that a classifier has twice, as ImageNet has crane, is followed by its column."""
    counts = Counter(labels := as_labels(labels))
    return [label if counts[label] == 1 and label else f"{label} ({at})".strip() for at, label in enumerate(labels)]


def cut_down(belief: Belief, wanted: Mapping[str, str], owner: str) -> Belief:
    """To the `wanted` classes, under their names there. Each is found by its description, or else by its name."""
    labels, wanted = belief.classes, wanted or dict.fromkeys(belief.classes, "")
    places: dict[int, str] = {}
    for name, description in wanted.items():
        if (place := _find(name, description, labels, owner)) in places:
            raise InputError(f"{some([places[place], name])} are both {labels[place]!r} of {owner}. Keep one.")
        places[place] = name
    # The label of rejected items is no class that rows can be found for.
    places = {place: name for place, name in places.items() if name != UNKNOWN}
    belief = replace(belief, classes=list(places.values()), columns=belief.columns[list(places)])
    return Belief.of(Predictor([], [], linear), belief.classes) if (linear := belief.linear) else belief


def _find(name: str, description: str, labels: list[str], owner: str) -> int:
    """A label may list synonyms, as in "laptop, laptop computer". The whole label comes first, then its first word."""
    if not description and name in labels:
        return labels.index(name)
    synonyms = [
        [_plain(part) for part in (label, *label.removesuffix(")").split(" (")[0].split(","))] for label in labels
    ]
    for text in filter(None, map(_plain, (description, name))):
        for depth in 1, 2, None:
            found = [place for place, own in enumerate(synonyms) if text in own[:depth]]
            if len(found) == 1:
                return found[0]
            if found:
                options = some(labels[place] for place in found)
                raise InputError(f"{name!r} could be any of {options} of {owner}. Give the one that you mean in full.")
    whole = {part: labels[place] for place, own in enumerate(synonyms) for part in own}
    text = _plain(description or name)
    close = [part for part in whole if text in part] + difflib.get_close_matches(text, whole, 3, 0.7)
    hint = f"The closest are {some(dict.fromkeys(map(whole.get, close)), 3)}" if close else f"It has {some(labels)}"
    raise InputError(
        f"{owner} has no class {description or name!r}. {hint}. To keep a name of your own, give a file with lines "
        "such as `mug: coffee mug`."
    )


def _plain(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
