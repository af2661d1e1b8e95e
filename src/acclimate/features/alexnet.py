"""AlexNet up to fc7, in the layout of torchvision's published weights. Describing it does not import torch."""

import hashlib
from collections import OrderedDict
from pathlib import Path
from typing import Any

from acclimate.errors import InputError, cause
from acclimate.features.base import Network
from acclimate.features.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from acclimate.model.recipe import Recipe
from acclimate.runtime.extras import require

REVISION = "7be5be79"  # the start of the published file's SHA-256
ADDRESS = f"https://download.pytorch.org/models/alexnet-owt-{REVISION}.pth"
_CONVOLUTIONS = (  # channels in and out, kernel, stride, padding, and whether pooling follows
    (3, 64, 11, 4, 2, True),
    (64, 192, 5, 1, 2, True),
    (192, 384, 3, 1, 1, False),
    (384, 256, 3, 1, 1, False),
    (256, 256, 3, 1, 1, True),
)


class AlexNet(Network):
    """`location` is ADDRESS or a file."""

    architecture = "alexnet"

    def __init__(self, recipe: Recipe, location: str, commit: str | None = None) -> None:
        super().__init__(recipe)
        self._location = location

    def trainable(self) -> Any:
        torch, module = require("torch", "The backbone alexnet"), empty_alexnet()
        try:
            if self._location == ADDRESS:
                weights = torch.hub.load_state_dict_from_url(ADDRESS, None, "cpu", check_hash=True, weights_only=True)
            else:
                weights = torch.load(self._location, "cpu", weights_only=True)
            module.load_state_dict({name: weights[name] for name in module.state_dict()})
        except Exception as error:  # Unpickling a strange file can raise nearly anything.
            raise InputError(
                f"Cannot load AlexNet from {self._location}: {cause(error)}. A file given as --backbone must hold "
                f"the state dict of torchvision's AlexNet, as {ADDRESS} does."
            ) from error
        return module.eval()


def from_file(path: Path, precision: str) -> AlexNet:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    location, revision = str(path.resolve()), REVISION if digest.startswith(REVISION) else digest
    return AlexNet(Recipe("folder", location, revision, 224, [*IMAGENET_MEAN], [*IMAGENET_STD], precision), location)


def empty_alexnet() -> Any:
    """Its weights are not set, so making it draws no random numbers."""
    torch = require("torch", "The backbone alexnet")
    nn, layers = torch.nn, []
    with torch.device("meta"):
        for *shape, pooled in _CONVOLUTIONS:
            layers += [nn.Conv2d(*shape), nn.ReLU(), *[nn.MaxPool2d(3, 2)] * pooled]
        dense = [part for width in (256 * 6 * 6, 4096) for part in (nn.Dropout(), nn.Linear(width, 4096), nn.ReLU())]
    parts = OrderedDict(features=nn.Sequential(*layers), flatten=nn.Flatten(), classifier=nn.Sequential(*dense))
    return nn.Sequential(parts).to_empty(device="cpu")
