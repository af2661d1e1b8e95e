"""The modules that plans are built from."""

from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.numerics.tensors import pooled

THUMBNAIL = 28


class Trunk(nn.Module):
    """A backbone in training. Its batch statistics stay as they were learned, since batches here are small."""

    def __init__(self, network: nn.Module, *, pretrained: bool, bfloat16: bool) -> None:
        super().__init__()
        self.network, self.bfloat16 = network, bfloat16
        is_transformer = any(isinstance(module, nn.LayerNorm) for module in network.modules())
        self.rate_share = 1.0 if not pretrained else 0.01 if is_transformer else 0.1

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.bfloat16):
            return pooled(self.network(images)).float()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.modules.batchnorm._BatchNorm):
                module.eval()
        return self


class Encoder(nn.Sequential):
    """The trunk, fixed scaling and a trained neck. On frozen features, the first two do nothing."""

    def __init__(self, trunk: nn.Module, scaling: nn.Module, neck: nn.Sequential) -> None:
        super().__init__()
        self.trunk, self.scaling, self.neck = trunk, scaling, neck


class HalfDropout(nn.Dropout):
    """One random number serves eight units. On a CPU, a draw for each unit takes a seventh of a small step."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or x.device.type != "cpu":
            return super().forward(x)
        coins = torch.empty(-(-x.numel() // 8), dtype=torch.int64).random_().view(torch.uint8)[: x.numel()] & 2
        return x * coins.view(x.shape).to(x.dtype)


class Committee(nn.Module):
    """Classifiers whose probabilities are averaged."""

    def __init__(self, members: list[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, z: Tensor) -> Tensor:
        return torch.stack([member(z).log_softmax(1) for member in self.members]).logsumexp(0)


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def thumbnails(images: Tensor) -> Tensor:
    """Grey and between -1 and 1, as `image_decoder` draws them."""
    return F.interpolate(images.mean(1, keepdim=True), THUMBNAIL, mode="area").clamp(-1, 1)


def image_decoder(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(width, 64 * 5 * 5),
        nn.Unflatten(1, (64, 5, 5)),
        *_normalised(64, nn.ReLU()),
        nn.ConvTranspose2d(64, 32, 5, 3, 1),
        *_normalised(32, nn.ReLU()),
        nn.ConvTranspose2d(32, 1, 2, 2, 1),
        nn.Tanh(),
    )


def image_critic() -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(1, 16, 4, 2, 1),
        nn.LeakyReLU(0.2),
        nn.Conv2d(16, 32, 4, 2, 1),
        *_normalised(32, nn.LeakyReLU(0.2)),
        nn.Conv2d(32, 64, 4, 2, 1),
        *_normalised(64, nn.LeakyReLU(0.2)),
        nn.Conv2d(64, 1, 4, 1, 1),
    )


def _normalised(channels: int, activation: nn.Module) -> list[Any]:
    # These networks run only in training, and running statistics would change in updates that are not theirs.
    return [nn.BatchNorm2d(channels, track_running_stats=False), activation]
