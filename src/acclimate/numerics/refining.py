"""From a first belief about each row's class to a better one, by the target's own groups and class mix."""

from dataclasses import dataclass

import numpy as np
import scipy

from acclimate.numerics.cells import Cells
from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.rows import class_sums, column_means, nonzero, softmax, squared_lengths, unit_rows
from acclimate.numerics.self_training import edge_weights, whitening

_COMPONENTS, _MOST_NEIGHBOURS, _ROUNDS, _PASSES = 64, 10, 4, 3
_SPARSE = 0.2, 0.35  # shares of the classes that are present
_APART = 0.75, 0.9  # shares of the variance between groups; one Gaussian cloud, cut in two, has 0.64
_LABELS_TO_OVERRULE = 3  # The belief's own worth counts as much as this many labels.


@dataclass(frozen=True)
class Refining:
    """The numbers that were chosen by their results; `benchmarks/refining.py` says what they are worth."""

    lead: float = 6.1  # of a typical row's best logit over its mean one, once the belief is scaled
    smoothing: float = 0.46  # the weight of a typical row's neighbours, against its own 1
    cohesion: float = 3.4  # turns the cosine to a class's other rows into a logit
    unbiasing: float = 0.85  # the share of a class's bias that is removed in an even target
    evenness_power: float = 0.15
    balance: float = 1.1  # how hard an even target is pushed towards equal shares
    sparsity: float = 12.0  # and how hard an uneven one sheds its smallest classes
    label_sharpness: float = 15.0  # turns the cosine to a class's labelled rows into a logit


@dataclass(frozen=True)
class Neighbourhood:
    rows: np.ndarray  # of unit length, in a metric that plays down how nearest rows differ
    indices: np.ndarray  # of each row's nearest others; a lone row is its own
    distances: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> "Neighbourhood":
        X = unit_rows(np.sqrt(X) if X.min() >= 0 else X)
        X = (X - column_means(X)).astype(np.float32)
        Z = unit_rows(X @ principal_axes([X], 0.0, _COMPONENTS)[1].astype(np.float32))
        if len(Z) == 1:
            return cls(Z, np.zeros((1, 1), dtype=int), np.zeros((1, 1)))
        steps = (Z[:, None] - Z[_nearest_others(Z, 2)[0]]).reshape(-1, Z.shape[1])
        Z = unit_rows(Z @ whitening(steps.T @ steps / len(steps), 0.5)).astype(np.float32)
        return cls(Z, *_nearest_others(Z, _MOST_NEIGHBOURS))

    def purity(self, labels: np.ndarray) -> float:
        """How often a row's two nearest others share its label."""
        return float(np.mean(labels[self.indices[:, :2]] == labels[:, None]))

    def smooth(self, values: np.ndarray, k: int, strength: float) -> np.ndarray:
        """Only rows that are among each other's k nearest are joined, so a rare class is not swamped."""
        n, k = len(values), min(k, self.indices.shape[1])
        edges = edge_weights(self.distances[:, :k]).ravel(), self.indices[:, :k].ravel(), np.arange(n + 1) * k
        graph = scipy.sparse.csr_array(edges, shape=(n, n))
        graph = graph.minimum(graph.T)
        graph *= strength / nonzero(graph.sum() / n)
        mixed = values
        for _ in range(_PASSES):
            mixed = (values + graph @ mixed) / (1 + graph.sum(axis=1)[:, None])
        return mixed


