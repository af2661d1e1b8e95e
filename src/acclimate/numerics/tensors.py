"""What goes into a torch network, and what is read from it."""

from typing import Any

import torch


def normalised(pixels: torch.Tensor, mean: list[float], std: list[float]) -> torch.Tensor:
    """From n x height x width x 3 bytes to what a network takes."""
    centre, scale = (torch.tensor(v, device=pixels.device).view(1, -1, 1, 1) * 255 for v in (mean, std))
    return (pixels.permute(0, 3, 1, 2).contiguous() - centre) / scale


def pooled(output: Any) -> torch.Tensor:
    """One vector an image: the mean of a feature map, or the first token of a sequence."""
    if not isinstance(output, torch.Tensor):  # The output of a transformers model, or a tuple.
        pooler_output = getattr(output, "pooler_output", None)
        output = output[0] if pooler_output is None else pooler_output
    if output.ndim == 4:
        return output.mean(dim=(2, 3))
    return output[:, 0] if output.ndim == 3 else output
