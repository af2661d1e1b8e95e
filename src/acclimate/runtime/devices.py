"""Where a method's matrix work runs."""

import shutil
from contextlib import AbstractContextManager

from acclimate.numerics import devices

_ROWS_WORTH_A_GPU = 10_000


def computing_on(device: str, n_rows: int) -> AbstractContextManager[None]:
    """Sends the block's heavy matrix work to a CUDA device. MPS has no float64, so there it stays on the CPU."""
    # Loading torch takes seconds, so it is not asked on a machine with no NVIDIA driver.
    if device == "cpu" or (device == "auto" and not (n_rows >= _ROWS_WORTH_A_GPU and shutil.which("nvidia-smi"))):
        return devices.using(None)
    from acclimate.runtime.hardware import choose_device

    place = choose_device(device)
    return devices.using(place if place.type == "cuda" else None)
