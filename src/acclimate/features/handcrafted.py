"""The features that the papers used: SURF words, HOG and LBP. They need the `handcrafted` extra."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from acclimate.errors import InputError
from acclimate.features.plain import Plain
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import content_order
from acclimate.runtime.extras import require

N_WORDS = 800
_DESCRIPTOR_WIDTH = 64
_DESCRIPTORS_FOR_CODEBOOK = 50_000
_LBP_CELLS = 4
_LBP_PATTERNS = 59  # the uniform patterns of 8 neighbours, and one bin for the rest


class SurfWords(Plain):
    """Counts of SURF descriptors by nearest codebook word. The cache holds descriptors, which suit any codebook."""

    def __init__(self) -> None:
        surf = _library("mahotas.features.surf")
        super().__init__("surf", 300, lambda image: surf.surf(_grey(image).astype(float), descriptor_only=True))
        self._descriptor_key = super().cache_key()

    def fit_size(self, image: Image.Image) -> Image.Image:
        scale = self.recipe.size / max(image.size)
        return image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))

    def cache_key(self) -> str:
        return self._descriptor_key

    @property
    def must_learn(self) -> bool:
        return self.codebook is None

    def use_codebook(self, codebook: np.ndarray | None) -> None:
        if codebook is not None and self.codebook is None:
            self.codebook = codebook
            # Counts over different codebooks cannot be compared, so the codebook is part of the revision.
            digest = hashlib.sha256(codebook.tobytes()).hexdigest()
            self.recipe = replace(self.recipe, revision=f"{digest}-{self.recipe.revision}")

    def learn(self, vectors: Sequence[np.ndarray], seed: int) -> None:
        if self.codebook is not None or not vectors:
            return
        from sklearn.cluster import MiniBatchKMeans

        descriptors = np.concatenate(vectors).reshape(-1, _DESCRIPTOR_WIDTH)
        if len(descriptors) < N_WORDS:
            raise InputError(
                f"surf found {len(descriptors)} interest points, too few for {N_WORDS} words. "
                "Give more images with more detail, or use another backbone."
            )
        sample = np.random.default_rng(seed).permutation(content_order(descriptors))[:_DESCRIPTORS_FOR_CODEBOOK]
        words = MiniBatchKMeans(N_WORDS, batch_size=4096, n_init=1, random_state=seed).fit(descriptors[sample])
        self.use_codebook(words.cluster_centers_.astype(np.float32))

    def rows(self, vectors: Sequence[np.ndarray]) -> np.ndarray:
        assert self.codebook is not None
        words = (nearest(vector.reshape(-1, _DESCRIPTOR_WIDTH), self.codebook, 1)[0][:, 0] for vector in vectors)
        return np.array([np.bincount(found, minlength=N_WORDS) for found in words], dtype=np.float32)


def hog() -> Plain:
    feature = _library("skimage.feature")
    return Plain("hog", 128, lambda image: feature.hog(_grey(image), pixels_per_cell=(16, 16), cells_per_block=(2, 2)))


def lbp() -> Plain:
    feature, size = _library("skimage.feature"), 128
    band = np.arange(size) * _LBP_CELLS // size
    first_bin = (band[:, None] * _LBP_CELLS + band) * _LBP_PATTERNS

    def describe(image: Image.Image) -> np.ndarray:
        patterns = feature.local_binary_pattern(_grey(image), 8, 1, "nri_uniform").astype(int)
        return np.bincount((first_bin + patterns).ravel(), minlength=_LBP_CELLS**2 * _LBP_PATTERNS)

    return Plain("lbp", size, describe)


def _grey(image: Image.Image) -> np.ndarray:
    return np.array(image.convert("L"))


def _library(name: str) -> Any:
    return require(name, "This backbone")
