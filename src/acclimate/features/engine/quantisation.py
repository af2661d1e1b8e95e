"""Linear layers in 8-bit integers.

A transformer has a few huge channels, which would leave the others with almost no bits. Turning a layer's input and
its weights by the same Hadamard rotation spreads those channels out, and leaves the product unchanged.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from acclimate.features.engine.transformer import Linear

ROTATED = 32  # channels that are turned together
ROTATION = (reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 5) / np.sqrt(ROTATED)).astype(np.float32)
_OUTPUTS_AT_ONCE = 128  # so that the work stays in a core's cache


class Int8Linear(NamedTuple):
    """rotated(x) @ weight * scale + bias."""

    weight: np.ndarray
    scale: np.ndarray
    bias: np.ndarray


def quantised(layer: Linear) -> Int8Linear:
    """Each output has its own scale, as fine as every processor can multiply exactly.

    Without VNNI, x86 adds the products of two neighbouring inputs, each up to 255, in 16 bits. So the sum of two
    neighbouring weights must fit in 8 bits, as well as each weight.
    """
    n_outputs, n_inputs = layer.weight.shape
    weight, scale = np.empty((n_inputs, n_outputs), np.int8), np.empty(n_outputs, np.float32)
    for start in range(0, n_outputs, _OUTPUTS_AT_ONCE):
        part = slice(start, start + _OUTPUTS_AT_ONCE)
        turned = (ROTATION @ layer.weight[part].T.reshape(n_inputs // ROTATED, ROTATED, -1)).reshape(n_inputs, -1)
        largest = np.maximum(np.abs(turned).max(0), np.abs(turned[::2] + turned[1::2]).max(0))
        scale[part] = np.maximum(largest / 127, np.finfo(np.float32).tiny)
        turned /= scale[part]
        weight[:, part] = np.rint(turned, out=turned)
    return Int8Linear(weight, scale, layer.bias)


def with_rotated_output(layer: Linear) -> Linear:
    weight = ROTATION @ layer.weight.reshape(-1, ROTATED, layer.weight.shape[1])
    return Linear(weight.reshape(layer.weight.shape), (layer.bias.reshape(-1, ROTATED) @ ROTATION).ravel())
