"""Pillow's bicubic resizing, inside a graph, for a picture of any size."""

from typing import Any

import numpy as np

from acclimate.features.engine.graph import Graph
from acclimate.features.preprocessing import height_first
from acclimate.model.tracing import Symbol

_CUBIC, _REACH = -0.5, 2  # Pillow's kernel, and how many pixels it reaches on each side
_ONE = 2**22  # Pillow's weights are whole numbers, on this scale.
_DIGITS, _MIDDLE = np.array([[1], [2**8], [2**16]], np.int32), 128


def cubic(gap: Any, a: float) -> Any:
    """Keys' kernel of cubic convolution."""
    gap = np.abs(gap)
    near, far = ((a + 2) * gap - (a + 3)) * gap * gap + 1, (((gap - 5) * gap + 8) * gap - 4) * a
    return np.where(gap < 1, near, np.where(gap < 2, far, 0))


def resized(graph: Graph, pixels: str, size: int, channels: int) -> str:
    """From height x width x channels bytes to size x size x channels."""

    def turned(pixels: str) -> str:
        return graph.op("Transpose", pixels, perm=[1, 0, 2])

    if graph.portable:  # It always does the width first, which spares other runtimes a branch.
        return _nearly(graph, turned(_nearly(graph, turned(pixels), size, channels)), size, channels)
    tall = height_first(_length(graph, pixels, 0), _length(graph, pixels, 1), size)
    halfway = _exactly(graph, graph.transposed_if((~tall).name, pixels), size, channels)
    return graph.transposed_if(tall.name, _exactly(graph, turned(halfway), size, channels))


def _length(graph: Graph, pixels: str, axis: int) -> Any:
    return Symbol(graph, graph.op("Gather", graph.op("Shape", pixels), np.int64(axis)), np.array(1))


def _nearly(graph: Graph, pixels: str, size: int, channels: int) -> str:
    """Along the first axis, by the standard operator. A few pixels in ten thousand are one level off."""
    op, kernel = graph.op, {"mode": "cubic", "cubic_coeff_a": _CUBIC, "antialias": 1, "exclude_outside": 1}
    rows = op("Unsqueeze", graph.reshape(graph.cast(pixels, np.float32), 0, -1), np.array([0, 1]))
    rows = op(
        "Resize", rows, "", "", op("Concat", np.array([1, 1, size]), op("Shape", rows, start=3), axis=0), **kernel
    )
    levels = op("Clip", op("Floor", op("Add", rows, np.float32(0.5))), np.float32(0), np.float32(255))
    return graph.reshape(graph.cast(levels, np.uint8), size, -1, channels)


def _exactly(graph: Graph, pixels: str, size: int, channels: int) -> str:
    """Along the first axis, in Pillow's own arithmetic: an int8 network would magnify a change of one level.

    Each weight is split into three bytes, so that the pixels are multiplied as bytes, and take little memory.
    """
    op = graph.op
    taps, weights = _taps(_length(graph, pixels, 0).astype(np.float64), size)
    shifted = (weights + _MIDDLE * _DIGITS.sum()).astype(np.int32)[:, None]
    digits = graph.cast(op("Mod", op("Div", shifted.name, _DIGITS), np.int32(256)), np.uint8)
    neighbours = op("Gather", graph.reshape(pixels, 0, -1), taps.name)
    parts = op("MatMulInteger", digits, neighbours, np.uint8(_MIDDLE))
    sums = op("Add", op("MatMul", _DIGITS.T, parts), np.int32(_ONE // 2))
    levels = op("Div", op("Clip", sums, np.int32(0), np.int32(255 * _ONE)), np.int32(_ONE))
    return graph.reshape(graph.cast(levels, np.uint8), size, -1, channels)


def _taps(length: Any, size: int) -> tuple[Any, Any]:
    """For each new pixel, a row of the places of old ones, and a row of their whole-number weights."""
    scale = length / size
    stretch = np.maximum(scale, 1)
    centres = (np.arange(size)[:, None] + 0.5) * scale
    count = np.ceil(2 * _REACH * stretch)
    steps = Symbol(length.graph, length.graph.op("Range", np.float64(0), count.name, np.float64(1)), np.zeros(1))
    taps = np.maximum(np.floor(centres - _REACH * stretch + 0.5), 0) + steps
    weights = np.where(taps < length, cubic((taps - centres + 0.5) * (1 / stretch), _CUBIC), 0)
    weights = weights / weights.sum(axis=1, keepdims=True) * _ONE
    return np.minimum(taps, length - 1).astype(np.int64), np.sign(weights) * np.floor(np.abs(weights) + 0.5)
