"""An ONNX graph, written one operation at a time."""

import mmap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Value = str | np.ndarray | np.generic  # the name of an operation's result, or a constant
Shape = Sequence[int | str | None]  # A word names a length that may vary.

INPUT, WEIGHTS = "input", "weights"
_OPSET, _PORTABLE_OPSET = 23, 18  # The first with attention, and the first that resizes with antialiasing.
_INLINE_BYTES = 2**14  # Shapes, biases and scales stay in the model. The data file is then not read after loading.
_ALIGNMENT = 64


@dataclass(frozen=True)
class Program:
    """A serialised ONNX model, and the content of its external data file, which it calls `WEIGHTS`."""

    model: bytes
    weights: bytearray | mmap.mmap


class Graph:
    """It has one input. A `portable` one keeps to float32 and to operators that have long been standard.

    It ends as a `program` or as a `whole` model. Its constants move there, so that they are never held twice.
    """

    def __init__(self, dtype: type, shape: Shape, name: str = INPUT, *, portable: bool = False) -> None:
        import onnx

        self.portable, self.opset = portable, _PORTABLE_OPSET if portable else _OPSET
        self._onnx, self._nodes = onnx, list[Any]()
        self._input = self._described(name, dtype, shape)
        self._constants: dict[str, np.ndarray] = {}

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in self._constants.values())

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.op_with_outputs(1, kind, *inputs, **attributes)[0]

    def op_with_outputs(self, count: int, kind: str, *inputs: Value, **attributes: Any) -> list[str]:
        outputs = [f"{kind}_{len(self._nodes)}_{place}" for place in range(count)]
        self._nodes.append(self._onnx.helper.make_node(kind, list(map(self._name, inputs)), outputs, **attributes))
        return outputs

    def reshape(self, x: Value, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def cast(self, value: Value, dtype: Any) -> str:
        return self.op("Cast", value, to=self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def transposed_if(self, condition: str, picture: str) -> str:
        """With its first two axes swapped, or as it is."""
        helper = self._onnx.helper

        def branch(kind: str, **attributes: Any) -> Any:
            output = f"{kind}_{len(self._nodes)}_branch"
            node = helper.make_node(kind, [picture], [output], **attributes)
            return helper.make_graph([node], output, [], [self._described(output, np.uint8, [None] * 3)])

        return self.op("If", condition, then_branch=branch("Transpose", perm=[1, 0, 2]), else_branch=branch("Identity"))

    def rename(self, value: Value, name: str) -> str:
        self._nodes.append(self._onnx.helper.make_node("Identity", [self._name(value)], [name]))
        return name

    def include(self, model: Any, x: str) -> str:
        """Another ONNX model of the same opset, with one input and one output, applied to `x`."""
        other = self._onnx.compose.add_prefix_graph(model.graph, f"included_{len(self._nodes)}_", inplace=True)
        self.rename(x, other.input[0].name)
        for node in other.node:
            del node.metadata_props[:]  # These hold the paths of the code that made it.
        self._nodes += other.node
        self._constants |= {tensor.name: self._onnx.numpy_helper.to_array(tensor) for tensor in other.initializer}
        return other.output[0].name

    def program(self, output: str) -> Program:
        """With its large constants apart, where the engine reads them without a copy."""
        model, weights = self._without_constants({output: (np.float32, [1, None])}), bytearray()
        for name in list(self._constants):
            array = self._constants.pop(name)
            if array.nbytes <= _INLINE_BYTES:
                model.graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
                continue
            place = {"location": WEIGHTS, "offset": len(weights), "length": array.nbytes}
            model.graph.initializer.add(
                name=name,
                data_type=self._onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
                dims=array.shape,
                data_location="EXTERNAL",
                external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
            )
            weights += array.data
            weights += bytes(-array.nbytes % _ALIGNMENT)
        return Program(model.SerializeToString(), weights)

    def whole(self, outputs: Mapping[str, tuple[type, Shape]]) -> Any:
        """An ONNX model that holds all its constants."""
        model = self._without_constants(outputs)
        for name in list(self._constants):
            model.graph.initializer.append(self._onnx.numpy_helper.from_array(self._constants.pop(name), name))
        return model

    def _without_constants(self, outputs: Mapping[str, tuple[type, Shape]]) -> Any:
        helper = self._onnx.helper
        described = [self._described(name, *facts) for name, facts in outputs.items()]
        standard = [helper.make_opsetid("", self.opset)]
        others = [helper.make_opsetid(domain, 1) for domain in sorted({node.domain for node in self._nodes} - {""})]
        graph = helper.make_graph(self._nodes, "acclimate", [self._input], described)
        return helper.make_model(
            graph, opset_imports=standard + others, ir_version=helper.find_min_ir_version_for(standard)
        )

    def _described(self, name: str, dtype: type, shape: Shape) -> Any:
        helper = self._onnx.helper
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"constant_{len(self._constants)}"
        self._constants[name] = np.asarray(value, order="C")
        return name