def _nearest_others(Z: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    return Cells(Z, min(k, len(Z) - 1)).nearest(Z, skip=np.arange(len(Z)))


def double_centred(logits: np.ndarray) -> np.ndarray:
    """What is left once each row's mean and each class's are taken off."""
    logits = logits - logits.mean(axis=1, keepdims=True)
    return logits - logits.mean(axis=0)


def refine(
    logits: np.ndarray, near: Neighbourhood, given: np.ndarray, worth: float = 1.0, rule: Refining = Refining()
) -> tuple[np.ndarray, float]:
    """New logits, and the trust in the old. Their scale plays no part, and a class that the belief lacks has NaN.

    `given` has the user's labels, or -1. They say how far the belief holds, beginning at its `worth` from 0 to 1, and
    the rest of the evidence is likeness to the labelled rows.
    """
    believed, labelled = ~np.isnan(logits[0]), given >= 0
    belief, trust, purity = np.zeros(logits.shape), 0.0, 1.0
    if believed.sum() > 1:
        belief[:, believed], purity = _scaled_and_smoothed(logits[:, believed], near, rule)
        trust = _trust(belief[:, believed], given, believed, worth) if labelled.any() else 1.0
    sums = class_sums(near.rows, given, len(believed))[0]
    likeness = rule.label_sharpness * (1 - trust * believed) * (near.rows @ unit_rows(sums).T)
    belief, cohesion = trust * belief, rule.cohesion * (1 - trust * (1 - purity))

    sure = _best_margins(belief)
    refined, bias = belief + likeness, np.zeros(len(believed))
    for _ in range(_ROUNDS):
        probabilities = softmax(refined)
        probabilities[labelled] = given[labelled, None] == np.arange(len(believed))
        shares = probabilities.mean(axis=0)
        n_present = _effective_number(shares)
        evenness = max(n_present - 1, 0) / max(len(shares) - 1, 1)
        # A class's bias is its logit's mean over the classes that are present, however many rows each has.
        weights = probabilities @ (1 / (shares + 0.03 / n_present))
        unbiased = belief - rule.unbiasing * evenness**rule.evenness_power * weights @ belief / weights.sum()
        evidence = unbiased + likeness + cohesion * _cosines_to_others(near.rows, probabilities)
        # Among a long list of classes, most of which are absent, one that the belief is sure of is rare but real.
        doubt = ~sums.any(axis=1) * (1 - np.interp(sure, (0.2, 1), (0, 1)) * np.interp(evenness, _SPARSE, (1, 0)))
        shedding = rule.sparsity * (1 - max(evenness, _SPARSE[0]) ** rule.evenness_power) * doubt
        for _ in range(_PASSES):
            size = n_present * softmax(evidence + bias).mean(axis=0) + 1e-4  # 1 for a typical class
            bias = (bias + shedding * np.log(size / (size + 1)) - rule.balance * evenness * np.log(size + 0.1)) / 2
        refined = evidence + bias
    return refined, trust


def _scaled_and_smoothed(logits: np.ndarray, near: Neighbourhood, rule: Refining) -> tuple[np.ndarray, float]:
    """Also how far the belief's classes are the target's natural groups."""
    centred = double_centred(logits)
    logits = logits - logits.mean(axis=1, keepdims=True)
    logits -= _collapse(logits, centred) * logits.mean(axis=0)
    # Rows that are all alike have no lead over each other, and keep the belief's labels.
    logits *= rule.lead / nonzero(np.maximum(centred.max(axis=1).mean(), 1e-3 * np.abs(logits).max()))
    per_class = len(logits) / _effective_number(softmax(logits).mean(axis=0))
    return near.smooth(logits, max(1, int(per_class / 1.6)), rule.smoothing), near.purity(centred.argmax(axis=1))


def _collapse(belief: np.ndarray, centred: np.ndarray) -> float:
    """From 0 to 1. A belief may give every row one class because that is all there is, or because of a shift.

    It is a shift as far as the rows fall into groups that lie well apart in its logits, with one for most classes.
    """
    (n, n_classes), groups = belief.shape, centred.argmax(axis=1)
    sums, counts = class_sums(centred, groups, n_classes)
    between = np.sum(squared_lengths(sums) / nonzero(counts)) / nonzero(np.sum(centred**2)) - n_classes / n
    n_groups, n_given = _effective_number(counts / n), _effective_number(np.bincount(belief.argmax(axis=1)) / n)
    signs = (between, _APART), (n_groups / n_classes, (0.5, 0.8)), (n_groups / n_given, (1.2, 1.6))
    return float(np.prod([np.interp(sign, ends, (0, 1)) for sign, ends in signs]))


def _trust(belief: np.ndarray, given: np.ndarray, believed: np.ndarray, worth: float) -> float:
    """How far, from guessing (0) to perfect (1), the belief gets the labels right, with or without its bias."""
    rows, classes = np.flatnonzero((given >= 0) & believed[given]), np.flatnonzero(believed)
    right = max(np.sum(classes[own[rows].argmax(axis=1)] == given[rows]) for own in (belief, double_centred(belief)))
    beyond_chance = (right * len(classes) - len(rows)) / (len(classes) - 1)
    return float(np.clip((beyond_chance + _LABELS_TO_OVERRULE * worth) / (len(rows) + _LABELS_TO_OVERRULE), 0, 1))


def _best_margins(belief: np.ndarray) -> np.ndarray:
    """For each class, the most by which it wins any row, over the mean of such margins."""
    ordered, best = np.sort(belief, axis=1)[:, -2:], np.zeros(belief.shape[1])
    margins = ordered[:, -1] - ordered[:, 0]
    np.maximum.at(best, belief.argmax(axis=1), margins)
    return best / nonzero(margins.mean())


def _effective_number(shares: np.ndarray) -> float:
    return float(np.exp(scipy.special.entr(shares).sum()))


def _cosines_to_others(Z: np.ndarray, probabilities: np.ndarray, steadying: float = 10.0) -> np.ndarray:
    """Of each unit row with each class's sum of the other rows, so that a small class cannot vouch for itself."""
    sums = probabilities.T @ Z
    products = Z @ sums.T
    lengths = np.maximum(squared_lengths(sums) - 2 * probabilities * products + probabilities**2, 0)
    return (products - probabilities) / np.sqrt(lengths + steadying)


def clarity(X: np.ndarray, directions: np.ndarray) -> float:
    """How many times more the rows differ along the classes' `directions`, one in each column, than along any others.

    Words that mean nothing to the backbone give about 1.
    """
    X, directions = unit_rows(X), directions - directions.mean(axis=1, keepdims=True)
    by_chance = X.var(axis=0).mean() * np.sum(directions**2)
    return float(np.sqrt((X @ directions).var(axis=0).sum() / nonzero(by_chance)))
