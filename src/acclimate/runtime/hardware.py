"""Which torch device to use, and the cheapest arithmetic that it is fast at."""

import warnings

import torch

from acclimate.errors import InputError, cause

# Only CUDA's allocator raises a class of its own.
_NO_MEMORY = ("out of memory", "ALLOC_FAILED", "can't allocate memory")


def choose_device(name: str) -> torch.device:
    if name != "auto":
        if fault := _fault(name):
            raise InputError(f"Cannot use the device {name!r}: {fault}. Try --device auto.")
        return torch.empty(0, device=name).device
    found = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if fault := _fault(found):
        warnings.warn(f"The CPU was used, as torch fails on the GPU: {fault}.", stacklevel=1)
    return torch.device("cpu" if fault else found)


def _fault(name: str) -> str:
    """A card counts as available even if it is full, or too old or new for torch. Only running something tells."""
    try:
        torch.ones(1, device=name).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        return cause(error)
    return ""


def choose_precision(name: str, device: torch.device, *, exact_on_cpu: bool = False) -> str:
    """Only the engine has int8 products, so in torch that precision is float32."""
    if name == "int8" and device.type != "cpu":
        raise InputError("The precision int8 runs on the CPU only. Pass --device cpu or --precision auto.")
    if name != "auto":
        return "float32" if name == "int8" else name
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    if device.type == "mps":
        return "float16"
    # Without the instructions, torch emulates bfloat16 many times more slowly than float32.
    return "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") and not exact_on_cpu else "float32"


def staged(batch: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Pinned, on the thread that read it, so that its copy to a GPU is quick and holds nothing up."""
    return batch.pin_memory() if device.type == "cuda" else batch


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in _NO_MEMORY)
