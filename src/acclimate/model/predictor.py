"""What every fit ends in: steps for each domain, then one head."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.arrays import in_blocks
from acclimate.model.parts import Head, Part, Step, run_steps
from acclimate.numerics.rows import row_keys, softmax

_BLOCK_CELLS = 2**23  # enough queries to share the search of a large pool


@dataclass(frozen=True, eq=False)
class KnownRows(Part, kind="known-rows"):
    """Hashes of the target rows that the user labelled, sorted, with their classes."""

    keys: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, labels: np.ndarray) -> "KnownRows":
        order = np.lexsort((labels, keys))
        return cls(keys[order], labels[order])

    def look_up(self, X: np.ndarray) -> np.ndarray:
        keys = row_keys(X)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.labels[at], -1)


@dataclass(frozen=True, eq=False)
class Predictor(Part, kind="predictor"):
    source_steps: list[Step]
    target_steps: list[Step]
    head: Head
    known: KnownRows | None = None

    def transform(self, X: np.ndarray, *, source: bool = False) -> np.ndarray:
        return run_steps(self.source_steps if source else self.target_steps, X)

    def scores(self, X: np.ndarray, *, source: bool = False) -> np.ndarray:
        def of(block: np.ndarray) -> np.ndarray:
            return self.head.scores(self.transform(block, source=source).astype(np.float64, copy=False))

        scores = in_blocks(of, X, X.shape[1], _BLOCK_CELLS)
        if self.known and not source:
            labels = self.known.look_up(X)
            rows = np.flatnonzero(labels >= 0)
            best = scores[rows].max(axis=1)
            scores[rows] = -np.inf
            scores[rows, labels[rows]] = best
        return scores

    def logits(self, X: np.ndarray, *, source: bool = False) -> np.ndarray:
        return self.head.logits(self.scores(X, source=source))

    def probabilities(self, X: np.ndarray, *, source: bool = False) -> np.ndarray:
        return softmax(self.logits(X, source=source))
