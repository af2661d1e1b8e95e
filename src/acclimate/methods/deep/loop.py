"""The one training loop. It runs a plan's stages, and keeps the weights of the last step."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from acclimate.errors import CollapseError, collapsed
from acclimate.methods.deep.batches import Batch, Loader
from acclimate.methods.deep.checkpoints import Checkpoints, Position
from acclimate.methods.deep.networks import Trunk
from acclimate.runtime.progress import progress

Losses = dict[str, Tensor]
_RECORDS_A_STAGE = 20
_LEAST_STEPS_AN_EPOCH = 10


@dataclass(frozen=True)
class Update:
    """One gradient step on the sum of some losses, which changes only `modules`."""

    losses: Callable[[Batch], Losses]
    modules: list[nn.Module]
    repeat: int = 1


@dataclass(frozen=True)
class Optimiser:
    """SGD with momentum, weight decay and a falling rate; or, given `betas`, Adam at a constant rate."""

    rate: float
    betas: tuple[float, float] | None = None
    rates: dict[nn.Module, float] = field(default_factory=dict)  # exceptions to `rate`


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    domains: tuple[str, ...]
    updates: list[Update]
    optimiser: Optimiser
    at_start: Callable[[], Any] | None = None
    each_epoch: Callable[[Loader], None] | None = None  # before each pass over the target


def train(
    plan: nn.Module, stages: list[Stage], loader: Loader, seed: int, checkpoints: Checkpoints, show_progress: bool
) -> list[dict[str, Any]]:
    """Returns records of the stage, the step and each loss's mean since the record before."""
    # Convolutions take up to half the time with the channels last, but MPS's backward pass can fail on that layout.
    layout = torch.contiguous_format if loader.device.type == "mps" else torch.channels_last
    plan.to(loader.device, memory_format=layout)
    trainable = {parameter for parameter in plan.parameters() if parameter.requires_grad}
    at = checkpoints.restore(plan)
    left = sum(stage.steps for stage in stages[at.stage :]) - at.step
    title = "Resuming training" if at.stage or at.step else "Training"
    try:
        with progress(title, left, "steps", show=show_progress) as advance:
            for stage in stages[at.stage :]:
                for optimiser in _run_stage(plan, stage, trainable, loader, (seed, at.stage), at):
                    checkpoints.save_if_due(plan, optimiser, at)
                    advance(1)
                at = Position(at.stage + 1, history=at.history)
    except CollapseError:
        checkpoints.discard()
        raise
    checkpoints.discard()
    plan.eval()
    return at.history


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seeds PyTorch for the block, and then gives the caller's random state back."""
    accelerators = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(accelerators, device_type=device.type if accelerators else "cuda"):
        _seed(seed, device)
        yield


def _run_stage(
    plan: nn.Module, stage: Stage, trainable: set[Tensor], loader: Loader, seed: tuple[int, int], at: Position
) -> Iterator[torch.optim.Optimizer]:
    """Yields after each step, having moved `at` on."""
    if stage.at_start and at.step == 0:
        stage.at_start()
    modules = list(dict.fromkeys(module for update in stage.updates for module in update.modules))
    own = [[p for module in update.modules for p in module.parameters() if p in trainable] for update in stage.updates]
    plan.eval().requires_grad_(False)
    for module in modules:
        module.train()
    for parameter in (parameter for parameters in own for parameter in parameters):
        parameter.requires_grad_(True)
    optimiser = _make_optimiser(stage.optimiser, modules, loader.device)
    at.restore_optimiser(optimiser)
    updates = stage.updates if loader.n_processes == 1 else [_shared(update) for update in stage.updates]

    seeds = np.random.default_rng(seed).integers(2**63, size=(stage.steps, loader.n_processes))[:, loader.rank]
    per_step = loader.batch_size * loader.n_processes
    epoch = max(math.ceil(len(loader.domains["target"].positions) / per_step), _LEAST_STEPS_AN_EPOCH)
    recent: list[Losses] = []
    for batch in loader.batches(stage.domains, seed, at.step, stage.steps):
        _seed(int(seeds[at.step]), loader.device)
        if stage.each_epoch and at.step % epoch == 0:
            stage.each_epoch(loader)
        for group in optimiser.param_groups if stage.optimiser.betas is None else []:
            group["lr"] = group["first_lr"] * (1 + 10 * batch.done) ** -0.75
        recent.append({})
        for update, parameters in zip(updates, own, strict=True):
            for _ in range(update.repeat):
                recent[-1] |= apply_update(update, parameters, optimiser, batch)
        at.step += 1
        if at.step % math.ceil(stage.steps / _RECORDS_A_STAGE) == 0 or at.step == stage.steps:
            at.history.append({"stage": stage.name, "step": at.step} | _means(recent, stage, at))
            recent.clear()
        yield optimiser


class _Objective(nn.Module):
    def __init__(self, update: Update) -> None:
        super().__init__()
        self.trained, self.losses = nn.ModuleList(update.modules), update.losses

    def forward(self, batch: Batch) -> Losses:
        return self.losses(batch)


def _shared(update: Update) -> Update:
    """The same update, with its gradients averaged over all processes."""
    parallel = nn.parallel.DistributedDataParallel(_Objective(update), find_unused_parameters=True)
    return replace(update, losses=parallel)


def apply_update(update: Update, parameters: list[Tensor], optimiser: torch.optim.Optimizer, batch: Batch) -> Losses:
    losses = update.losses(batch)
    torch.autograd.backward(list(losses.values()), inputs=parameters)
    optimiser.step()  # It passes over parameters that have no gradient.
    for parameter in parameters:
        parameter.grad = None
    return {name: loss.detach() for name, loss in losses.items()}


def _means(recent: list[Losses], stage: Stage, at: Position) -> dict[str, float]:
    means = {name: torch.stack([losses[name] for losses in recent]).mean().item() for name in recent[0]}
    if not all(map(math.isfinite, means.values())):
        raise collapsed(f"a loss was not finite by step {at.step} of the {stage.name}")
    return means


def _make_optimiser(settings: Optimiser, modules: list[nn.Module], device: torch.device) -> torch.optim.Optimizer:
    by_rate: dict[float, list[Tensor]] = {}
    for module in modules:
        rate = settings.rates.get(module, settings.rate)
        shares = {p: part.rate_share for part in module.modules() if isinstance(part, Trunk) for p in part.parameters()}
        for parameter in (parameter for parameter in module.parameters() if parameter.requires_grad):
            by_rate.setdefault(rate * shares.get(parameter, 1), []).append(parameter)
    groups = [{"params": parameters, "lr": rate, "first_lr": rate} for rate, parameters in by_rate.items()]
    fused = device.type in ("cpu", "cuda", "mps")
    if settings.betas:
        return torch.optim.Adam(groups, betas=settings.betas, fused=fused)
    return torch.optim.SGD(groups, momentum=0.9, weight_decay=1e-3, fused=fused)


def _seed(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.manual_seed(seed)
