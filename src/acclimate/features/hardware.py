"""A torch network in the arithmetic that was chosen for it."""

import torch
from scipy.linalg import hadamard

from acclimate.runtime.hardware import choose_device, choose_precision

_ROTATED = 32  # features turned together before rounding to 8 bits


def choose(device: str, precision: str, *, int8_safe: bool = False) -> tuple[torch.device, str]:
    """A model whose features were made in int8 keeps to the CPU, wherever it is opened."""
    place = choose_device("cpu" if (device, precision) == ("auto", "int8") else device)
    return place, choose_precision(precision, place, int8_safe=int8_safe)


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
