"""The processes that torchrun started, which share one job."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from acclimate.errors import InputError
from acclimate.runtime.hardware import choose_device
from acclimate.runtime.settings import Runtime

_PATIENCE = timedelta(hours=24)  # One process may find its images in a cache while another embeds for hours.


@contextmanager
def joined(runtime: Runtime) -> Iterator[Runtime]:
    """Yields this process's own runtime: its own GPU, and progress only if it is the first."""
    if "LOCAL_RANK" not in os.environ:
        raise InputError("distributed=True needs a program that torchrun started.")
    device = choose_device(runtime.device)
    if device.type == "mps":  # gloo, which joins the processes, cannot carry its tensors.
        if runtime.device != "auto":
            raise InputError("Processes cannot share the device mps. Leave out torchrun, or pass --device cpu.")
        device = torch.device("cpu")
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    if ours := not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield replace(runtime, device=str(device), progress=runtime.progress and rank() == 0, leads=rank() == 0)
    finally:
        if ours:
            distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank()


def size() -> int:
    return distributed.get_world_size()


def gather(own: Any) -> list[Any]:
    """What each process gave, by rank."""
    everyones = [None] * size()
    distributed.all_gather_object(everyones, own)
    return everyones


def from_first(own: Any) -> Any:
    distributed.broadcast_object_list(box := [own], 0)
    return box[0]
