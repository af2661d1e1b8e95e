"""Any torch module as a backbone."""

import copy
import hashlib
from collections.abc import Sequence
from typing import Any

from acclimate.errors import InputError, cause
from acclimate.features.base import Network
from acclimate.features.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from acclimate.model.recipe import Recipe
from acclimate.runtime.extras import require


class TorchBackbone(Network):
    """A module that takes n x 3 x size x size normalised pixels.

    It may return vectors, feature maps (which are averaged) or tokens (the first is used). A copy is run,
    so the module keeps its mode, device and precision. It needs the torch extra.

    Parameters
    ----------
    module
        The `torch.nn.Module`.
    size
        The side, in pixels, of the square that each image is resized to.
    mean
        Subtracted from red, green and blue, on a scale of 0 to 1. By default ImageNet's.
    std
        What they are then divided by.
    precision
        "float32", "bfloat16", "float16", or "auto" for the quickest that the device has.

    Examples
    --------
    >>> import torch
    >>> backbone = acclimate.TorchBackbone(torch.nn.Conv2d(3, 8, 5), size=16, mean=[0.5] * 3, std=[0.5] * 3)
    >>> pictures = list(torch.rand(4, 20, 20, 3).numpy())
    >>> acclimate.embed(pictures, backbone=backbone).X.shape
    (4, 8)
    """

    architecture = "module"
    thread_safe = False

    def __init__(
        self,
        module: Any,
        size: int = 224,
        mean: Sequence[float] = IMAGENET_MEAN,
        std: Sequence[float] = IMAGENET_STD,
        precision: str = "float32",
    ) -> None:
        if not isinstance(module, require("torch", "A torch module as the backbone").nn.Module):
            raise InputError(f"backbone is a {type(module).__name__}; give a name, a folder or a torch module.")
        self._module = copy.deepcopy(module).eval().float().cpu()
        weights = hashlib.sha256()
        for name, tensor in self._module.state_dict().items():
            weights.update(name.encode() + tensor.numpy().tobytes())
        name = type(module).__name__
        super().__init__(Recipe("module", name, weights.hexdigest(), size, list(mean), list(std), precision))
        self._behaviour = self._probe()

    def cache_key(self) -> str:
        return hashlib.sha256(super().cache_key().encode() + self._behaviour).hexdigest()

    def trainable(self) -> Any:
        return copy.deepcopy(self._module)

    def _probe(self) -> bytes:
        """The output on fixed noise: the same weights under another forward() must not share a cache."""
        import torch

        from acclimate.numerics.tensors import pooled

        size = self.recipe.size
        noise = torch.randn(1, 3, size, size, generator=torch.Generator().manual_seed(0))
        try:
            with torch.no_grad():
                return pooled(self._module(noise)).numpy().tobytes()
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"The backbone {self.recipe.name} fails on a 3 x {size} x {size} image: {cause(error)}. "
                "Give its input size with acclimate.TorchBackbone(module, size=...)."
            ) from error
