"""Batches of both domains. A batch depends only on the seed and the step, so a resumed run sees the same ones."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from acclimate.methods.deep.stores import Store
from acclimate.numerics.rows import evenly_spaced, ranks_in_class
from acclimate.runtime.hardware import staged
from acclimate.runtime.machine import image_workers
from acclimate.runtime.workers import ahead

SOURCE, TARGET, LABELLED = ("source",), ("target",), ("labelled",)
_MOST_READERS = 16
_ROWS_MEASURED = 2048


@dataclass(frozen=True)
class Items:
    """Positions in the store. The target's have no labels."""

    positions: np.ndarray
    labels: np.ndarray | None = None


@dataclass
class Batch:
    inputs: Tensor  # equally many of each domain, in the order that the stage names them
    rows: dict[str, Tensor]  # each input's place in its domain
    labels: dict[str, Tensor]
    done: float  # the finished share of the stage
    kept: dict[str, Any] = field(default_factory=dict)  # what one update leaves for the next

    @property
    def ramp(self) -> float:
        return 2 / (1 + math.exp(-10 * self.done)) - 1

    def of(self, domain: str) -> Tensor:
        return self.inputs.chunk(len(self.rows))[list(self.rows).index(domain)]


@dataclass(frozen=True)
class Loader:
    store: Store
    domains: dict[str, Items]
    batch_size: int
    per_class: int  # labelled items come in runs of this many of one class
    augment: bool
    device: torch.device
    rank: int = 0  # Each of several processes takes its own batch at every step.
    n_processes: int = 1

    def batches(self, names: tuple[str, ...], seed: tuple[int, ...], start: int, steps: int) -> Iterator[Batch]:
        @lru_cache(maxsize=4 * len(names))
        def order(name: str, epoch: int) -> np.ndarray:
            return self._shuffled(self.domains[name], np.random.default_rng([*seed, 1 + names.index(name), epoch]))

        def draw(name: str, step: int) -> np.ndarray:
            size = len(self.domains[name].positions)
            first, skipped = divmod(step * self.batch_size, size)
            epochs = range(first, first + math.ceil((skipped + self.batch_size) / size))
            orders = [order(name, epoch) for epoch in epochs]
            return (orders[0] if len(orders) == 1 else np.concatenate(orders))[skipped : skipped + self.batch_size]

        def read(step: int) -> tuple[dict[str, np.ndarray], np.ndarray, Tensor]:
            rows = {name: draw(name, step) for name in names}
            positions = np.concatenate([self.domains[name].positions[rows[name]] for name in names])
            return rows, positions, self._read(positions)

        turns = range(start * self.n_processes + self.rank, steps * self.n_processes, self.n_processes)
        for step, (rows, positions, raw) in enumerate(self._map(read, turns), start):
            inputs = self._prepare(raw)
            if self.augment:
                inputs = self.store.augmented(inputs, positions, np.random.default_rng([*seed, 0, turns[step - start]]))
            labels = {name: known[rows[name]] for name in names if (known := self.domains[name].labels) is not None}
            yield Batch(inputs, self._on_device(rows), self._on_device(labels), step / steps)

    @torch.no_grad()
    def through(self, network: torch.nn.Module, name: str, rows: Any = slice(None)) -> Tensor:
        """A domain's outputs in evaluation mode, with no augmentation."""
        positions, size = self.domains[name].positions[rows], self.store.pass_size
        training = network.training
        network.eval()
        parts = self._map(self._read, (positions[i : i + size] for i in range(0, len(positions), size)))
        outputs = torch.cat([network(self._prepare(raw)) for raw in parts])
        network.train(training)
        return outputs

    def sample(self, name: str) -> np.ndarray:
        """Enough of a domain's rows to measure its statistics."""
        return evenly_spaced(np.arange(len(self.domains[name].positions)), _ROWS_MEASURED)

    def _read(self, positions: np.ndarray) -> Tensor:
        raw = self.store.read(positions)
        return staged(raw, self.device) if self.store.streamed else raw

    def _prepare(self, raw: Tensor) -> Tensor:
        return self.store.prepare(raw.to(self.device, non_blocking=self.device.type == "cuda"))

    def _shuffled(self, items: Items, rng: np.random.Generator) -> np.ndarray:
        if self.per_class < 2 or items.labels is None:
            return rng.permutation(len(items.positions))
        runs = ranks_in_class(items.labels, rng.random(len(items.labels))) // self.per_class
        runs = np.unique(runs * (items.labels.max() + 1) + items.labels, return_inverse=True)[1]
        return np.argsort(rng.permutation(runs.max() + 1)[runs], kind="stable")

    def _map(self, read: Any, jobs: Iterable[Any]) -> Iterator[Any]:
        return ahead(read, jobs, min(image_workers(), _MOST_READERS)) if self.store.streamed else map(read, jobs)

    def _on_device(self, arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in arrays.items()}
