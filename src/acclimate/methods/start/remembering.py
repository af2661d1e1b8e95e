"""What a model keeps of a fit's rows, and which of them bear on a new target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from acclimate.data.domain import UNKNOWN
from acclimate.methods.task import Labelled
from acclimate.model.memory import KeptRows, Memory
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import (
    class_means,
    column_means,
    mean_squared_distance,
    nonzero,
    ranks_in_class,
    row_keys,
    spread_sample,
    squared_lengths,
)

MOST_SOURCE_ROWS, MOST_LABELLED_ROWS, MOST_GUESSED_ROWS = 2000, 2000, 1000
_WIDEST = 1024  # features; of wider rows, fewer are kept
_ROWS_TO_COMPARE, _LEAST_PAIRS = 2000, 4
_ALIKE, _UNLIKE = 0.2, 0.4  # squared gaps between two targets, over the variance within their classes
_PAIRS_UNDERSTATE = 2.0  # the gap, being the closest rows
_BY_CHANCE = 1.5  # times the gap that sampling gives on average
_SAME_ITEM = 0.01  # of the mean squared distance; embedding a picture again moves it by less


def kept_source(Xs: np.ndarray, labels: np.ndarray, sources: np.ndarray) -> KeptRows:
    rows = _fair_sample(labels, row_keys(Xs), _room(MOST_SOURCE_ROWS, Xs))
    return KeptRows.of(Xs[rows], labels[rows], sources[rows])


@dataclass(frozen=True)
class Seen:
    """Target rows, as `Memory` describes them."""

    X: np.ndarray
    labels: np.ndarray
    given: np.ndarray
    keys: np.ndarray
    settings: np.ndarray

    @classmethod
    def in_memory(cls, memory: Memory) -> "Seen":
        return cls(memory.target.X, memory.target.labels, memory.given, memory.target_keys, memory.target.groups)

    def take(self, rows: np.ndarray) -> "Seen":
        return Seen(*(values[rows] for values in vars(self).values()))

    def labels_of(self, X: np.ndarray) -> np.ndarray:
        """The label that the user once gave each of these rows, or ""."""
        known = dict(zip(self.keys[self.given].tolist(), self.labels[self.given].tolist(), strict=True))
        return np.array([known.get(key, "") for key in row_keys(X).tolist()])

    def without(self, Xt: np.ndarray, labelled: np.ndarray) -> "Seen":
        """Less the new target's own rows. A label that is given again must not also come in by this way, since it
        could then be neither corrected nor held out."""
        again = np.isin(self.keys, row_keys(Xt))
        if len(self.X) and labelled.any():
            centre = column_means(self.X)
            distances = nearest(self.X - centre, Xt[labelled] - centre, 1)[1][:, 0]
            again |= distances < _SAME_ITEM * mean_squared_distance(np.vstack([self.X, Xt[labelled]]))
        return self.take(~again)


@dataclass(frozen=True)
class Recalled:
    earlier: Seen  # whose setting is 0 if it is the new target's
    more_source: Labelled | None = None
    more_target: Labelled | None = None


def recall(earlier: Seen, source: KeptRows, Xt: np.ndarray, guesses: np.ndarray) -> Recalled:
    """Earlier rows join the target as far as they come from its setting. Labelled rows of another are moved: to where
    the source lies, or to the target if there is no source. `guesses` are the saved model's for `Xt`."""
    if not len(earlier.X):
        return Recalled(earlier)
    sample = spread_sample(Xt, _ROWS_TO_COMPARE)
    X, joins, settings = earlier.X.copy(), np.zeros(len(earlier.X), dtype=bool), earlier.settings + 1
    for setting in np.unique(earlier.settings):
        own = earlier.settings == setting
        gap, size = _gap(earlier.X[own], earlier.labels[own], Xt[sample], guesses[sample])
        size = min(size, _gap_between_pairs(earlier.X[own], Xt[sample]))
        share = float(np.interp(size, (_ALIKE, _UNLIKE), (1, 0)))
        joins[own] = np.where(earlier.given, share > 0.5, earlier.keys % 1000 < 1000 * share)[own]
        settings[own] *= share <= 0.5
        if len(source.codes):
            gap = _gap(earlier.X[own], earlier.labels[own], source.X, source.labels)[0]
        X[own & ~joins] += gap
    moved = earlier.given & ~joins
    to_source = moved & bool(len(source.codes))
    to_target = joins | (moved & ~to_source)
    return Recalled(
        Seen(earlier.X, earlier.labels, earlier.given, earlier.keys, settings),
        Labelled(X[to_source], earlier.labels[to_source]) if to_source.any() else None,
        Labelled(X[to_target], np.where(earlier.given, earlier.labels, "")[to_target]) if to_target.any() else None,
    )


