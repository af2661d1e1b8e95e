"""The few operations of the parts that take one way for arrays, and another while they are traced."""

from collections.abc import Callable
from typing import Any

import numpy as np

from acclimate.model.tracing import Symbol
from acclimate.numerics import neighbours
from acclimate.numerics.rows import blocks, squared_lengths


def in_blocks(function: Callable[[Any], np.ndarray], X: Any, *size: int) -> np.ndarray:
    """A function of rows, applied to a block at a time. `size` is the width and the cells that `blocks` takes."""
    if isinstance(X, Symbol):
        return function(X)
    return np.concatenate([function(X[rows]) for rows in blocks(len(X), *size)] or [function(X)])


def take(array: np.ndarray, places: Any) -> np.ndarray:
    return places.take_from(array) if isinstance(places, Symbol) else array[places]


def two_largest(values: Any) -> np.ndarray:
    """Of each row, the larger first."""
    return values.largest(2)[1] if isinstance(values, Symbol) else np.partition(values, -2, axis=1)[:, :-3:-1]


def nearest(queries: Any, pool: np.ndarray, k: int, search: Callable[..., Any] | None = None) -> tuple[Any, Any]:
    """As `neighbours.nearest`, or by a quicker `search` of the queries. A graph always searches the whole pool."""
    if not isinstance(queries, Symbol):
        return search(queries) if search else neighbours.nearest(queries, pool, k)
    pool = pool.astype(queries.dtype, copy=False)
    places, closeness = (queries @ pool.T - squared_lengths(pool) / 2).largest(min(k, len(pool)))
    return places, np.maximum((queries * queries).sum(axis=1, keepdims=True) - 2 * closeness, 0)
