"""The state of a run, saved now and then so that the same run can carry on after an interruption."""

import json
import time
import warnings
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from acclimate.errors import InputError
from acclimate.runtime import distributed
from acclimate.storage import cache
from acclimate.storage.files import write_files

SECONDS_BETWEEN = 30


@dataclass
class Position:
    stage: int = 0
    step: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    optimiser_state: dict[str, Tensor] = field(default_factory=dict)

    def restore_optimiser(self, optimiser: torch.optim.Optimizer) -> None:
        parameters = _parameters(optimiser)
        for key, saved in self.optimiser_state.items():
            index, name = key.split(".")
            parameter = parameters[int(index)]
            # Fused optimisers walk memory in order, so their state must be laid out like the parameter.
            value = torch.empty_like(parameter).copy_(saved) if saved.ndim else saved.to(parameter.device, copy=True)
            optimiser.state[parameter][name] = value
        self.optimiser_state = {}


class Checkpoints:
    """`path` must name the run: its method, parameters, backbone and data. None saves nothing, and of several
    processes only the first saves.
    """

    def __init__(self, path: Path | None, *, shared: bool = False) -> None:
        self._path = None if shared and distributed.rank() else path
        self._shared, self._saved = shared, time.monotonic()

    def restore(self, plan: nn.Module) -> Position:
        saved = distributed.from_first(self._read()) if self._shared else self._read()
        if saved is None:
            return Position()
        position, tensors = saved
        plan.load_state_dict(_under("plan/", tensors))
        position.optimiser_state = _under("optimiser/", tensors)
        return position

    def save_if_due(self, plan: nn.Module, optimiser: torch.optim.Optimizer, at: Position) -> None:
        if self._path is None or time.monotonic() - self._saved < SECONDS_BETWEEN:
            return
        tensors = {f"plan/{name}": value for name, value in plan.state_dict().items()}
        for index, parameter in enumerate(_parameters(optimiser)):
            tensors |= {f"optimiser/{index}.{name}": value for name, value in optimiser.state[parameter].items()}
        copies = {name: t.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in tensors.items()}
        position = json.dumps({"stage": at.stage, "step": at.step, "history": at.history})
        try:
            write_files({self._path: safetensors.torch.save(copies, _metadata(position, copies))})
        except InputError as error:
            warnings.warn(f"Training goes on without a checkpoint. {error}", stacklevel=2)
        cache.trim()
        self._saved = time.monotonic()

    def discard(self) -> None:
        if self._path:
            cache.remove(self._path)

    def _read(self) -> tuple[Position, dict[str, Tensor]] | None:
        """None if there is none, or it is damaged."""
        try:
            with safetensors.safe_open(self._path, framework="pt") as file:
                tensors, facts = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
            intact = facts == _metadata(facts["position"], tensors)
            return (Position(**json.loads(facts["position"])), tensors) if intact else None
        except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError):
            return None


def _metadata(position: str, tensors: dict[str, Tensor]) -> dict[str, str]:
    checksum = zlib.crc32(position.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = zlib.crc32(tensor.numpy().tobytes(), zlib.crc32(name.encode(), checksum))
    return {"position": position, "checksum": str(checksum)}


def _parameters(optimiser: torch.optim.Optimizer) -> list[Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
