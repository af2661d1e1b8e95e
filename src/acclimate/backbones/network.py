"""Run a torch module over batches of images."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from PIL import Image

from acclimate.backbones.base import Encoder, Recipe
from acclimate.backbones.hardware import is_out_of_memory, staged, with_precision
from acclimate.errors import InputError

_CPU_BATCH = 8
_ACCELERATOR_BATCH = 64
_MOST_WORKERS = 16


@contextmanager
def running(
    module: torch.nn.Module,
    recipe: Recipe,
    device: torch.device,
    precision: str,
    n_images: int,
    *,
    thread_safe: bool,
) -> Iterator[Encoder]:
    """Take over `module` and yield its encoder.

    On a CPU, each core runs its own small batch: activations stay in its cache, and no core waits for
    another that is decoding. Otherwise the workers decode at once and take turns at the module.
    """
    module = with_precision(module, precision).to(device)
    dtype = torch.float32 if precision == "int8" else getattr(torch, precision)

    cores = torch.get_num_threads()
    side_by_side = thread_safe and device.type == "cpu"
    batch_size = min(_CPU_BATCH, math.ceil(n_images / cores)) if device.type == "cpu" else _ACCELERATOR_BATCH
    workers = min(cores if side_by_side else max(cores, 2), _MOST_WORKERS, math.ceil(n_images / batch_size))
    turn = nullcontext() if side_by_side else threading.Lock()

    most = batch_size  # images at a time that the device has room for

    def through(pixels: torch.Tensor) -> np.ndarray:
        batch = normalised(pixels.to(device, non_blocking=device.type == "cuda"), recipe)
        return pooled(module(batch.to(dtype))).float().cpu().numpy()

    def within_memory(pixels: torch.Tensor) -> np.ndarray:
        nonlocal most
        while True:
            try:
                return np.concatenate([through(part) for part in pixels.split(most)])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if most == 1:
                    raise InputError(f"{device} has no room for {recipe.name}. Try --device cpu.") from error
            most //= 2

    def encode(images: list[Image.Image]) -> np.ndarray:
        pixels = staged(torch.from_numpy(np.stack([np.asarray(image) for image in images])), device)
        with turn, torch.inference_mode():
            if side_by_side:
                torch.set_num_threads(cores // workers)
            vectors = within_memory(pixels)
        if not np.isfinite(vectors).all():
            raise InputError(
                f"The backbone {recipe.name!r} gave NaN or infinite features in {precision}. "
                "Try --precision float32, or another backbone."
            )
        return vectors

    try:
        yield Encoder(encode, batch_size, workers)
    finally:
        torch.set_num_threads(cores)


def normalised(pixels: torch.Tensor, recipe: Recipe) -> torch.Tensor:
    """From n x height x width x 3 bytes to what a network takes."""
    mean, std = (torch.tensor(v, device=pixels.device).view(1, -1, 1, 1) * 255 for v in (recipe.mean, recipe.std))
    return (pixels.permute(0, 3, 1, 2).contiguous() - mean) / std


def pooled(output: Any) -> torch.Tensor:
    """One vector an image: the mean of a feature map, or the first token of a sequence."""
    if not isinstance(output, torch.Tensor):  # The output of a transformers model, or a tuple.
        pooler_output = getattr(output, "pooler_output", None)
        output = output[0] if pooler_output is None else pooler_output
    if output.ndim == 4:
        return output.mean(dim=(2, 3))
    return output[:, 0] if output.ndim == 3 else output