def kept_target(Xt: np.ndarray, predicted: np.ndarray, given: np.ndarray, earlier: Seen | None) -> Seen:
    """Each class keeps its newest rows, so one that has not come for a while keeps those that it had."""
    rows = np.union1d(spread_sample(Xt, 20 * MOST_GUESSED_ROWS), np.flatnonzero(given != ""))
    rows = rows[(given[rows] != "") | (predicted[rows] != UNKNOWN)]
    labels, keys = np.where(given != "", given, predicted)[rows], row_keys(Xt[rows])
    seen = Seen(Xt[rows], labels, given[rows] != "", keys, np.zeros(len(rows), dtype=int)).take(np.argsort(keys))
    if earlier:
        seen = Seen(*map(np.concatenate, zip(vars(seen).values(), vars(earlier).values(), strict=True)))
    kept = []
    for is_given, most in (True, MOST_LABELLED_ROWS), (False, MOST_GUESSED_ROWS):
        own = np.flatnonzero(seen.given == is_given)
        kept.append(own[_fair_sample(seen.labels[own], own, _room(most, Xt))])
    return seen.take(np.sort(np.concatenate(kept)))


def _gap(X: np.ndarray, labels: np.ndarray, other: np.ndarray, other_labels: np.ndarray) -> tuple[np.ndarray, float]:
    """How far the `other` rows lie from those of their class in `X`, on average. Also that gap's squared length, less
    what chance gives, over the variance within a class: infinite if too few rows share a class to tell."""
    classes, codes = np.unique(labels, return_inverse=True)
    means, counts = class_means(X, codes, len(classes))
    places = np.where(other_labels == UNKNOWN, -1, pd.Index(classes).get_indexer(other_labels))
    if not (shared := places >= 0).any():
        return np.zeros(X.shape[1]), np.inf
    other, places = other[shared], places[shared]
    other_means, other_counts = class_means(other, places, len(classes))
    both = other_counts > 0
    precisions = 1 / (1 / counts[both] + 1 / other_counts[both])
    gaps = (other_means - means)[both]
    gap = precisions @ gaps / precisions.sum()
    scatter = squared_lengths(X - means[codes]).sum() + squared_lengths(other - other_means[places]).sum()
    if not (freedom := len(X) - len(classes) + len(other) - both.sum()):
        return gap, np.inf
    return gap, float(gap @ gap / nonzero(scatter / freedom) - _BY_CHANCE / precisions.sum())


def _gap_between_pairs(X: np.ndarray, other: np.ndarray) -> float:
    """The same size, from the rows that are each other's nearest. It holds even if the guessed classes are wrong."""
    centre = column_means(X)
    forth, back = (nearest(A - centre, B - centre, 1)[0][:, 0] for A, B in ((X, other), (other, X)))
    paired = np.flatnonzero(back[forth] == np.arange(len(X)))
    if len(paired) < _LEAST_PAIRS:
        return np.inf
    gaps = other[forth[paired]] - X[paired]
    within = gaps.var(axis=0, ddof=1).sum() / 2
    return float(np.sum(gaps.mean(axis=0) ** 2) / nonzero(within) - 2 / len(paired)) * _PAIRS_UNDERSTATE


def _fair_sample(labels: np.ndarray, turns: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` rows, or one a class if that is more. The classes take turns, each with its lowest `turns` first."""
    classes, codes = np.unique(labels, return_inverse=True)
    ranks = ranks_in_class(codes, -np.argsort(np.argsort(turns)))
    return np.sort(np.lexsort((turns, ranks))[: max(size, len(classes))])


def _room(most: int, X: np.ndarray) -> int:
    return most * _WIDEST // max(X.shape[1], _WIDEST)
