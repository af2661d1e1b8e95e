"""NumPy's and SciPy's wheels each bring a BLAS thread pool, whose idle threads spin and slow the other's."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_WORTH_A_THREAD = 2**19  # numbers in a matrix; starting one takes milliseconds while BLAS threads spin


def numpy_threads_only() -> AbstractContextManager[Any]:
    """For a short SciPy call, or a loop that alternates between the two libraries."""
    scipys = [pool["filepath"] for pool in _pools().info() if Path(pool["filepath"]).parent.name == "scipy.libs"]
    return _pools().select(filepath=scipys).limit(limits=1)


def for_both(work: Callable[..., Result], first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Result, Result]:
    """Two jobs at once, each on half the threads: faster than in turn when they are too small to share well.

    Each tuple holds a job's arguments, and starts with its matrix.
    """
    threads = thread_count()
    if threads == 1 or first[0].size < _WORTH_A_THREAD:
        return work(*first), work(*second)
    with _pools().limit(limits=threads // 2), ThreadPoolExecutor(1) as worker:
        other = worker.submit(work, *second)
        return work(*first), other.result()


def thread_count() -> int:
    """As many as BLAS may use, so that the user's limits hold for our own threads too."""
    return max((pool["num_threads"] for pool in _pools().info()), default=os.cpu_count() or 1)


@cache
def _pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the controller looks for it)

    return ThreadpoolController().select(user_api="blas")
