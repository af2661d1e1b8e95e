"""Backbones with no weights: a function of one image."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from acclimate.backbones.base import Backbone, Encoder, Recipe


class Plain(Backbone):
    def __init__(self, name: str, size: int, describe: Callable[[Image.Image], np.ndarray]) -> None:
        self.recipe = Recipe("plain", name, f"{name}-1", size)
        self._describe = describe

    @contextmanager
    def encoder(self, device: str, n_images: int) -> Iterator[Encoder]:
        yield Encoder(lambda images: [self._describe(i).astype(np.float32).ravel() for i in images])


def pixels() -> Plain:
    backbone = Plain("pixels", 32, lambda image: np.asarray(image) / 255)
    backbone.cached = False  # An entry would be about as large as the file, and no quicker to read.
    return backbone
