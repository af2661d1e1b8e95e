"""The base of everything that a model file can hold."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from acclimate.numerics.rows import CACHED_CELLS, blocks

# Above this many numbers, a step's output is kept in float32. A block always enters in float64.
_LARGE = 2**24
_MOST_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class Part:
    """A frozen record of arrays, plain values and other parts.

    Its kind and field names are the file format: changing one needs a new format version.
    """

    kinds: ClassVar[dict[str, type["Part"]]] = {}
    kind: ClassVar[str | None] = None

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = kind
        if kind:
            Part.kinds[kind] = cls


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
    result = X[:0]
    width = max([X.shape[1], *(step.widest() for step in steps)])
    cells = max(CACHED_CELLS, min(width * max(step.least_rows for step in steps), _MOST_CELLS))
    for rows in blocks(len(X), width, cells):
        block = X[rows].astype(np.float64, copy=False)
        for step in steps:
            block = step.apply(block)
        if rows.start == 0:
            shape = len(X), block.shape[1]
            result = np.empty(shape, dtype=np.float32 if shape[0] * shape[1] > _LARGE else np.float64)
        result[rows] = block
    return result
