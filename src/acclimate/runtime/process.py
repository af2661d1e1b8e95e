"""Settings for a process that is acclimate's own, as the command line's is. The library changes none of them."""

import atexit
import gc
import math
import os

from acclimate.runtime import machine

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def prepare() -> None:
    """Call this before NumPy loads."""
    # Libraries make a great many lasting objects as they load. Searching them for garbage, then and again at exit,
    # is a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if machine.cpu_quota() < math.inf:  # BLAS, OpenMP and Arrow would each start a thread for every core of the host.
        os.environ.setdefault("OMP_NUM_THREADS", str(machine.cores()))
