"""A fitted classifier together with its backbone: what `load` returns."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.alignment import as_wide_as, in_column_order
from acclimate.data.classes import class_array
from acclimate.data.domain import Domain
from acclimate.data.pixels import PixelRule
from acclimate.data.read import PLAINLY, Reading, read_domain
from acclimate.errors import InputError, check_choice
from acclimate.features.base import Backbone, Network
from acclimate.features.extraction import Features, featurise, featurise_in_parts
from acclimate.features.file import check_made_by, recipe_of
from acclimate.features.table import PRECISIONS, restore_backbone
from acclimate.features.tuned import tuned
from acclimate.model.file import StoredModel, read_model, write_model
from acclimate.model.recipe import Recipe
from acclimate.runtime.devices import computing_on
from acclimate.runtime.memo import Memo
from acclimate.runtime.settings import Runtime


class Model:
    """Classifies target images or feature rows, given in any form that `adapt` takes.

    Its network is loaded on first use and stays loaded. Several threads may call it at once.

    Attributes
    ----------
    classes
        The labels that `predict` can return, in the order of `predict_proba`'s columns.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> model = acclimate.adapt((Xs, ys), Xt).model
    >>> model.predict_table(Xt[:2] + [[0], [100]])["novel"].tolist()
    [False, True]
    """

    def __init__(
        self,
        stored: StoredModel,
        runtime: Runtime,
        backbone: Any = None,
        name: str = "the model",
        reading: Reading = PLAINLY,
    ) -> None:
        self.stored, self._reading = stored, reading
        self._runtime, self.supplied, self._name = replace(runtime, distributed=False), backbone, name
        self.classes, self._backbones = class_array(stored.classes), Memo()

    def predict(self, items: Any) -> np.ndarray:
        """A label for each item. A rejected item is "unknown", or -1 among numbers that have no such class.

        Parameters
        ----------
        items
            Images or feature rows.
        """
        return np.concatenate([self.classes[logits.argmax(axis=1)] for *_, logits in self._logits(items)])

    def predict_proba(self, items: Any) -> np.ndarray:
        """Each item's calibrated probability of each of `classes`. A novel item's are nearly even.

        Parameters
        ----------
        items
            Images or feature rows.
        """
        return np.vstack([self.stored.beliefs(X, logits).probabilities for _, X, logits in self._logits(items)])

    def predict_table(self, items: Any) -> pd.DataFrame:
        """The rows of predictions.csv: each item's label, confidence and second choice, and whether to review it.

        Parameters
        ----------
        items
            Images or feature rows.
        """
        return pd.concat(self.predict_tables(items), ignore_index=True)

    def predict_tables(self, items: Any) -> Iterator[pd.DataFrame]:
        """`predict_table` a few thousand images at a time, so that memory does not grow with their number.

        Parameters
        ----------
        items
            Images or feature rows.
        """
        return (self.tabulate(*part) for part in self.logits_in_parts(self.read(items)))

    def logits(self, X: np.ndarray) -> np.ndarray:
        with computing_on(self._runtime.device, len(X)):
            return self.stored.predictor.logits(X)

    def logits_in_parts(self, domain: Domain) -> Iterator[tuple[Features, np.ndarray, np.ndarray]]:
        """Runs of the items, each with its rows as the predictor takes them, and their logits."""
        return ((features, X, self.logits(X)) for features, X in self._parts(domain, "target"))

    def embed(self, items: Any, domain: str = "target") -> np.ndarray:
        """The learned representation of each item.

        Parameters
        ----------
        items
            Images or feature rows.
        domain
            Whether they are like the "source" or the "target".
        """
        return _whole(self.embed_rows(items, domain)).X

    def embed_rows(self, items: Any, domain: str) -> Features:
        return self._represented(*self.featurise(self.read(items, domain), domain), domain)

    def embed_in_parts(self, items: Any, domain: str) -> Iterator[Features]:
        return (self._represented(*part, domain) for part in self._parts(self.read(items, domain), domain))

    def embedding_recipe(self) -> Recipe:
        """Marks a file of `embed`'s output, so that it is never taken for a backbone's."""
        return Recipe("model", f"a model of {self.stored.method}", self.stored.digest(), 0)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `load` opens.

        Parameters
        ----------
        path
            Where to write. Only another model file is replaced.
        """
        write_model(self.stored, Path(path))

    def tabulate(self, features: Features, X: np.ndarray, logits: np.ndarray, top: int = 2) -> pd.DataFrame:
        """`X` has the items' rows as the predictor takes them. An item that could not be read is for review."""
        ids, each, classes = features.domain.ids, np.arange(len(logits)), np.array(self.stored.classes, dtype=object)
        beliefs, left = self.stored.beliefs(X, logits), logits.copy()
        confidences = beliefs.confidences.round(4)

        def column(values: np.ndarray, missing: Any) -> list[Any]:
            whole = np.full(len(ids), missing, dtype=values.dtype)
            whole[features.kept] = values
            return whole.tolist()

        def next_choice(label: str, confidence: str) -> dict[str, list[Any]]:
            best = left.argmax(axis=1)
            possible = (left[each, best] > -np.inf) | (label == "label")
            left[each, best] = -np.inf
            return {
                label: column(np.where(possible, classes[best], ""), ""),
                confidence: column(np.where(possible, confidences[each, best], np.nan), np.nan),
            }

        columns = {
            "id": ids,
            **next_choice("label", "confidence"),
            "note": [features.skipped.get(item, "") for item in range(len(ids))],
            **next_choice("second", "second_confidence"),
            "review": column(beliefs.review, True),
            "novel": column(beliefs.novel, False),
            "given": column(beliefs.given, False),
        }
        for rank in range(3, min(top, len(classes)) + 1):
            columns |= next_choice(f"label_{rank}", f"confidence_{rank}")
        return pd.DataFrame(columns)

    def read(self, items: Any, role: str = "target") -> Domain:
        check_choice("domain", role, ("source", "target"))
        reading = replace(self._reading, pixel_rule=self.pixel_rule(role), fitted=True)
        domain = in_column_order(read_domain(items, role, reading=reading), self.stored.feature_names, self._name)
        made_by = recipe_of(domain)
        if domain.images is None and self.stored.weights:
            raise InputError(f"{domain.name} holds features, but {self._name} was fine-tuned. Give it the images.")
        if made_by and made_by.is_model_output and not self.stored.backbone:
            raise InputError(f"{domain.name} is a model's output. Give {self._name} what that was made from.")
        check_made_by(domain, self.stored.backbone, self._name)
        return as_wide_as(domain, self.stored.n_features)

    def on_the_cpu(self, precision: str) -> "Model":
        """The same model in this precision, with no cache."""
        stored = _in_precision(self.stored, precision)
        supplied = self.supplied.in_precision(precision) if isinstance(self.supplied, Network) else self.supplied
        return Model(stored, Runtime("cpu", cache=False), supplied, self._name, self._reading)

    def pixel_rule(self, role: str = "target") -> PixelRule:
        facts = self.stored.pixel_rules.get(role)
        rule = PixelRule.from_facts(facts) if facts else PixelRule(each_alone=not self.stored.pixel_rules)
        return replace(rule, bands=self._reading.pixel_rule.bands or rule.bands)

    def featurise(self, domain: Domain, role: str = "target") -> tuple[Features, np.ndarray]:
        """The items, and their rows as the predictor takes them."""
        return self._inputs(featurise([domain], self.backbone(role) if domain.images else None, self._runtime)[0])

    def backbone(self, role: str = "target") -> Backbone:
        stored = self.stored
        if (recipe := stored.backbone) is None:
            raise InputError(
                f"{self._name} was fitted on ready-made features, so it cannot read images. "
                "Give it features made in the same way, or run adapt on the images."
            )
        if weights := (role == "source" and stored.source_weights) or stored.weights:
            return self._backbones.get(weights, lambda: tuned(recipe, weights, self.supplied))
        return self._backbones.get("frozen", lambda: restore_backbone(recipe, stored.codebook, self.supplied))

    def _logits(self, items: Any) -> Iterator[tuple[Features, np.ndarray, np.ndarray]]:
        return ((_whole(features), X, logits) for features, X, logits in self.logits_in_parts(self.read(items)))

    def _parts(self, domain: Domain, role: str) -> Iterator[tuple[Features, np.ndarray]]:
        backbone = self.backbone(role) if domain.images else None
        with closing(featurise_in_parts(domain, backbone, self._runtime)) as parts:
            yield from map(self._inputs, parts)

    def _inputs(self, features: Features) -> tuple[Features, np.ndarray]:
        extra = self.stored.extra_backbone
        X = features.with_extra(
            self._backbones.get("extra", lambda: restore_backbone(extra, None)) if extra else None, self._runtime
        )
        if X.shape[1] != self.stored.n_features:
            raise InputError(
                f"{features.domain.name} has {X.shape[1]} features, but {self._name} takes "
                f"{self.stored.n_features}. Make them in the same way as the target that it was fitted on."
            )
        return features, X

    def _represented(self, features: Features, X: np.ndarray, domain: str) -> Features:
        return replace(features, X=self.stored.predictor.transform(X, source=domain == "source").astype(np.float32))


