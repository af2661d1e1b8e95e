"""Where a network's inputs come from: rows in memory, or image files read as they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from acclimate.data.images import ImageItem, UnreadableImage, place_of
from acclimate.errors import InputError
from acclimate.methods.task import Trainable
from acclimate.numerics.rows import column_deviations, column_means
from acclimate.numerics.tensors import normalised

_COLUMNS_FOR_FULL_NOISE = 360  # Narrower rows get less in proportion, since few columns cannot average it out.


@dataclass(frozen=True)
class Augmentation:
    """A random affine view of each image. Shifts are shares of half the side."""

    view: tuple[float, float]  # the least and the most of the image's side that is seen
    stretch: float
    degrees: float
    shift: float
    flip: bool

    def __call__(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        n = len(images)
        least, most = np.log(self.view)
        sides = np.exp(rng.uniform(least, most, (n, 1)) + self.stretch * rng.uniform(-1, 1, (n, 2)))
        if self.flip:
            sides[:, 0] *= rng.choice([-1, 1], n)
        angle = np.radians(self.degrees) * rng.uniform(-1, 1, n)
        turn = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], 1).reshape(n, 2, 2)
        maps = np.concatenate([turn * sides[:, :, None], self.shift * rng.uniform(-1, 1, (n, 2, 1))], 2)
        grid = F.affine_grid(torch.from_numpy(maps).float().to(images.device), list(images.shape), align_corners=False)
        return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


class Store:
    """Rows in memory. `read` may run on any thread, and the other calls run on the training device."""

    streamed = False
    pass_size = 4096  # items at once, when no gradient is needed

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows

    def read(self, items: np.ndarray) -> Tensor:
        return torch.from_numpy(self._rows[items])

    def prepare(self, inputs: Tensor) -> Tensor:
        return inputs

    def augmented(self, inputs: Tensor, items: np.ndarray, rng: np.random.Generator) -> Tensor:
        return inputs


class FeatureStore(Store):
    """Frozen features, of which the first are the source's, with these labels.

    A network learns a class of few rows as so many points, and its adaptation then drives the target onto any of them.
    So the share noise / (noise + n) of the variance of a source row whose class has n is replaced at random.
    """

    def __init__(self, rows: np.ndarray, source_labels: np.ndarray, noise: float) -> None:
        super().__init__(rows)
        source = rows[: len(source_labels)]
        mean = column_means(source)
        self._mean = torch.from_numpy(mean).float()
        self._deviation = float(np.sqrt(np.mean(column_deviations(source, mean) ** 2)))
        weight = noise * min(1, rows.shape[1] / _COLUMNS_FOR_FULL_NOISE)
        self._shares = (weight / (weight + np.bincount(source_labels)[source_labels])).astype(np.float32)

    def augmented(self, inputs: Tensor, items: np.ndarray, rng: np.random.Generator) -> Tensor:
        rows = np.flatnonzero(items < len(self._shares))
        # Uniform noise is much quicker to draw than Gaussian, and its sums over many columns are the same.
        noise = (rng.random((len(rows), inputs.shape[1]), np.float32) - 0.5) * (12**0.5 * self._deviation)
        shares = self._shares[items[rows], None]
        kept, added, at = (
            torch.from_numpy(a).to(inputs.device) for a in (np.sqrt(1 - shares), np.sqrt(shares) * noise, rows)
        )
        return inputs.index_copy(0, at, self._mean.to(inputs.device).lerp(inputs[at], kept) + added)


class ImageStore(Store):
    augmentation = Augmentation((0.75, 1.0), stretch=0.05, degrees=0, shift=0.1, flip=True)
    streamed = True
    pass_size = 32

    def __init__(self, images: Sequence[ImageItem], backbone: Trainable) -> None:
        self._images, self._backbone = images, backbone

    def read(self, items: np.ndarray) -> Tensor:
        return torch.from_numpy(np.stack([self._pixels(self._images[item]) for item in items]))

    def prepare(self, inputs: Tensor) -> Tensor:
        return normalised(inputs, self._backbone.recipe.mean, self._backbone.recipe.std)

    def augmented(self, inputs: Tensor, items: np.ndarray, rng: np.random.Generator) -> Tensor:
        return self.augmentation(inputs, rng)

    def _pixels(self, image: ImageItem) -> np.ndarray:
        try:
            return np.asarray(self._backbone.read(image))
        except UnreadableImage as reason:
            raise InputError(f"Cannot read {place_of(image)} any more: {reason}. Restore it and run again.") from reason


class GreyStore(ImageStore):
    """LeNet's pictures, which are small enough to hold. A mirrored character may be another, so none is flipped."""

    augmentation = Augmentation((0.75, 1.33), stretch=0.1, degrees=10, shift=0.1, flip=False)
    streamed = False
    pass_size = 256

    def __init__(self, images: Sequence[ImageItem], backbone: Trainable) -> None:
        super().__init__(images, backbone)
        self._rows = np.stack([self._pixels(image)[None, :, :, 0].copy() for image in images])

    read = Store.read

    def prepare(self, inputs: Tensor) -> Tensor:
        return inputs / 127.5 - 1
