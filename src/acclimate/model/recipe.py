"""The record of how features were made."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

SKETCH_WIDTH = 384  # of the backbone pixel-sketch, whose columns some methods find after the main backbone's


@dataclass(frozen=True)
class Recipe:
    """A model and a feature file store it, and the cache is keyed by it."""

    kind: str  # "hub", "folder", "module", "plain" (no weights), "tuned" (weights in a model) or "model"
    name: str
    revision: str
    size: int
    mean: list[float] = field(default_factory=list)
    std: list[float] = field(default_factory=list)
    precision: str = "float32"
    bgr: bool = False  # whether the network takes blue first
    mean_token: bool = False  # whether a transformer with no class token or pooler gives its mean token, not its first
    classifier: bool = False  # whether the features are those that an image classifier's last layer takes

    @property
    def short_name(self) -> str:
        return Path(self.name).name if self._is_folder else self.name

    @property
    def is_model_output(self) -> bool:
        return self.kind == "model"

    def same_features(self, other: "Recipe") -> bool:
        """Whether vectors of the two may be compared. Precision only adds noise, and a folder may move."""
        keys = ("revision", "size", "mean", "std", "bgr", "classifier")
        return all(getattr(self, key) == getattr(other, key) for key in keys)

    def written_in(self, folder: Path) -> Self:
        """As a file in `folder` records it: with no absolute path, unless Windows has the two on different drives."""
        with suppress(ValueError):
            return replace(self, name=os.path.relpath(self.name, folder.resolve())) if self._is_folder else self
        return self

    def read_from(self, folder: Path) -> Self:
        return replace(self, name=str((folder / self.name).resolve())) if self._is_folder else self

    @property
    def _is_folder(self) -> bool:
        return self.kind == "folder"
