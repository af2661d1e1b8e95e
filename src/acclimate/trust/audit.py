"""The audit: a random order of the target, whose first rows a person labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

LONGEST_AUDIT = 2000
_BY_CHANCE = 1e-5


@dataclass(frozen=True)
class Audit:
    """Places among the target's items or rows."""

    rows: np.ndarray = field(default_factory=lambda: np.arange(0))
    labels: np.ndarray = field(default_factory=lambda: np.array([], dtype=str))
    skipped: np.ndarray = field(default_factory=lambda: np.arange(0))  # left empty above a row that is filled in

    def among(self, kept: np.ndarray) -> "Audit":
        """Numbered among the `kept` items, which are in order, and without the others."""
        answered, skipped = np.isin(self.rows, kept), self.skipped[np.isin(self.skipped, kept)]
        return Audit(kept.searchsorted(self.rows[answered]), self.labels[answered], kept.searchsorted(skipped))

    def joined_with(self, labels: np.ndarray) -> np.ndarray:
        joined = labels.astype(object)
        joined[self.rows] = self.labels
        return joined.astype(str)


def audit_order(ids: Sequence[Any], seed: int) -> np.ndarray:
    """By a hash of each id, so that the order outlasts a rerun, another method, and items that come or go."""
    hashes = (hashlib.blake2b(f"{seed} {name}".encode(errors="replace"), digest_size=8).digest() for name in ids)
    return np.argsort(np.frombuffer(b"".join(hashes), dtype=">u8"), kind="stable")


def passed_over(answered: np.ndarray) -> np.ndarray:
    """The places with no answer that come before the last one with an answer."""
    return np.flatnonzero(~answered[: np.flatnonzero(answered).max(initial=0)])


def follows_order(answered: np.ndarray) -> bool:
    """Whether the answers lie so near the start that a sample drawn in another way would hardly ever do so."""
    places = np.flatnonzero(answered)
    earlier = np.arange(len(places))
    return bool(np.log((places.max(initial=0) + 1 - earlier) / (len(answered) - earlier)).sum() < np.log(_BY_CHANCE))
