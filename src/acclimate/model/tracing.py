"""NumPy code, run on a stand-in for its input, writes itself into an ONNX graph.

So a part's arithmetic is written once, for both `predict` and `export`. It may use the operators, methods and
functions that `Symbol` has. Anything else raises a TypeError, as does a branch on the values or the number of rows.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import scipy.special
from numpy.lib.mixins import NDArrayOperatorsMixin

_OPERATORS: dict[Any, str] = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.divide: "Div",
    np.power: "Pow",
    np.matmul: "MatMul",
    np.maximum: "Max",
    np.minimum: "Min",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sign: "Sign",
    np.floor: "Floor",
    np.ceil: "Ceil",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.bitwise_and: "And",
    np.bitwise_or: "Or",
    np.invert: "Not",
}
_END = np.iinfo(np.int64).max


class Writer(Protocol):
    """A graph that is being written. A value is a constant, or the name of an operation's result."""

    portable: bool  # whether float32 stands in for float64

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str: ...

    def op_with_outputs(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]: ...

    def cast(self, value: str, dtype: Any) -> str: ...


class Symbol(NDArrayOperatorsMixin):
    """An array in a graph. NumPy works out its type and shape on `example`, whose one row stands for any number."""

    def __init__(self, graph: Writer, name: str, example: np.ndarray) -> None:
        self.graph, self.name, self.example = graph, name, np.asarray(example)
        self.dtype, self.shape = self.example.dtype, self.example.shape

    def op(self, kind: str, *others: Any, like: np.ndarray, **attributes: Any) -> Any:
        """An ONNX operator whose first input this is, and whose result is `like` that example."""
        inputs = (other.name if isinstance(other, Symbol) else np.asarray(other) for other in others)
        return Symbol(self.graph, self.graph.op(kind, self.name, *inputs, **attributes), like)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        return Symbol(self.graph, self._as(self, dtype), np.zeros_like(self.example, dtype))

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceSum", axis, keepdims)

    def mean(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceMean", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceMax", axis, keepdims)

    def min(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduced("ReduceMin", axis, keepdims)

    def std(self, axis: int) -> Any:
        return np.sqrt(((self - self.mean(axis, keepdims=True)) ** 2).mean(axis))

    def argmax(self, axis: int) -> Any:
        return self.op("ArgMax", like=self.example.argmax(axis), axis=axis, keepdims=0)

    def largest(self, k: int) -> tuple[Any, Any]:
        """The places and the values of each row's k largest, largest first. Ties go to the lower place."""
        values, places = self.graph.op_with_outputs(2, "TopK", self.name, np.array([k]), axis=1)
        like = self.example[:, :k]
        return Symbol(self.graph, places, np.zeros(like.shape, np.int64)), Symbol(self.graph, values, like)

    def take_from(self, array: np.ndarray) -> Any:
        """array[self], which NumPy lets no index stand in for."""
        return Symbol(self.graph, self.graph.op("Gather", self._as(array, array.dtype), self.name), array[self.example])

    def __getitem__(self, key: Any) -> Any:
        """All rows, and one index, slice or new axis after them."""
        match key:
            case (slice(start=None, stop=None, step=None), None):
                return self.op("Unsqueeze", [1], like=self.example[key])
            case (slice(start=None, stop=None, step=None), slice(start=start, stop=stop, step=None)):
                return self.op("Slice", [start or 0], [_END if stop is None else stop], [1], like=self.example[key])
            case (slice(start=None, stop=None, step=None), int() | np.ndarray() as places):
                return self.op("Gather", np.asarray(places, np.int64), like=self.example[key], axis=1)
        raise TypeError(f"the index {key} cannot be traced")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
        if method == "reduceat" and ufunc is np.maximum and options == {"axis": 1}:
            runs = map(slice, inputs[1], [*inputs[1][1:], None])
            return self._joined([self[:, run].max(axis=1, keepdims=True) for run in runs])
        if method != "__call__" or options or (out and out[0] is not self):
            return NotImplemented
        if ufunc is scipy.special.expit:
            return 1 / (1 + np.exp(-self))
        if ufunc is np.logaddexp:
            return np.maximum(*inputs) + np.log(1 + np.exp(-np.abs(inputs[0] - inputs[1])))
        if ufunc not in _OPERATORS:
            return NotImplemented
        with np.errstate(all="ignore"):
            like = ufunc(*_examples(inputs))
        dtype = np.result_type(*_examples(inputs)) if like.dtype == bool else like.dtype
        result = Symbol(self.graph, self.graph.op(_OPERATORS[ufunc], *(self._as(x, dtype) for x in inputs)), like)
        if not out:
            return result
        self.name = self._as(result, self.dtype)
        return self

    def __array_function__(self, function: Callable[..., Any], _: Any, arguments: Any, options: dict[str, Any]) -> Any:
        if options:
            return NotImplemented
        if function is np.hstack:
            return self._joined(*arguments)
        if function is np.ones_like:
            return 0 * self + 1
        if function is np.clip:
            return np.minimum(np.maximum(*arguments[:2]), arguments[2])
        if function is np.where:
            like = np.where(*_examples(arguments))
            choices = (self._as(choice, like.dtype) for choice in arguments[1:])
            return Symbol(self.graph, self.graph.op("Where", self._as(arguments[0], bool), *choices), like)
        if function is np.einsum and arguments[0] == "ij,ij->i":
            return (arguments[1] * arguments[2]).sum(axis=1)
        if function is np.einsum and arguments[0] == "ik,ikc->ic":
            return (arguments[1][:, None] @ arguments[2])[:, 0]
        return NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("a branch on the values cannot be traced")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise TypeError("a traced array has no values")

    def _reduced(self, kind: str, axis: int, keepdims: bool) -> Any:
        return self.op(kind, [axis], like=np.zeros_like(self.example).sum(axis, keepdims=keepdims), keepdims=+keepdims)

    def _joined(self, parts: Sequence[Any]) -> Any:
        like = np.hstack(_examples(parts))
        return Symbol(self.graph, self.graph.op("Concat", *(self._as(x, like.dtype) for x in parts), axis=1), like)

    def _as(self, value: Any, dtype: Any) -> Any:
        """The name of a symbol in this type, or a constant."""
        wanted = self._in_graph(dtype)
        if isinstance(value, Symbol):
            return value.name if self._in_graph(value.dtype) == wanted else self.graph.cast(value.name, wanted)
        if isinstance(value, float) and value > 0:  # A floor under a logarithm must not become 0.
            value = max(value, float(np.finfo(wanted).tiny))
        return np.asarray(value, wanted)

    def _in_graph(self, dtype: Any) -> np.dtype:
        return np.dtype(np.float32 if self.graph.portable and dtype == np.float64 else dtype)


def _examples(values: Sequence[Any]) -> list[Any]:
    return [value.example if isinstance(value, Symbol) else value for value in values]
