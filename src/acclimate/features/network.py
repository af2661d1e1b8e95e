"""Run a torch module over batches of images."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from PIL import Image

from acclimate.errors import InputError
from acclimate.features.encoder import Encoder
from acclimate.features.hardware import with_precision
from acclimate.model.recipe import Recipe
from acclimate.numerics.tensors import normalised, pooled
from acclimate.runtime.hardware import is_out_of_memory, staged

_CPU_BATCH = 8
_ACCELERATOR_BATCH = 64
_MOST_WORKERS = 16


class LoadedNetwork:
    """Takes over `module`.

    On a CPU, each core runs its own small batch: activations stay in its cache, and no core waits for
    another that is decoding. Otherwise the workers decode at once and take turns at the module.
    """

    def __init__(
        self, module: torch.nn.Module, recipe: Recipe, device: torch.device, precision: str, *, thread_safe: bool
    ) -> None:
        self._module = with_precision(module, precision).to(device)
        self._recipe, self._device, self._precision = recipe, device, precision
        self._side_by_side = thread_safe and device.type == "cpu"
        self._turn = nullcontext() if self._side_by_side else threading.Lock()
        self._cores = torch.get_num_threads()
        self._room = _CPU_BATCH if device.type == "cpu" else _ACCELERATOR_BATCH  # images that fit at a time

    @contextmanager
    def running(self, n_images: int) -> Iterator[Encoder]:
        cores = self._cores
        batch_size = min(_CPU_BATCH, math.ceil(n_images / cores)) if self._device.type == "cpu" else _ACCELERATOR_BATCH
        workers = min(cores if self._side_by_side else max(cores, 2), _MOST_WORKERS, math.ceil(n_images / batch_size))
        try:
            yield Encoder(lambda images: self._encode(images, cores // workers), batch_size, workers)
        finally:
            torch.set_num_threads(cores)

    def _encode(self, images: list[Image.Image], threads: int) -> np.ndarray:
        pixels = staged(torch.from_numpy(np.stack([np.asarray(image) for image in images])), self._device)
        with self._turn, torch.inference_mode():
            if self._side_by_side:
                torch.set_num_threads(threads)
            vectors = self._within_memory(pixels)
        if not np.isfinite(vectors).all():
            raise InputError(
                f"The backbone {self._recipe.name!r} gave NaN or infinite features in {self._precision}. "
                "Try --precision float32, or another backbone."
            )
        return vectors

    def _within_memory(self, pixels: torch.Tensor) -> np.ndarray:
        while True:
            room = min(self._room, len(pixels))
            try:
                return np.concatenate([self._through(part) for part in pixels.split(room)])
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if room == 1:
                    message = f"{self._device} has no room for {self._recipe.name}. Try --device cpu."
                    raise InputError(message) from error
            self._room = room // 2

    def _through(self, pixels: torch.Tensor) -> np.ndarray:
        pixels = pixels.to(self._device, non_blocking=self._device.type == "cuda")
        dtype = torch.float32 if self._precision == "int8" else getattr(torch, self._precision)
        batch = normalised(pixels, self._recipe.mean, self._recipe.std).to(dtype)
        return pooled(self._module(batch)).float().cpu().numpy()
