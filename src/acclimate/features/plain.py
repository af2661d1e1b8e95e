"""Backbones with no weights: a function of one image."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

from acclimate.features.base import Backbone
from acclimate.features.encoder import Encoder
from acclimate.model.recipe import SKETCH_WIDTH, Recipe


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


def pixel_sketch() -> Plain:
    """Random sums of the pixels. They keep the distances between thumbnails, but are too few to solve for one."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_256(b"sketch").digest(3072 * SKETCH_WIDTH // 8), np.uint8))
    signs = (2 * bits.astype(np.float32) - 1).reshape(SKETCH_WIDTH, -1)
    return Plain("pixel-sketch", 32, lambda image: signs @ np.asarray(image, np.float32).ravel() / 255)
