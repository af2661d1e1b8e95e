"""Trained layers to a model file's parts, which need no PyTorch, and back again."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from acclimate.methods.deep.networks import Committee
from acclimate.model.heads import AveragedHead, LinearHead, MappedHead
from acclimate.model.layers import BatchNorm, Dense, Rectify
from acclimate.model.parts import Head, Step
from acclimate.model.steps import Standardise, UnitLength


class Scaling(nn.Module):
    """The fixed steps between a trunk and its neck."""

    def __init__(self, steps: list[Step]) -> None:
        super().__init__()
        self.unit = any(isinstance(step, UnitLength) for step in steps)
        last = next((step for step in steps if isinstance(step, Standardise)), Standardise(0.0))
        self.centre, self.scale = (nn.Buffer(_tensor(value)) for value in (last.centre, last.scale))

    def forward(self, z: Tensor) -> Tensor:
        return ((nn.functional.normalize(z) if self.unit else z) - self.centre) / self.scale


def as_steps(layers: Any) -> list[Step]:
    return [_as_step(layer) for layer in layers if not isinstance(layer, nn.Dropout)]


def as_head(classifier: nn.Module) -> Head:
    if isinstance(classifier, Committee):
        return AveragedHead([as_head(member) for member in classifier.members])
    if isinstance(classifier, nn.Sequential):
        *hidden, last = classifier
        return MappedHead(as_steps(hidden), as_head(last))
    return LinearHead(_array(classifier.weight.T), _array(classifier.bias))


def with_inputs(head: Any, width: int) -> Head:
    """A network's head for rows of another width. Added columns get no weight."""
    if isinstance(head, AveragedHead):
        return AveragedHead([with_inputs(member, width) for member in head.heads])
    first: Any = head.steps[0] if isinstance(head, MappedHead) else head
    first = replace(first, weights=np.pad(first.weights, ((0, width), (0, 0)))[:width].copy())
    return MappedHead([first, *head.steps[1:]], head.head) if isinstance(head, MappedHead) else first


def as_layers(steps: list[Step]) -> nn.Sequential:
    return nn.Sequential(*map(_as_layer, steps))


def as_classifier(head: Any) -> nn.Module:
    if isinstance(head, AveragedHead):
        return Committee([as_classifier(member) for member in head.heads])
    if isinstance(head, MappedHead):
        return as_layers(head.steps).append(as_classifier(head.head))
    return _as_layer(Dense(head.weights, head.bias))


def _as_step(layer: nn.Module) -> Step:
    if isinstance(layer, nn.Linear):
        return Dense(_array(layer.weight.T), _array(layer.bias))
    if isinstance(layer, nn.BatchNorm1d):
        mean, variance, scale, shift = map(_array, (layer.running_mean, layer.running_var, layer.weight, layer.bias))
        return BatchNorm(mean, variance, scale, shift, layer.eps)
    assert isinstance(layer, nn.ReLU)
    return Rectify()


def _as_layer(step: Step) -> nn.Module:
    if isinstance(step, Dense):
        layer, values = nn.Linear(*step.weights.shape), {"weight": step.weights.T, "bias": step.bias}
    elif isinstance(step, BatchNorm):
        layer = nn.BatchNorm1d(len(step.mean), step.floor)
        values = {"running_mean": step.mean, "running_var": step.variance, "weight": step.scale, "bias": step.shift}
    else:
        return nn.ReLU()
    layer.load_state_dict({name: _tensor(value) for name, value in values.items()}, strict=False)
    return layer


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()


def _tensor(value: Any) -> Tensor:
    return torch.tensor(value, dtype=torch.float32)
