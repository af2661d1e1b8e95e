"""Target rows of classes that the source lacks: whether there are any, and which."""

from dataclasses import dataclass

import numpy as np

from acclimate.methods.space import Graph, Rows
from acclimate.model.heads import LinearHead, MappedHead
from acclimate.model.parts import Step, run_steps
from acclimate.model.steps import LinearMap, Standardise, UnitLength
from acclimate.numerics.fuzzy import otsu_threshold
from acclimate.numerics.rows import class_sums, unit_rows
from acclimate.numerics.self_training import Discriminant, smooth, whitening

_ROUNDS = 4
_SHRINKAGE = 1.0
_SMOOTHING = 0.8
_ROWS_TO_TRUST_A_MEAN = 2
_EDGE = 30.0  # log odds of unknown, for each unit of cosine below the threshold
# Levels of fit. 1 is that of a typical row to its own class, and 0 that of the same row to the next best.
_STRANGE, _FAMILIAR = 0.3, 0.6
_LEAST_ROWS, _LEAST_SHARE, _LEAST_COSINE, _MOST_NEXT_BEST = 50, 0.05, 0.45, 0.35


@dataclass(frozen=True)
class Unknowns:
    rejected: np.ndarray
    evident: bool  # whether the target itself shows that it has unknown classes
    strange_share: float  # of rows that fit their best class little better than a good row fits its next best
    head: MappedHead  # its best score is a row's log odds of being known


@dataclass(frozen=True)
class _Fit:
    """How well each row fits its best class."""

    labels: np.ndarray
    cosines: np.ndarray
    typical: float  # the cosine at level 1
    next_best: float  # and at level 0
    levels: np.ndarray
    threshold: float
    occupied: np.ndarray  # classes with a fair number of well fitting rows

    @classmethod
    def of(cls, similarities: np.ndarray) -> "_Fit":
        second, best = np.partition(similarities, -2, axis=1)[:, -2:].T
        split, labels = min(otsu_threshold(best), best.max()), similarities.argmax(axis=1)
        good = best >= split
        high, low = np.median(best[good]), np.median(second[good])
        low = max(low, 0.1 * high)  # Few classes point away from each other, further than a strange row does.
        counts = np.bincount(labels[good], minlength=similarities.shape[1])
        occupied = counts >= max(1, 0.15 * counts[counts > 0].mean())
        # Otsu's rule always splits, so it may not reject rows that fit well.
        threshold = min(split, low + _FAMILIAR * (high - low))
        return cls(labels, best, high, low, (best - low) / max(high - low, 1e-9), threshold, occupied)

    @property
    def strange(self) -> np.ndarray:
        return self.levels < _STRANGE

    @property
    def valley(self) -> float:
        """Rows of middling fit for each strange row. Unknown classes leave a gap, and a shift does not."""
        return float(np.sum(~self.strange & (self.levels < _FAMILIAR)) / max(self.strange.sum(), 1))


def find_unknowns(rows: Rows, graph: Graph, unknown: int | None) -> Unknowns:
    """`unknown` is the class of any labelled examples of unknowns."""
    n_classes, named = rows.anchor.shape[1], rows.ys != unknown
    source = Discriminant.of(rows.Xs[named], rows.ys[named], n_classes, 1.0)
    centre = source.means[source.counts > 0].mean(axis=0) if named.any() else np.zeros(rows.Xs.shape[1])
    metric = whitening(source.within() / len(rows.Xs) + graph.local_scatter, _SHRINKAGE)
    steps: list[Step] = [Standardise(centre), LinearMap(metric), UnitLength()]
    Z, from_source = run_steps(steps, rows.Xt), run_steps(steps, source.means) * (source.counts > 0)[:, None]
    given = np.where(rows.given == unknown, -1, rows.given)
    classes = np.flatnonzero((source.counts > 0) | np.isin(np.arange(n_classes), given))

    # Labels would lift the best rows further above the rest, which looks like a gap. Only new classes start from them.
    fits, trusted = [], np.where(source.counts[given] > 0, -1, given)
    for _ in range(_ROUNDS):
        sums, counts = class_sums(Z, trusted, n_classes)
        means = unit_rows(from_source + sums / (counts[:, None] + _ROWS_TO_TRUST_A_MEAN))[classes]
        similarities = smooth(Z @ means.T, graph.walk, _SMOOTHING * graph.support)
        # A lone class has no next best, and unrelated directions have a cosine of 0.
        fits.append(fit := _Fit.of(np.pad(similarities, ((0, 0), (0, int(len(classes) == 1))))))
        rejected = np.where(rows.given >= 0, rows.given == unknown, fit.cosines < fit.threshold)
        trusted = np.where(rejected, -1, np.where(given >= 0, given, classes[fit.labels.clip(max=len(classes) - 1)]))
    head = MappedHead(steps, LinearHead(_EDGE * means.T, np.full(len(classes), -_EDGE * fit.threshold)))
    return Unknowns(rejected, _evident(fits[0], fits[-1]), min(float(fit.strange.mean()) for fit in fits[:2]), head)


def _evident(first: _Fit, last: _Fit) -> bool:
    """A class that has merely shifted also fits badly. But then it leaves its own place empty, and no gap."""
    if len(first.labels) < _LEAST_ROWS or first.strange.mean() < _LEAST_SHARE:
        return False
    if first.typical < _LEAST_COSINE or first.next_best > _MOST_NEXT_BEST * first.typical:
        return False  # The shift is too large, or the classes are too alike, to tell.
    surplus = last.occupied[last.labels[last.strange]].sum() / max(last.strange.sum(), 1)
    if last.occupied.all():
        return bool(first.valley <= 1.1 and last.valley <= 0.9)
    return bool(first.valley <= 0.7 and last.valley <= 0.3 and surplus >= 0.45 and last.strange.mean() >= 0.25)
