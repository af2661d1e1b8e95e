"""What every backbone does: turn decoded images into vectors, and say exactly how."""

import copy
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from acclimate.data.images import ImageItem, decode
from acclimate.features.encoder import Encoder
from acclimate.features.preprocessing import height_first
from acclimate.model.layers import Weights
from acclimate.model.recipe import Recipe
from acclimate.runtime.extras import require
from acclimate.runtime.memo import Memo

# Raise this when a change to decoding alters pixels, so that cached features are made again.
DECODER_VERSION = 2


class Backbone(ABC):
    recipe: Recipe
    cached = True
    from_scratch = False  # whether it has no pretrained weights, and so must be trained
    codebook: np.ndarray | None = None

    @abstractmethod
    def encoder(self, device: str, n_images: int) -> AbstractContextManager[Encoder]:
        """Load what is needed. Not called when the cache holds every image."""

    def read(self, item: ImageItem) -> Image.Image:
        image = self.fit_size(decode(item, at_least=self.recipe.size))
        return Image.merge("RGB", image.split()[::-1]) if self.recipe.bgr else image

    def fit_size(self, image: Image.Image) -> Image.Image:
        """The whole image, with no crop, at the backbone's input size."""
        size = self.recipe.size
        halfway = (image.width, size) if height_first(image.height, image.width, size) else (size, image.height)
        return image.resize(halfway, Image.Resampling.BICUBIC).resize((size, size), Image.Resampling.BICUBIC)

    def cache_key(self) -> str:
        # A switch that is off is left out, so that adding one to the recipe keeps every cache.
        facts = {name: value for name, value in asdict(self.recipe).items() if value is not False}
        facts |= {"name": None, "decoder": DECODER_VERSION}
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    @property
    def must_load(self) -> bool:
        """Whether `encoder` has yet to load a network."""
        return False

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


class Network(Backbone):
    """A backbone whose weights can be trained. Once loaded on a device, it stays there."""

    architecture: str  # how a model file stores its trained weights
    thread_safe = True
    exact_on_cpu = False  # whether the precision auto is float32 on every processor

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._loaded = recipe, Memo()

    @property
    def must_load(self) -> bool:
        return not self._loaded

    @abstractmethod
    def trainable(self) -> Any:
        """A torch module of its own, from normalised pixels to features."""

    def in_precision(self, precision: str) -> Self:
        other = copy.copy(self)
        other.recipe, other._loaded = replace(self.recipe, precision=precision), Memo()
        return other

    def weights_of(self, module: Any) -> Weights:
        """`module` came from `trainable`."""
        tensors = {name: tensor.detach().cpu().numpy().copy() for name, tensor in module.state_dict().items()}
        return Weights(self.architecture, "", list(tensors), list(tensors.values()))

    def encoder(self, device: str, n_images: int) -> AbstractContextManager[Encoder]:
        return self._loaded.get(device, lambda: self._load(device)).running(n_images)

    def _load(self, device: str) -> Any:
        require("torch", f"The backbone {self.recipe.short_name}")
        from acclimate.features.network import LoadedNetwork

        module = self.trainable()
        return LoadedNetwork(module, self.recipe, device, thread_safe=self.thread_safe, exact_on_cpu=self.exact_on_cpu)
