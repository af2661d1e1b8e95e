"""Nearest neighbours in a large pool, by searching only the k-means cells around each query."""

import numpy as np

from acclimate.numerics.devices import has_device
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import blocks, by_class, class_means, content_order, evenly_spaced

EXACT_UP_TO = 16_000  # rows in the pool
_ROWS_A_CELL, _CELLS_SEARCHED = 256, 24
_ROUNDS, _TRAINING_ROWS_A_CELL = 4, 64


class Cells:
    """Exact for a small pool, and on a GPU. The answer depends neither on the pool's order nor on other queries."""

    def __init__(self, pool: np.ndarray, k: int) -> None:
        self._pool, self._k = pool, k
        self._centres: np.ndarray | None = None

    def nearest(self, queries: np.ndarray, skip: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """As `neighbours.nearest`."""
        if len(self._pool) <= EXACT_UP_TO or self._k >= _ROWS_A_CELL // 2 or has_device():
            return nearest(queries, self._pool, self._k, skip)
        if self._centres is None:
            self._centres = self._divide()
        skip = np.full(len(queries), -1) if skip is None else skip
        parts = [self._search(queries[rows], skip[rows]) for rows in blocks(len(queries), _CELLS_SEARCHED * self._k)]
        return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])

    def _divide(self) -> np.ndarray:
        pool, n_cells = self._pool, len(self._pool) // _ROWS_A_CELL
        sample = pool[evenly_spaced(content_order(pool), _TRAINING_ROWS_A_CELL * n_cells)]
        centres = evenly_spaced(sample, n_cells)
        for _ in range(_ROUNDS):
            means, counts = class_means(sample, nearest(sample, centres, 1)[0][:, 0], len(centres))
            centres = means[counts > 0].astype(pool.dtype)
        # Each cell must be able to answer a query alone.
        centres = centres[np.bincount(nearest(pool, centres, 1)[0][:, 0], minlength=len(centres)) > self._k]
        self._members, self._bounds = by_class(np.arange(len(pool)), nearest(pool, centres, 1)[0][:, 0], len(centres))
        return centres

    def _search(self, queries: np.ndarray, skip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        assert self._centres is not None
        cells = nearest(queries, self._centres, _CELLS_SEARCHED)[0]
        indices = np.empty((cells.size, self._k), dtype=np.int64)
        distances = np.empty(indices.shape, dtype=queries.dtype)
        visits, starts = by_class(np.arange(cells.size), cells.ravel(), len(self._centres))
        for cell in np.flatnonzero(np.diff(starts)):
            own, members = visits[starts[cell] : starts[cell + 1]], self._members[slice(*self._bounds[cell : cell + 2])]
            asking = own // cells.shape[1]
            at = np.minimum(np.searchsorted(members, skip[asking]), len(members) - 1)
            left_out = np.where(members[at] == skip[asking], at, -1)
            found, distances[own] = nearest(queries[asking], self._pool[members], self._k, left_out)
            indices[own] = members[found]
        indices, distances = indices.reshape(len(queries), -1), distances.reshape(len(queries), -1)
        best = np.argsort(distances, axis=1, kind="stable")[:, : self._k]
        return np.take_along_axis(indices, best, 1), np.take_along_axis(distances, best, 1)
