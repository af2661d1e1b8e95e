"""Embedding on a Ray cluster. Ray Data spreads the batches, and runs again any whose worker dies."""

import logging
import math
import os
import pickle
import socket
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from acclimate.errors import InputError, cause
from acclimate.features.base import Backbone, Network
from acclimate.features.local import Engine, Jobs, Outcome, on_this_machine
from acclimate.runtime.extras import require

_TASK_ON_A_CPU, _TASK_ON_A_GPU = 32, 1024  # images


@contextmanager
def on_cluster(address: str, backbone: Backbone, device: str) -> Iterator[Engine]:
    with connected(address) as ray:
        resources = ray.cluster_resources()
        on_gpus = device.startswith("cuda") or (
            device == "auto" and isinstance(backbone, Network) and "GPU" in resources
        )
        if not (n_workers := int(resources.get("GPU" if on_gpus else "CPU", 0))):
            raise InputError(f"The Ray cluster at {address} has no {'GPU' if on_gpus else 'CPU'}. Change --device.")
        cores = max(1, int(resources.get("CPU", 1) // n_workers) - 1)

        def engine(jobs: Jobs) -> Generator[dict[bytes, Outcome], None, None]:
            size = min(_TASK_ON_A_GPU if on_gpus else _TASK_ON_A_CPU, math.ceil(len(jobs) / n_workers))
            placed = [(digest, item.absolute() if isinstance(item, Path) else item) for digest, item in jobs]
            tasks = [{"jobs": pickle.dumps(placed[start : start + size])} for start in range(0, len(jobs), size)]
            results = ray.data.from_items(tasks, override_num_blocks=len(tasks)).map(
                _Worker,
                fn_constructor_args=(backbone, "cuda" if on_gpus else "cpu", size),
                compute=ray.data.ActorPoolStrategy(
                    min_size=1, max_size=n_workers, initial_size=min(n_workers, len(tasks))
                ),
                num_cpus=cores,
                num_gpus=int(bool(on_gpus)),
            )
            for batch in results.iter_batches(batch_size=None):
                for outcomes in map(pickle.loads, batch["outcomes"]):
                    if isinstance(outcomes, InputError):
                        raise outcomes
                    yield outcomes

        yield engine


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """A connection that the caller already has is used, and left open."""
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray Data's actors make Ray print an error about nothing.
    require("ray.data", "--ray")
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            try:
                _connect(ray, address)
            except (OSError, ValueError, RuntimeError) as error:
                raise InputError(
                    f"Cannot reach Ray at {address!r}: {cause(error)}. Start it, or omit --ray."
                ) from error
        yield ray


def _connect(ray: Any, address: str) -> None:
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.port:  # Ray itself would keep trying for minutes.
        socket.create_connection((place.hostname, place.port), timeout=10).close()
    ray.init(address, logging_level="ERROR", log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)


class _Worker:
    """Loads the backbone once. Bad input is sent back as a result, since Ray would wrap or retry an error."""

    def __init__(self, backbone: Backbone, device: str, n_images: int) -> None:
        self._backbone, self._device, self._n_images = backbone, device, n_images
        self._stack = ExitStack()
        self._engine: Engine | None = None

    def __call__(self, task: dict[str, bytes]) -> dict[str, bytes]:
        jobs = pickle.loads(task["jobs"])
        try:
            if self._engine is None:
                self._engine = self._stack.enter_context(on_this_machine(self._backbone, self._device, self._n_images))
            for path in (item for _, item in jobs if isinstance(item, Path) and not item.is_file()):
                raise InputError(f"A Ray worker cannot see {path}. Every node needs the images at the same path.")
            result: Any = {digest: outcome for batch in self._engine(jobs) for digest, outcome in batch.items()}
        except InputError as error:
            result = InputError(str(error))
        return {"outcomes": pickle.dumps(result)}
