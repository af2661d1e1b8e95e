"""Running a program in ONNX Runtime."""

import math
import mmap
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np

from acclimate.features.encoder import Encoder
from acclimate.features.engine.graph import INPUT, WEIGHTS, Program
from acclimate.runtime import machine
from acclimate.runtime.memo import Memo
from acclimate.runtime.workers import ahead

Item = TypeVar("Item")
_MOST_THREADS_AN_ITEM = 16
_LARGEST_BATCH, _BATCHES_A_WORKER = 4, 32  # Small batches let the workers finish together.


class LoadedProgram:
    """Any number of threads may use it at once.

    Every item has a call of its own, so its vector does not depend on the others. With many items, each core takes
    its own: the activations stay in that core's cache, and no core waits for another. A few items share the cores.
    """

    def __init__(self, program: Program) -> None:
        self._program, self._sessions = program, Memo()
        _LOADED.add(self)

    def close(self) -> None:
        """End its threads. The next use starts them again."""
        self._sessions = Memo()

    def running(self, n_images: int) -> AbstractContextManager[Encoder]:
        run, workers = self._prepared(n_images)
        batch_size = min(_LARGEST_BATCH, math.ceil(n_images / (workers * _BATCHES_A_WORKER)))
        return nullcontext(Encoder(lambda images: [run(np.asarray(image)) for image in images], batch_size, workers))

    def map(self, as_input: Callable[[Item], np.ndarray], items: Sequence[Item]) -> list[np.ndarray]:
        run, workers = self._prepared(len(items))
        return list(ahead(lambda item: run(as_input(item)), items, workers))

    def _prepared(self, n_items: int) -> tuple[Callable[[np.ndarray], np.ndarray], int]:
        """A function of one item, and how many threads should call it."""
        team = min(machine.cores(), _MOST_THREADS_AN_ITEM)
        threads, workers = (team, 1) if 2 * n_items <= team else (1, min(machine.image_workers(), n_items))
        return partial(self._run, self._sessions.get(threads, lambda: self._open(threads))), workers

    def _run(self, session: Any, item: np.ndarray) -> np.ndarray:
        """A method, so that whoever holds it also holds the weights, which the session reads but does not own."""
        return session.run(None, {INPUT: item})[0][0]

    def _open(self, threads: int) -> Any:
        runtime, program = onnx_runtime(), self._program
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads
        # The graph is written in its quickest form. ONNX Runtime's own fusions would slow both it and its loading.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
        options.add_external_initializers_from_files_in_memory([WEIGHTS], [program.weights], [len(program.weights)])
        session = runtime.InferenceSession(program.model, options, providers=["CPUExecutionProvider"])
        if isinstance(program.weights, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            program.weights.madvise(mmap.MADV_DONTNEED)  # The session has packed nearly all into a copy of its own.
        return session


_LOADED: WeakSet[LoadedProgram] = WeakSet()


def _close_all() -> None:
    """A forked process, such as a web server's worker, has none of a session's threads, and would wait for them."""
    for program in list(_LOADED):
        program.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_all)


def open_model(model: Any) -> Any:
    """A session with ONNX Runtime's own settings, as a user's program would open it."""
    return onnx_runtime().InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])


def onnx_runtime() -> Any:
    """Its releases report their use to their maker, unless they are told not to before they load."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime
