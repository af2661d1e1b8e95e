"""A transformer as an ONNX graph, for one picture or one text at a time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from acclimate.features.engine.graph import INPUT, Graph, Program
from acclimate.features.engine.quantisation import ROTATED, ROTATION, Int8Linear, quantised, with_rotated_output
from acclimate.features.engine.transformer import Block, Linear, Norm, Transformer
from acclimate.runtime import machine
from acclimate.runtime.workers import ahead

Layer = Linear | Int8Linear
_MIDDLE = np.uint8(128)  # ONNX Runtime's quickest products are of unsigned inputs and signed weights.
_MOST_READERS = 2  # Each holds a block in float32.
_LAST_AXIS = np.array([-1], np.int64)


class _ReadyBlock(NamedTuple):
    """A block with each layer in the form that it runs in."""

    attention_norm: Norm
    query_key_value: list[Layer]
    out: Layer
    feed_norm: Norm
    widen: Layer
    narrow: Layer


def image_program(model: Transformer, size: int, mean: Sequence[float], std: Sequence[float], *, int8: bool) -> Program:
    """From size x size x 3 bytes to a vector."""
    graph = Graph(np.uint8, (size, size, 3))
    return graph.program(image_vector(graph, INPUT, model, size, mean, std, int8=int8))


def image_vector(
    graph: Graph, pixels: str, model: Transformer, size: int, mean: Sequence[float], std: Sequence[float], *, int8: bool
) -> str:
    """The same inside a larger graph. The vector is the one row of a matrix."""
    assert model.patches is not None
    kernel, bias = model.patches
    side, across = kernel.shape[-1], size // kernel.shape[-1]
    rows = graph.op("Transpose", graph.reshape(pixels, across, side, across, side * 3), perm=[0, 2, 1, 3])
    squares = graph.cast(graph.reshape(rows, across**2, -1), np.float32)
    squares = graph.op("Sub", squares, np.tile(255 * np.array(mean, np.float32), side**2))
    kernel = kernel.transpose(0, 2, 3, 1) / (255 * np.array(std, np.float32))
    writer = _Writer(graph, model)
    tokens = writer.exact(squares, Linear(kernel.reshape(len(bias), -1), bias))
    if len(model.positions) > across**2:
        tokens = graph.op("Concat", np.zeros((1, len(bias)), np.float32), tokens, axis=0)
    return writer.vector(tokens, int8=int8)


def text_program(model: Transformer, *, int8: bool) -> Program:
    """From the vectors of a padded text's tokens to its own."""
    graph = Graph(np.float32, model.positions.shape)
    return graph.program(_Writer(graph, model).vector(INPUT, int8=int8))


def _ready(block: Block, *, int8: bool, first: bool) -> _ReadyBlock:
    query, key, value, out, widen, narrow = block.query, block.key, block.value, block.out, block.widen, block.narrow
    if not int8:
        return _ReadyBlock(block.attention_norm, [query, key, value], out, block.feed_norm, widen, narrow)
    # On a plain ground the first block's tokens differ very little, and rounding these two layers would erase that.
    if first:
        inputs: list[Layer] = [quantised(layer) for layer in (query, key, value)]
        return _ReadyBlock(block.attention_norm, inputs, out, block.feed_norm, widen, quantised(narrow))
    # Attention only averages the values, so `out` finds its input already rotated if they are.
    inputs = [quantised(layer) for layer in (query, key, with_rotated_output(value))]
    return _ReadyBlock(block.attention_norm, inputs, quantised(out), block.feed_norm, *map(quantised, (widen, narrow)))


