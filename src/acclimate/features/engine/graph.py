"""An ONNX graph, written one operation at a time."""

import mmap
from dataclasses import dataclass
from typing import Any

import numpy as np

Value = str | np.ndarray | np.generic  # the name of an operation's result, or a constant

INPUT, WEIGHTS = "input", "weights"
_OPSETS, _IR_VERSION = {"": 23, "com.microsoft": 1}, 11
_INLINE_BYTES = 2**14  # Shapes, biases and scales stay in the model. The data file is then not read after loading.
_ALIGNMENT = 64


@dataclass(frozen=True)
class Program:
    """A serialised ONNX model, and the content of its external data file, which it calls `WEIGHTS`."""

    model: bytes
    weights: bytearray | mmap.mmap


class Graph:
    """Its one input is named `INPUT`."""

    def __init__(self, dtype: type, shape: tuple[int, ...]) -> None:
        self._dtype, self._shape = np.dtype(dtype), shape
        self._nodes: list[tuple[str, list[str], list[str], dict[str, Any]]] = []
        self._inline: dict[str, np.ndarray] = {}
        self._external: dict[str, tuple[np.dtype, tuple[int, ...], dict[str, object]]] = {}
        self._weights = bytearray()

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: Value, **attributes: Any) -> list[str]:
        outputs = [f"{kind}_{len(self._nodes)}_{place}" for place in range(count)]
        self._nodes.append((kind, [self._name(value) for value in inputs], outputs, attributes))
        return outputs

    def reshape(self, x: Value, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def program(self, output: str) -> Program:
        from onnx import TensorProto, helper, numpy_helper

        constants = [numpy_helper.from_array(array, name) for name, array in self._inline.items()]
        for name, (dtype, shape, place) in self._external.items():
            kind, entries = helper.np_dtype_to_tensor_dtype(dtype), [{"key": k, "value": str(place[k])} for k in place]
            constants.append(
                TensorProto(name=name, data_type=kind, dims=shape, data_location="EXTERNAL", external_data=entries)
            )
        graph = helper.make_graph(
            [helper.make_node(kind, ins, outs, **attributes) for kind, ins, outs, attributes in self._nodes],
            "transformer",
            [helper.make_tensor_value_info(INPUT, helper.np_dtype_to_tensor_dtype(self._dtype), self._shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, None])],
            constants,
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return Program(model.SerializeToString(), self._weights)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name, array = f"constant_{len(self._inline) + len(self._external)}", np.asarray(value, order="C")
        if array.nbytes <= _INLINE_BYTES:
            self._inline[name] = array
            return name
        place = {"location": WEIGHTS, "offset": len(self._weights), "length": array.nbytes}
        self._external[name] = array.dtype, array.shape, place
        self._weights += array.data
        self._weights += bytes(-array.nbytes % _ALIGNMENT)
        return name
