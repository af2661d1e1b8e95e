"""A loaded backbone, as the code that feeds it sees it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image


@dataclass(frozen=True)
class Encoder:
    """A ready function from a batch of images to their vectors; `workers` threads may call it at once."""

    encode: Callable[[list[Image.Image]], Sequence[np.ndarray] | np.ndarray]
    batch_size: int = 32
    workers: int = min(os.cpu_count() or 1, 16)
