"""The base of everything that a model file can hold."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from acclimate.model.tracing import Symbol
from acclimate.numerics.rows import CACHED_CELLS, blocks

# Above this many numbers, a step's output is kept in float32. A block always enters in float64.
_LARGE = 2**24
_MOST_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Part:
    """A frozen record of arrays, plain values and other parts.

    Its kind and field names are the file format: changing one needs a new format version. `export` traces its
    NumPy code, unless it is not `traceable`.
    """

    kinds: ClassVar[dict[str, type["Part"]]] = {}
    kind: ClassVar[str | None] = None
    traceable: ClassVar[bool] = True

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = kind
        if kind:
            Part.kinds[kind] = cls

    def parts(self) -> Iterator["Part"]:
        """Itself, and all that it holds."""
        yield self
        for value in (getattr(self, field.name) for field in fields(self)):
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Part):
                    yield from item.parts()


class Step(Part):
    """A fitted map from rows to rows. Each row's result is independent of the others."""

    least_rows: ClassVar[int] = 256  # of a block, for its fixed costs to be small

    def apply(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def widest(self) -> int:
        """The width of the output, where that can be far more than the input's."""
        return 0


class Head(Part):
    """A fitted map from rows to a score for each class; the highest wins, and -inf is impossible."""

    def scores(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return scores


def run_steps(steps: list[Step], X: np.ndarray) -> np.ndarray:
    """Apply the steps a block at a time, so that only the input and the output are ever whole."""
    if not steps:
        return X

    def through(block: np.ndarray) -> np.ndarray:
        block = block.astype(np.float64, copy=False)
        for step in steps:
            block = step.apply(block)
        return block

    if isinstance(X, Symbol):
        return through(X).astype(np.float64)
    result = X[:0]
    width = max([X.shape[1], *(step.widest() for step in steps)])
    cells = max(CACHED_CELLS, min(width * max(step.least_rows for step in steps), _MOST_CELLS))
    for rows in blocks(len(X), width, cells):
        block = through(X[rows])
        if rows.start == 0:
            shape = len(X), block.shape[1]
            result = np.empty(shape, dtype=np.float32 if shape[0] * shape[1] > _LARGE else np.float64)
        result[rows] = block
    return result
