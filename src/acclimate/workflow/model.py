"""A fitted classifier together with its backbone: what `load` returns."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.backbones.base import Backbone
from acclimate.backbones.table import restore_backbone
from acclimate.data.domain import UNKNOWN
from acclimate.data.read import read_domain
from acclimate.errors import InputError
from acclimate.files import write_files
from acclimate.model.file import StoredModel, model_bytes, read_model
from acclimate.workflow.features import Features, Runtime, check_made_by, featurise, in_column_order


class Model:
    """Classifies target images or feature rows, given in any form that `adapt` takes.

    Attributes
    ----------
    classes : the labels that `predict` can return, in the order of `predict_proba`'s columns.
    """

    def __init__(self, stored: StoredModel, runtime: Runtime, backbone: Any = None, name: str = "the model") -> None:
        self.stored = stored
        self._runtime, self._supplied, self._name = runtime, backbone, name
        numeric = any(not isinstance(label, str) for label in stored.classes)
        self.classes = np.array([-1 if numeric and label == UNKNOWN else label for label in stored.classes])

    def predict(self, items: Any) -> np.ndarray:
        """A label for each item. A rejected item is "unknown", or -1 among numbers."""
        return self.classes[self.predict_proba(items).argmax(axis=1)]

    def predict_proba(self, items: Any) -> np.ndarray:
        features, X = self._featurise(items)
        for item, reason in features.skipped.items():
            raise InputError(
                f"Cannot read the image {features.domain.ids[item]}: {reason}. "
                "Remove it, or use predict_table, which keeps a row for it."
            )
        return self.stored.predictor.probabilities(X)

    def predict_table(self, items: Any) -> pd.DataFrame:
        """The rows of predictions.csv: `id`, `label`, `confidence`, and a `note` on unreadable images."""
        return self.tabulate(*self._featurise(items))

    def save(self, path: str | os.PathLike[str]) -> None:
        write_files({Path(path): model_bytes(self.stored, Path(path).parent)})

    def tabulate(self, features: Features, X: np.ndarray) -> pd.DataFrame:
        probabilities = self.stored.predictor.probabilities(X)
        ids = features.domain.ids
        labels, confidence = np.full(len(ids), "", dtype=object), np.full(len(ids), np.nan)
        labels[features.kept] = np.array(self.stored.classes, dtype=object)[probabilities.argmax(axis=1)]
        confidence[features.kept] = probabilities.max(axis=1).round(4)
        notes = [features.skipped.get(item, "") for item in range(len(ids))]
        return pd.DataFrame({"id": ids, "label": labels.tolist(), "confidence": confidence, "note": notes})

    def _featurise(self, items: Any) -> tuple[Features, np.ndarray]:
        domain = in_column_order(read_domain(items), self.stored.feature_names, self._name)
        check_made_by(domain, self.stored.backbone, self._name)
        [features] = featurise([domain], self._backbone() if domain.images else None, self._runtime)
        extra = self.stored.extra_backbone
        X = features.with_extra(restore_backbone(extra, None) if extra else None, self._runtime)
        if X.shape[1] != self.stored.n_features:
            raise InputError(
                f"{domain.name} has {X.shape[1]} features, but {self._name} takes "
                f"{self.stored.n_features}. Make them in the same way as the target that it was fitted on."
            )
        return features, X

    def _backbone(self) -> Backbone:
        if self.stored.backbone is None:
            raise InputError(
                f"{self._name} was fitted on ready-made features, so it cannot read images. "
                "Give it features made in the same way, or run adapt on the images."
            )
        return restore_backbone(self.stored.backbone, self.stored.codebook, self._supplied)


def load(
    path: str | os.PathLike[str],
    *,
    backbone: Any = None,
    device: str = "auto",
    cache: bool = True,
    progress: bool = False,
) -> Model:
    """Open a model file. `backbone` gives the torch module that it was fitted with, or a moved local folder."""
    return Model(read_model(Path(path)), Runtime(device, cache, progress), backbone, str(path))