def _in_precision(stored: StoredModel, precision: str) -> StoredModel:
    return replace(stored, backbone=stored.backbone and replace(stored.backbone, precision=precision))


def _whole(features: Features) -> Features:
    for item, reason in features.skipped.items():
        raise InputError(
            f"Cannot read the image {features.domain.ids[item]}: {reason}. "
            "Remove it, or use predict_table, which keeps a row for it."
        )
    return features


def load(
    path: str | os.PathLike[str],
    *,
    backbone: Any = None,
    bands: Any = None,
    encoding: str | None = None,
    device: str = "auto",
    precision: str | None = None,
    cache: bool = True,
    progress: bool = False,
    ray: str | None = None,
) -> Model:
    """Open a model file.

    Parameters
    ----------
    path
        A file that `adapt` or a `save` method wrote.
    backbone
        The torch module that the model was fitted with, or its local folder if that has moved.
    bands
        Other bands of each picture than those that the model was fitted on, counted from 1.
    encoding
        That of text tables which are not UTF-8, such as "cp1252".
    device
        Where the backbone runs: "auto", "cpu", "cuda" or "mps".
    precision
        The backbone's arithmetic, by default the one that was asked for when the model was fitted.
    cache
        Whether to keep features on disk.
    progress
        Whether to show progress on standard error.
    ray
        The address of a Ray cluster that embeds the images, or "local".

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> acclimate.adapt((Xs, ys), Xt).model.save("blobs.acclimate")
    >>> acclimate.load("blobs.acclimate").predict(Xt).shape == yt.shape
    True
    """
    stored = read_model(Path(path))
    if precision is not None:
        check_choice("precision", precision, PRECISIONS)
        stored = _in_precision(stored, precision)
    return Model(stored, Runtime(device, cache, progress, ray), backbone, str(path), Reading.of(bands, encoding))


def as_model(model: Model | str | os.PathLike[str], **options: Any) -> Model:
    """`options` are those of `load`, and apply only to a file."""
    return model if isinstance(model, Model) else load(model, **options)
