"""Which device to use, and the cheapest arithmetic that it is fast at."""

import torch
from scipy.linalg import hadamard

from acclimate.errors import InputError, cause

_ROTATED = 32  # features turned together before rounding to 8 bits


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        return torch.device(name)
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Cannot use the device {name!r}: {cause(error)}. Try --device auto.") from error


def choose(device: str, precision: str, *, int8_safe: bool = False) -> tuple[torch.device, str]:
    """A model whose features were made in int8 keeps to the CPU, wherever it is opened."""
    place = choose_device("cpu" if (device, precision) == ("auto", "int8") else device)
    return place, choose_precision(precision, place, int8_safe=int8_safe)


def choose_precision(name: str, device: torch.device, *, int8_safe: bool) -> str:
    if name == "int8" and device.type != "cpu":
        raise InputError("The precision int8 runs on the CPU only. Pass --device cpu or --precision auto.")
    if name != "auto":
        return name
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    if device.type == "mps":
        return "float16"
    # Without the instructions, torch emulates these formats many times more slowly than float32.
    instructions = torch.cpu.get_capabilities()
    if instructions.get("avx512_bf16"):
        return "bfloat16"
    return "int8" if int8_safe and instructions.get("avx512_vnni") else "float32"


def staged(batch: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Pinned, on the thread that read it, so that its copy to a GPU is quick and holds nothing up."""
    return batch.pin_memory() if device.type == "cuda" else batch


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS has no class of its own for this."""
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)


class Int8Linear(torch.nn.Module):
    """A linear layer in 8-bit integers, with a scale for each output and for each input row.

    Transformers have a few huge activations, which would leave the rest with almost no bits. Turning inputs
    and weights by the same Hadamard rotation spreads them out and leaves the product unchanged. Scaling
    each row by itself keeps an image's vector independent of the rest of its batch.
    """

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.rotation = torch.tensor(hadamard(_ROTATED) / _ROTATED**0.5, dtype=torch.float32)
        weight, scale = self._quantise(linear.weight.detach())
        self.weight, self.scale = weight.T, scale.T
        self.bias = torch.zeros(()) if linear.bias is None else linear.bias.detach()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows, scale = self._quantise(x)
        product = torch._int_mm(rows, self.weight).float().mul_(scale)
        return torch.addcmul(self.bias, product, self.scale, out=product).view(*x.shape[:-1], -1)

    def _quantise(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        rows = (x.reshape(-1, _ROTATED) @ self.rotation).view(-1, x.shape[-1])
        scale = rows.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12) / 127
        return rows.div_(scale).round_().to(torch.int8), scale


class PackedLinear(torch.nn.Module):
    """A float32 layer whose weights are laid out for oneDNN once, not for BLAS at every call."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), None), linear.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def with_precision(module: torch.nn.Module, precision: str) -> torch.nn.Module:
    return _with_linears(module, Int8Linear) if precision == "int8" else module.to(getattr(torch, precision))


def packed(module: torch.nn.Module) -> torch.nn.Module:
    """For float32 on an x86 CPU. Only for our own networks: others may read a layer's weights."""
    is_x86 = torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2")
    return _with_linears(module, PackedLinear) if is_x86 else module


def _with_linears(module: torch.nn.Module, kind: type) -> torch.nn.Module:
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            # Exactly Linear: torch's own attention reads the weights of its subclass directly.
            if type(child) is torch.nn.Linear and child.in_features % _ROTATED == 0:
                setattr(parent, name, kind(child))
    return module
