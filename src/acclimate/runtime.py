"""Where and how a job runs, as against what it computes."""

import shutil
from contextlib import AbstractContextManager
from dataclasses import dataclass

from acclimate.numerics import devices

_ROWS_WORTH_A_GPU = 10_000


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    cache: bool = True
    progress: bool = False
    ray: str | None = None  # the address of a cluster that embeds the images
    distributed: bool = False  # whether this is one of torchrun's processes, which share the job


def computing_on(device: str, n_rows: int) -> AbstractContextManager[None]:
    """Sends the block's heavy matrix work to a CUDA device. MPS has no float64, so there it stays on the CPU."""
    # Loading torch takes seconds, so it is not asked on a machine with no NVIDIA driver.
    if device == "cpu" or (device == "auto" and not (n_rows >= _ROWS_WORTH_A_GPU and shutil.which("nvidia-smi"))):
        return devices.using(None)
    from acclimate.backbones.hardware import choose_device

    place = choose_device(device)
    return devices.using(place if place.type == "cuda" else None)
