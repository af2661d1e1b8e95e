"""Backbones that are trained here: LeNet before training, and any backbone with the weights that a model holds."""

import copy
import hashlib
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from acclimate.errors import InputError, cause
from acclimate.features.alexnet import empty_alexnet
from acclimate.features.base import Network
from acclimate.features.encoder import Encoder
from acclimate.features.pretrained import Tower, require_transformers
from acclimate.model.layers import Weights
from acclimate.model.recipe import Recipe
from acclimate.runtime.extras import require


class _LeNet(Network):
    architecture = "lenet"
    cached = False  # It is quicker than the cache.
    from_scratch = True

    def fit_size(self, image: Image.Image) -> Image.Image:
        return super().fit_size(image.convert("L")).convert("RGB")

    def trainable(self) -> Any:
        require("torch", "The backbone lenet")
        from acclimate.features.lenet import LeNet

        return LeNet()


class UntrainedLeNet(_LeNet):
    """It has no weights yet, so its frozen features are the grey pixels."""

    def __init__(self) -> None:
        super().__init__(Recipe("plain", "lenet", "lenet-1", 28, [0.5] * 3, [0.5] * 3))

    def encoder(self, device: str, n_images: int) -> AbstractContextManager[Encoder]:
        return nullcontext(
            Encoder(lambda images: [np.asarray(i)[..., 0].ravel() / np.float32(255) for i in images], 256, 1)
        )


class _Tuned(Network):
    exact_on_cpu = True  # A stored model must give the same answers on every processor.

    def __init__(self, recipe: Recipe, weights: Weights, supplied: Any) -> None:
        self._tensors = dict(zip(weights.names, weights.tensors, strict=True))
        digest = hashlib.sha256(weights.config.encode())
        for name, tensor in self._tensors.items():
            digest.update(name.encode() + tensor.tobytes())
        super().__init__(replace(recipe, kind="tuned", name=recipe.short_name, revision=digest.hexdigest()))
        self._config, self._supplied = weights.config, supplied

    def _filled(self, module: Any) -> Any:
        import torch

        try:
            module.load_state_dict({name: torch.tensor(tensor) for name, tensor in self._tensors.items()})
        except RuntimeError as error:
            raise InputError(
                f"The model's weights do not fit the module given ({cause(error)}). Give a {self.recipe.name}."
            ) from error
        return module.eval()


class _TunedTower(_Tuned, Tower):
    def trainable(self) -> Any:
        require_transformers("A fine-tuned model")
        from acclimate.features.towers import unpack_tower

        return unpack_tower(self._config, self._tensors, self.recipe)


class _TunedLeNet(_Tuned, _LeNet):
    def trainable(self) -> Any:
        with require("torch", "A fine-tuned model").random.fork_rng([]):  # Making a network draws random weights.
            return self._filled(super().trainable())


class _TunedAlexNet(_Tuned):
    architecture = "alexnet"

    def trainable(self) -> Any:
        return self._filled(empty_alexnet())


class _TunedModule(_Tuned):
    architecture = "module"
    cached = thread_safe = False  # Its code is the user's, and may change.

    def trainable(self) -> Any:
        if isinstance(self._supplied, Network):
            return self._filled(self._supplied.trainable())
        if not hasattr(self._supplied, "load_state_dict"):
            raise InputError(
                f"The model holds weights for the torch module {self.recipe.name}, but a file holds no code. "
                "Give the module again: acclimate.load(path, backbone=module)."
            )
        return self._filled(copy.deepcopy(self._supplied).float().cpu())


def tuned(recipe: Recipe, weights: Weights, supplied: Any = None) -> Network:
    """`recipe` gives the preprocessing, and `supplied` the code of a user's own network."""
    kinds = _TunedTower, _TunedLeNet, _TunedAlexNet, _TunedModule
    return {kind.architecture: kind for kind in kinds}[weights.architecture](recipe, weights, supplied)
