"""The state of a run, saved now and then so that the same run can carry on after an interruption."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from acclimate.files import write_files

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
    """`path` must name the run: its method, parameters, backbone and data. None saves nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._saved = path, time.monotonic()

    def restore(self, plan: nn.Module) -> Position:
        if self._path is None:
            return Position()
        try:
            with safetensors.safe_open(self._path, framework="pt") as file:
                position = Position(**json.loads(file.metadata()["position"]))
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError):
            return Position()  # There is none, or it is damaged.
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
        write_files({self._path: safetensors.torch.save(copies, {"position": position})})
        self._saved = time.monotonic()

    def discard(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)


def _parameters(optimiser: torch.optim.Optimizer) -> list[Tensor]:
    return [parameter for group in optimiser.param_groups for parameter in group["params"]]


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
