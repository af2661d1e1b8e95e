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
from acclimate.model.recipe import Recipe
from acclimate.numerics.tensors import normalised, pooled
from acclimate.runtime import machine
from acclimate.runtime.hardware import choose_device, choose_precision, is_out_of_memory, staged

_CPU_BATCH = 8
_ACCELERATOR_BATCH = 64
_MOST_WORKERS = 16


class LoadedNetwork:
    """Takes over `module`.

    On a CPU, each core runs its own small batch: activations stay in its cache, and no core waits for
    another that is decoding. Otherwise the workers decode at once and take turns at the module.
    """

    def __init__(
        self, module: torch.nn.Module, recipe: Recipe, device_name: str, *, thread_safe: bool, exact_on_cpu: bool
    ) -> None:
        # A model whose features were made in int8 keeps to the CPU, wherever it is opened.
        device = choose_device("cpu" if (device_name, recipe.precision) == ("auto", "int8") else device_name)
        precision = choose_precision(recipe.precision, device, exact_on_cpu=exact_on_cpu)
        try:
            self._module = module.to(device, getattr(torch, precision))
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise _no_room(device, recipe) from error
        self._recipe, self._device, self._precision = recipe, device, precision
        self._side_by_side = thread_safe and device.type == "cpu"
        self._turn = nullcontext() if self._side_by_side else threading.Lock()
        self._threads = torch.get_num_threads()
        self._room = _CPU_BATCH if device.type == "cpu" else _ACCELERATOR_BATCH  # images that fit at a time

    @contextmanager
    def running(self, n_images: int) -> Iterator[Encoder]:
        cores = min(self._threads, machine.cores())
        batch_size = min(_CPU_BATCH, math.ceil(n_images / cores)) if self._device.type == "cpu" else _ACCELERATOR_BATCH
        workers = min(cores if self._side_by_side else max(cores, 2), _MOST_WORKERS, math.ceil(n_images / batch_size))
        threads = cores // workers if self._side_by_side else cores
        try:
            yield Encoder(lambda images: self._encode(images, threads), batch_size, workers)
        finally:
            torch.set_num_threads(self._threads)

    def _encode(self, images: list[Image.Image], threads: int) -> np.ndarray:
        pixels = staged(torch.from_numpy(np.stack([np.asarray(image) for image in images])), self._device)
        with self._turn, torch.inference_mode():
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
                    raise _no_room(self._device, self._recipe) from error
            self._room = room // 2

    def _through(self, pixels: torch.Tensor) -> np.ndarray:
        pixels = pixels.to(self._device, non_blocking=self._device.type == "cuda")
        batch = normalised(pixels, self._recipe.mean, self._recipe.std).to(getattr(torch, self._precision))
        return pooled(self._module(batch)).float().cpu().numpy()


def _no_room(device: torch.device, recipe: Recipe) -> InputError:
    return InputError(f"{device} has no room for {recipe.short_name}. Try --device cpu.")