class _Writer:
    """Tokens are the rows of a matrix."""

    def __init__(self, graph: Graph, model: Transformer) -> None:
        self._graph, self._op, self._model = graph, graph.op, model
        self._n_tokens, self._width = model.positions.shape

    def vector(self, tokens: str, *, int8: bool) -> str:
        model = self._model
        assert self._width % (model.n_heads * ROTATED) == 0, "a rotation of the values must stay within one head"

        def read(place: int) -> _ReadyBlock:
            return _ready(model.blocks[place](), int8=int8, first=place == 0 and model.patches is not None)

        x = self._op("Add", tokens, model.positions)
        # The blocks are read side by side, and BLAS's own threads would only fight those for the cores.
        with threadpool_limits(1, "blas"):
            for block in ahead(read, range(len(model.blocks)), min(machine.cores(), _MOST_READERS)):
                x = self._op("Add", x, self._attention(x, block))
                x = self._op("Add", x, self._feed_forward(x, block.feed_norm, block.widen, block.narrow))
        x = self._pooled(x)
        x = self._norm(x, model.final_norm) if model.final_norm else x
        return self.exact(x, model.head) if model.head else x

    def exact(self, x: str, layer: Linear) -> str:
        return self._op("Gemm", x, layer.weight, layer.bias, transB=1)

    def _attention(self, x: str, block: _ReadyBlock) -> str:
        parts = self._linear(self._norm(x, block.attention_norm), *block.query_key_value)
        return self._linear(self._graph.reshape(self._mixed(*parts), -1, self._width), block.out, rotate=False)[0]

    def _mixed(self, *query_key_value: str) -> str:
        op, reshape, heads = self._op, self._graph.reshape, self._model.n_heads
        if not self._graph.portable:
            batches = (reshape(part, 1, -1, self._width) for part in query_key_value)
            return op("Attention", *batches, q_num_heads=heads, kv_num_heads=heads)
        queries, keys, values = (
            op("Transpose", reshape(part, self._n_tokens, heads, -1), perm=order)
            for part, order in zip(query_key_value, ([1, 0, 2], [1, 2, 0], [1, 0, 2]), strict=True)
        )
        shares = op("Softmax", op("MatMul", op("Mul", queries, np.float32(math.sqrt(heads / self._width))), keys))
        return op("Transpose", op("MatMul", shares, values), perm=[1, 0, 2])

    def _gelu(self, x: str) -> str:
        op, tanh = self._op, self._model.tanh_gelu
        if not self._graph.portable:
            return op("Gelu", x, approximate="tanh" if tanh else "none")
        if tanh:
            cubic = op("Add", x, op("Mul", op("Pow", x, np.float32(3)), np.float32(0.044715)))
            gate = op("Tanh", op("Mul", cubic, np.float32(math.sqrt(2 / math.pi))))
        else:
            gate = op("Erf", op("Div", x, np.float32(math.sqrt(2))))
        return op("Mul", op("Mul", x, np.float32(0.5)), op("Add", gate, np.float32(1)))

    def _feed_forward(self, x: str, norm: Norm, widen: Layer, narrow: Layer) -> str:
        [wide] = self._linear(self._norm(x, norm), widen)
        wide = self._gelu(wide)
        return self.exact(wide, narrow) if isinstance(narrow, Linear) else self._scaled_by_token(wide, narrow)

    def _pooled(self, x: str) -> str:
        """With one query, no token needs a key or a value: the query moves to the tokens' space and averages them."""
        op, reshape, block, query = self._op, self._graph.reshape, self._model.pooling, self._model.query
        heads, tokens = self._model.n_heads, self._norm(x, block.attention_norm)
        keys, values = (layer.weight.reshape(heads, -1, self._width) for layer in (block.key, block.value))
        keys = keys / np.float32(math.sqrt(keys.shape[1]))
        if isinstance(query, int):
            asking = self.exact(op("Gather", tokens, np.array([query], np.int64)), block.query)
            probes: str | np.ndarray = reshape(op("MatMul", reshape(asking, heads, 1, -1), keys), heads, -1)
        else:
            probes = ((query @ block.query.weight.T + block.query.bias).reshape(heads, 1, -1) @ keys)[:, 0]
        # The long side comes first in both products: threads then share out whole rows, and add in the same order.
        shares = op("Softmax", op("Gemm", tokens, probes, transB=1), axis=0)
        averages = op("Transpose", op("Gemm", tokens, shares, transA=1))
        mixed = reshape(op("MatMul", reshape(averages, heads, 1, -1), values.mT), 1, -1)
        pooled = self.exact(op("Add", mixed, block.value.bias), block.out)
        if isinstance(query, int):
            pooled = op("Add", pooled, op("Gather", x, np.array([query], np.int64)))
        return op("Add", pooled, self._feed_forward(pooled, block.feed_norm, block.widen, block.narrow))

    def _norm(self, x: str, norm: Norm) -> str:
        return self._op("LayerNormalization", x, *norm, epsilon=self._model.epsilon)

    def _linear(self, x: str, *layers: Layer, rotate: bool = True) -> list[str]:
        """Layers of one kind that read the same input. In int8 it is rounded once, with one scale."""
        if rounded := [layer for layer in layers if isinstance(layer, Int8Linear)]:
            x = self._rotated(x) if rotate else x
            x, step, zero = self._graph.op_with_outputs(3, "DynamicQuantizeLinear", x)
            return [self._product(x, layer.weight, step, layer.scale, zero, "", layer.bias) for layer in rounded]
        return [self.exact(x, layer) for layer in layers if isinstance(layer, Linear)]

    def _scaled_by_token(self, x: str, layer: Int8Linear) -> str:
        """Inside a feed-forward layer a few tokens are far larger than the rest, so each has its own scale."""
        op, x = self._op, self._rotated(x)
        largest = op("Max", op("ReduceMax", x, _LAST_AXIS), op("Neg", op("ReduceMin", x, _LAST_AXIS)), np.float32(1e-6))
        steps = op("Div", largest, np.float32(127))
        x = op("QuantizeLinear", x, self._graph.reshape(steps, -1), np.full(self._n_tokens, _MIDDLE), axis=0)
        product = self._product(x, layer.weight, np.float32(1), layer.scale, _MIDDLE)
        return op("Add", op("Mul", product, steps), layer.bias)

    def _rotated(self, x: str) -> str:
        turned = self._op("MatMul", self._graph.reshape(x, -1, ROTATED), ROTATION)
        return self._graph.reshape(turned, self._n_tokens, -1)

    def _product(self, *inputs: str | np.ndarray | np.generic) -> str:
        return self._op("MatMulIntegerToFloat", *inputs, domain="com.microsoft")
