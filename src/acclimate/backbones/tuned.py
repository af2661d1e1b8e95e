"""Backbones that are trained here: LeNet before training, and any backbone with the weights that a model holds."""

import copy
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from acclimate.backbones.base import Backbone, Encoder, Recipe
from acclimate.errors import InputError, cause
from acclimate.model.layers import Weights


class UntrainedLeNet(Backbone):
    """It has no weights yet, so its frozen features are the grey pixels."""

    architecture = "lenet"
    cached = False

    def __init__(self) -> None:
        self.recipe = Recipe("plain", "lenet", "lenet-1", 28, [0.5] * 3, [0.5] * 3)

    def fit_size(self, image: Image.Image) -> Image.Image:
        return super().fit_size(image.convert("L")).convert("RGB")

    @contextmanager
    def encoder(self, device: str, n_images: int) -> Iterator[Encoder]:
        yield Encoder(lambda images: [np.asarray(i)[..., 0].ravel() / np.float32(255) for i in images], 256, 1)

    def trainable(self) -> Any:
        from acclimate.backbones.lenet import LeNet

        return LeNet()


class Tuned(Backbone):
    """`recipe` gives the preprocessing. `module` supplies the code of a user's own network."""

    def __init__(self, recipe: Recipe, weights: Weights, module: Any = None) -> None:
        if weights.architecture == "module" and module is None:
            raise InputError(
                f"The model holds weights for the torch module {recipe.name}, but a file holds no code. "
                "Give the module again: acclimate.load(path, backbone=module)."
            )
        digest = hashlib.sha256(weights.config.encode())
        for name, tensor in zip(weights.names, weights.tensors, strict=True):
            digest.update(name.encode() + tensor.tobytes())
        self.recipe = replace(recipe, kind="tuned", revision=digest.hexdigest())
        self.architecture, self._weights, self._module = weights.architecture, weights, module
        self.cached = weights.architecture == "transformers"  # LeNet is too quick, and a module's code may change.

    def fit_size(self, image: Image.Image) -> Image.Image:
        return UntrainedLeNet().fit_size(image) if self.architecture == "lenet" else super().fit_size(image)

    @contextmanager
    def encoder(self, device: str, n_images: int) -> Iterator[Encoder]:
        from acclimate.backbones import hardware, network

        place, precision = hardware.choose(device, self.recipe.precision)
        safe = self.architecture != "module"
        with network.running(self.trainable(), self.recipe, place, precision, n_images, thread_safe=safe) as encoder:
            yield encoder

    def trainable(self) -> Any:
        import torch

        tensors = dict(zip(self._weights.names, self._weights.tensors, strict=True))
        if self.architecture == "transformers":
            from acclimate.backbones.towers import unpack_tower

            return unpack_tower(self._weights.config, tensors)
        with torch.random.fork_rng([]):  # Making a network draws random weights.
            module = UntrainedLeNet().trainable() if self.architecture == "lenet" else self._given_module()
        try:
            module.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
        except RuntimeError as error:
            raise InputError(
                f"The model's weights do not fit the module given ({cause(error)}). Give a {self.recipe.name}."
            ) from error
        return module.eval()

    def _given_module(self) -> Any:
        if isinstance(self._module, Backbone):
            return self._module.trainable()
        if not hasattr(self._module, "load_state_dict"):
            raise InputError(f"The model was trained from the torch module {self.recipe.name}. Give that as backbone.")
        return copy.deepcopy(self._module).float().cpu()


def weights_of(network: Any, architecture: str) -> Weights:
    config, tensors = "", {name: t.detach().cpu().numpy().copy() for name, t in network.state_dict().items()}
    if architecture == "transformers":
        from acclimate.backbones.towers import pack_tower

        config, tensors = pack_tower(network)
    return Weights(architecture, config, list(tensors), list(tensors.values()))
