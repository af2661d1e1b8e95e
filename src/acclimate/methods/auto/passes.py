"""One pass of self-training, under a stated belief about the target's class mix."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from acclimate.methods.space import Graph, Rows
from acclimate.model.heads import LinearHead, MappedHead
from acclimate.model.layers import Dense
from acclimate.model.parts import Step
from acclimate.model.steps import Standardise, UnitLength
from acclimate.numerics.rows import class_means, column_means, ranks_in_class, softmax, unit_rows
from acclimate.numerics.self_training import Discriminant, balancing_bias, smooth, whitening

_SHARPNESS = 15.0  # turns cosines into logits
_ROWS_TO_TRUST_A_MEAN = 10
_LABEL_WEIGHT = 10.0  # against a guessed label's 1
_RENAMING_MARGIN = 0.1  # in cosine


@dataclass(frozen=True)
class Pass:
    even: bool  # whether every class is taken to be about equally common
    centred: bool  # whether the target's mean is taken to be the source's, or is estimated with its class mix
    rounds: int
    anchor: tuple[float, float]  # the weight of the unadapted logits, in the first round and in the last
    smoothing: tuple[float, float]
    balance: float
    shrinkage: float
    unbalanced: int | None  # the unknown class, which is many classes in one and so has no usual size


@dataclass(frozen=True)
class Outcome:
    probabilities: np.ndarray
    shift: np.ndarray  # of the target from the source, at the same class mix
    head: MappedHead  # the last round's classifier, without the anchor and the graph

    @property
    def labels(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)


def self_train(rows: Rows, graph: Graph, how: Pass, start: np.ndarray | None = None, first: int = 0) -> Outcome:
    """Rounds `first` to `how.rounds`, each trusting more of the guesses before it. `start` holds the first guesses."""
    (n, n_classes), fixed = rows.anchor.shape, rows.given >= 0
    labels_given = np.eye(n_classes, dtype=rows.Xt.dtype)[rows.given[fixed]]
    source_means, source_counts = class_means(rows.Xs, rows.ys, n_classes)
    centre = source_means[source_counts > 0].mean(axis=0)
    # The geometric mean of equal rows and equal domains, doubled since the source's labels are true.
    source_weight = 2 * (n / len(rows.ys)) ** 0.5
    source = Discriminant.of(unit_rows(rows.Xs - centre.astype(rows.Xs.dtype)), rows.ys, n_classes, source_weight)
    balanced = np.arange(n_classes) != how.unbalanced
    shift = column_means(rows.Xt) - centre if how.centred else np.zeros_like(centre)

    probabilities = start
    for done in range(first, how.rounds + 1):
        weights, labels, along = _LABEL_WEIGHT * fixed, rows.given, done / how.rounds
        if probabilities is not None:
            labels = probabilities.argmax(axis=1)
            trusted = ranks_in_class(labels, probabilities.max(axis=1)) < np.bincount(labels)[labels] * along
            weights = np.where(fixed, weights, trusted)
            if not how.centred:
                shift = estimated_shift(rows, probabilities)
        Z = unit_rows(rows.Xt - (centre + shift).astype(rows.Xt.dtype))
        chosen = weights > 0
        model = source + Discriminant.of(Z[chosen], labels[chosen], n_classes, weights[chosen])
        project, linear, present = _cosine_classifier(model, how.shrinkage, Z.dtype)
        projected = unit_rows(project.apply(Z))
        logits = linear.scores(projected) + np.interp(along, (0, 1), how.anchor) * rows.anchor + rows.hints
        bias = np.zeros(n_classes)
        bias[balanced & present] = balancing_bias(logits[:, balanced & present], how.balance, even=how.even)

        own = softmax(logits + bias).astype(Z.dtype)
        own[fixed] = labels_given
        strength = np.interp(along, (0, 1), how.smoothing) * graph.support * ~fixed
        probabilities = smooth(own, graph.walk, strength)

    steps: list[Step] = [Standardise(centre + shift), UnitLength(), project]
    assert probabilities is not None
    return Outcome(probabilities, shift, MappedHead([*steps, UnitLength()], replace(linear, bias=linear.bias + bias)))


def _cosine_classifier(model: Discriminant, shrinkage: float, dtype: np.dtype) -> tuple[Dense, LinearHead, np.ndarray]:
    """A projection, a head for its rows at unit length, and which classes have rows.

    With two classes the projection has one dimension, where every cosine is 1 or -1. A constant coordinate keeps rows
    near the boundary unsure; it matters less as the classes grow in number.
    """
    middle, projection, means, present = model.solve(shrinkage)
    constant = np.sqrt(np.sum(means**2) / present.sum() / max(present.sum() - 1, 1))
    weights, bias = np.pad(projection, ((0, 0), (0, 1))), np.append(-middle @ projection, constant)
    directions = np.pad(unit_rows(means).T, ((0, 1), (0, 0)))
    linear = LinearHead(_SHARPNESS * directions.astype(dtype), np.where(present, 0, -np.inf))
    return Dense(weights.astype(dtype), bias.astype(dtype)), linear, present


def estimated_shift(rows: Rows, probabilities: np.ndarray) -> np.ndarray:
    """The target's mean, less that of the source at the same class mix; so a missing class is not taken for a shift."""
    means, counts = class_means(rows.Xs, rows.ys, probabilities.shape[1])
    shared = probabilities * (counts > 0)
    weights = shared.sum(axis=1)
    return (weights @ rows.Xt - shared.sum(axis=0) @ means) / (weights.sum() + _ROWS_TO_TRUST_A_MEAN)


def renamed(rows: Rows, probabilities: np.ndarray, shrinkage: float) -> tuple[np.ndarray, float]:
    """Self-training can find the right groups and swap two names. Match whole groups to the source's classes.

    Also returns the mean cosine between a group and its class, with each domain centred.
    """
    n_classes, labels = probabilities.shape[1], probabilities.argmax(axis=1)
    source, target = Discriminant.of(rows.Xs, rows.ys, n_classes, 1.0), Discriminant.of(rows.Xt, labels, n_classes, 1.0)
    both = np.flatnonzero((source.counts > 0) & (target.counts > 0))
    if not len(both):
        return probabilities, 0.0
    metric = whitening((source.within() + target.within()) / (len(rows.Xs) + len(rows.Xt)), shrinkage)
    ours, theirs = (unit_rows((side.means[both] - side.means[both].mean(axis=0)) @ metric) for side in (target, source))
    cosines, loyalty = ours @ theirs.T, np.where(np.isin(both, rows.given), len(both), _RENAMING_MARGIN)
    groups, classes = linear_sum_assignment(cosines + np.diag(loyalty), maximize=True)
    order = np.arange(n_classes)
    order[both[classes]] = both
    return probabilities[:, order], float(cosines[groups, classes].mean())
