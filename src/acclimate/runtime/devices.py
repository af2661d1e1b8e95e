"""Where work runs, decided without loading torch wherever that is possible."""

import platform
import shutil
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from acclimate.errors import InputError
from acclimate.numerics import devices
from acclimate.runtime import machine
from acclimate.runtime.extras import needs_extra, require

_ROWS_WORTH_A_GPU = 10_000
_DRIVERS = {"nvidia": Path("/dev/nvidiactl"), "amd": Path("/dev/kfd")}


def accelerator(device: str) -> Any:
    """The torch device that `device` names or finds, or None for the CPU."""
    if device == "cpu" or (device == "auto" and not _worth_asking_torch()):
        return None
    require("torch", f"The device {device}")
    from acclimate.runtime.hardware import choose_device

    place = choose_device(device)
    return None if place.type == "cpu" else place


@contextmanager
def computing_on(device: str, n_rows: int) -> Iterator[None]:
    """Sends the block's heavy matrix work to a CUDA device. MPS has no float64, so there it stays on the CPU."""
    worth_it = device != "auto" or (n_rows >= _ROWS_WORTH_A_GPU and _has_nvidia_card())
    place = accelerator(device) if worth_it else None
    place = place if place and place.type == "cuda" else None
    try:
        with _within_quota(), devices.using(place):
            yield
    except RuntimeError as error:
        if place is None:
            raise
        from acclimate.runtime.hardware import is_out_of_memory

        if not is_out_of_memory(error):
            raise
        raise InputError(f"{place} has no room for {n_rows:,} rows. Pass --device cpu.") from error


def _within_quota() -> AbstractContextManager[Any]:
    """BLAS and OpenMP start a thread for each of the host's cores, whatever share of them a container has."""
    if machine.cpu_quota() == float("inf"):
        return nullcontext()
    from threadpoolctl import ThreadpoolController

    pools, cores = ThreadpoolController(), machine.cores()
    too_many = [pool["filepath"] for pool in pools.info() if pool["num_threads"] > cores]
    return pools.select(filepath=too_many).limit(limits=cores)


@cache
def _worth_asking_torch() -> bool:
    """Loading torch takes seconds, so it is left alone on a machine that shows no sign of a GPU."""
    if find_spec("torch") and find_spec("transformers"):
        return _has_nvidia_card() or _DRIVERS["amd"].exists() or platform.system() == "Darwin"
    if _has_nvidia_card():
        warnings.warn(needs_extra("torch", "This machine has an NVIDIA card, and using it"), stacklevel=1)
    return False


def _has_nvidia_card() -> bool:
    return _DRIVERS["nvidia"].exists() or shutil.which("nvidia-smi") is not None
