"""Heavy array work on a GPU. It is written once, with the calls that NumPy and torch share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

DEVICE_CELLS = 2**25  # numbers in a block; a GPU needs large ones to be busy
_DEVICE: ContextVar[Any] = ContextVar("device", default=None)


@contextmanager
def using(device: Any) -> Iterator[None]:
    """A torch device, or None for NumPy."""
    token = _DEVICE.set(device)
    try:
        yield
    finally:
        _DEVICE.reset(token)


def has_device() -> bool:
    return _DEVICE.get() is not None


def to_device(array: np.ndarray) -> Any:
    if not has_device():
        return array
    return sys.modules["torch"].tensor(np.ascontiguousarray(array), device=_DEVICE.get())


def to_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def library_of(array: Any) -> Any:
    return np if hasattr(array, "__array_function__") else sys.modules["torch"]
