"""What every backbone does: turn decoded images into vectors, and say exactly how."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from PIL import Image

# Raise this when a change to decoding alters pixels, so that cached features are made again.
DECODER_VERSION = 1


@dataclass(frozen=True)
class Recipe:
    """How features are made. A model stores it, and the cache is keyed by it."""

    kind: str  # "hub", "folder", "module", "plain" (no weights), "tuned" (weights in a model) or "model"
    name: str
    revision: str
    size: int
    mean: list[float] = field(default_factory=list)
    std: list[float] = field(default_factory=list)
    precision: str = "float32"

    def same_features(self, other: "Recipe") -> bool:
        """Whether vectors of the two may be compared. Precision only adds noise, and a folder may move."""
        keys = ("revision", "size", "mean", "std")
        return all(getattr(self, key) == getattr(other, key) for key in keys)


@dataclass(frozen=True)
class Encoder:
    """A ready function from a batch of images to their vectors; `workers` threads may call it at once."""

    encode: Callable[[list[Image.Image]], Sequence[np.ndarray] | np.ndarray]
    batch_size: int = 32
    workers: int = min(os.cpu_count() or 1, 16)


class Backbone(ABC):
    recipe: Recipe
    architecture = ""  # how a model file would store its trained weights; empty if it has none to train
    cached = True
    codebook: np.ndarray | None = None

    @abstractmethod
    @contextmanager
    def encoder(self, device: str, n_images: int) -> Iterator[Encoder]:
        """Load what is needed. Not called when the cache holds every image."""

    def trainable(self) -> Any:
        """A torch module of its own, from normalised pixels to features."""
        raise NotImplementedError

    def fit_size(self, image: Image.Image) -> Image.Image:
        """The whole image, with no crop, at the backbone's input size."""
        return image.resize((self.recipe.size, self.recipe.size), Image.Resampling.BICUBIC)

    def cache_key(self) -> str:
        facts: dict[str, Any] = asdict(self.recipe) | {"name": None, "decoder": DECODER_VERSION}
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    @property
    def must_learn(self) -> bool:
        """Whether it has yet to see all the images, to learn a codebook."""
        return False

    def use_codebook(self, codebook: np.ndarray | None) -> None:  # noqa: B027
        """Take a stored codebook, if this backbone needs one."""

    def learn(self, vectors: Sequence[np.ndarray], seed: int) -> None:  # noqa: B027
        """Learn a codebook from the encoder's output, if this backbone needs one and has none."""

    def rows(self, vectors: Sequence[np.ndarray]) -> np.ndarray:
        """The encoder's output as one feature row per image."""
        return np.stack(vectors)
