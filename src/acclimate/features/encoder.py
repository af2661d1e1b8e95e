"""A loaded backbone, as the code that feeds it sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from acclimate.runtime import machine

_MOST_LIGHT_WORKERS = 16


def light_workers() -> int:
    """Threads for short jobs, where more would only queue for Python's lock."""
    return min(machine.image_workers(), _MOST_LIGHT_WORKERS)


@dataclass(frozen=True)
class Encoder:
    """A ready function from a batch of images to their vectors; `workers` threads may call it at once."""

    encode: Callable[[list[Image.Image]], Sequence[np.ndarray] | np.ndarray]
    batch_size: int = 32
    workers: int = field(default_factory=light_workers)
