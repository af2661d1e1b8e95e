"""LeNet's two convolutions, for small grey pictures."""

import torch
from torch import nn


class LeNet(nn.Sequential):
    """From 28 x 28 pixels between -1 and 1 to 800 features."""

    def __init__(self) -> None:
        # Pooling before the ReLU gives the same result from a quarter of the values.
        blocks = [(nn.Conv2d(*channels, 5), nn.MaxPool2d(2), nn.ReLU()) for channels in ((1, 20), (20, 50))]
        super().__init__(*blocks[0], *blocks[1], nn.Flatten())

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return super().forward(pixels[:, :1])  # Its backbone makes all three channels grey.
