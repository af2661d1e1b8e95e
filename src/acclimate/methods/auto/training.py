"""Self-training: class means that move from the source's towards the target's, and how even the classes are."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit
from scipy.stats import entropy

from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.graph import Graph
from acclimate.model.heads import LinearHead, MappedHead
from acclimate.model.layers import Dense
from acclimate.model.parts import Head, Step
from acclimate.model.steps import Standardise, UnitLength
from acclimate.numerics.rows import class_means, nonzero, softmax, unit_rows
from acclimate.numerics.self_training import Discriminant, balancing_bias, whitening

_ROWS_TO_TRUST_A_MEAN = 10
_FEW_DIRECTIONS = 2.2
_LEAST_BALANCE = 0.25  # Even in an uneven target, a little keeps a large class from swallowing a small one.


@dataclass(frozen=True)
class Rows:
    """Both domains in one space. Every class has source rows."""

    Xs: np.ndarray
    ys: np.ndarray
    Xt: np.ndarray
    weights: np.ndarray  # of the target rows: near 0 for a stranger, and over 1 for a labelled row
    given: np.ndarray  # target labels, or -1
    usual: np.ndarray  # whether a class has its share of an even target; "unknown" and a class named later do not

    @property
    def n_classes(self) -> int:
        return len(self.usual)

    @cached_property
    def source_means(self) -> np.ndarray:
        return class_means(self.Xs, self.ys, self.n_classes)[0]

    @cached_property
    def target_mean(self) -> np.ndarray:
        return self.weights @ self.Xt / nonzero(self.weights.sum())

    def shares(self, probabilities: np.ndarray) -> np.ndarray:
        return self.weights @ probabilities / nonzero(self.weights.sum())

    def evened(self, shares: np.ndarray, evenness: float) -> np.ndarray:
        return np.where(self.usual, shares + evenness * (shares @ self.usual / self.usual.sum() - shares), shares)

    def shift(self, shares: np.ndarray) -> np.ndarray:
        """The target's mean, less the source's at the same class mix; so a missing class is not taken for a shift."""
        gap = self.target_mean - shares @ self.source_means
        return gap * self.weights.sum() / (self.weights.sum() + _ROWS_TO_TRUST_A_MEAN)


@dataclass(frozen=True)
class Guess:
    probabilities: np.ndarray
    logits: np.ndarray  # of `head`
    head: Head
    likeness: np.ndarray  # the cosine between each class's mean in the source and in the target


def self_train(
    rows: Rows,
    graph: Graph,
    prior: np.ndarray,
    evenness: float,
    constants: Constants,
    start: np.ndarray,
    source_trust: float = 1.0,
    rounds: int | None = None,
) -> Guess:
    """Rounds that each fit class means to the source and to the last round's guesses, and add `prior` to their logits.

    `start` is the classes' shares, and then the guesses count for more in each round; or else it is the first guesses.
    """
    n_classes, dtype, fixed = rows.n_classes, rows.Xt.dtype, rows.given >= 0
    centre = rows.source_means.mean(axis=0)
    # In the end a class's source rows weigh as much as an average class of the target.
    source_weights = source_trust * (1 + len(rows.Xt) / n_classes) / np.bincount(rows.ys)[rows.ys]
    model = source = Discriminant.of(unit_rows(rows.Xs - centre.astype(dtype)), rows.ys, n_classes, source_weights)
    # Few classes span few directions, where a cosine is large by chance and a share says little.
    many = (n_classes - 1) ** 2 / ((n_classes - 1) ** 2 + _FEW_DIRECTIONS**2)
    balance = constants.balance * np.interp(evenness, (0, 1), (many * _LEAST_BALANCE, 1))
    # Balancing keeps classes from merging, so an even target can bear more smoothing.
    smoothing = np.interp(evenness, (0, 1), (constants.smoothing, constants.far_smoothing))

    rounds = constants.max_iter if rounds is None else rounds
    paces = np.linspace(0, 1, rounds + 1) if start.ndim == 1 else np.ones(rounds)
    probabilities, target = start, source
    for pace in paces:
        shares = probabilities if probabilities.ndim == 1 else rows.shares(probabilities)
        origin = centre + rows.shift(rows.evened(shares, evenness))
        Z = unit_rows(rows.Xt - origin.astype(dtype))
        if pace:
            firm = probabilities**2  # Smoothing blurs the guesses, and blurred ones would draw the means together.
            firm *= (pace * rows.weights / firm.sum(axis=1))[:, None].astype(dtype)
            target = Discriminant.of_shares(Z, firm)
            model = source + target
        project, linear = _cosine_classifier(model, constants.shrinkage, many * constants.sharpness, dtype)
        logits = linear.scores(unit_rows(project.apply(Z)))
        bias = balancing_bias(logits + prior, np.minimum(rows.weights, 1), balance * rows.usual)
        own = softmax(logits + prior + bias).astype(dtype)
        own[fixed] = np.arange(n_classes) == rows.given[fixed, None]
        probabilities = graph.smooth(own, ~fixed * smoothing)

    steps: list[Step] = [Standardise(origin), UnitLength(), project, UnitLength()]
    metric = whitening(model.within() / model.counts.sum(), constants.shrinkage)
    likeness = np.sum(unit_rows(source.means @ metric) * unit_rows(target.means @ metric), axis=1)[rows.usual]
    return Guess(probabilities, logits + bias, MappedHead(steps, replace(linear, bias=bias)), likeness)


def evenness_of(even: Guess, rows: Rows, graph: Graph, coherence: float, constants: Constants) -> float:
    """From 0 to 1, the belief that the target holds all classes in similar numbers, given a guess made under it.

    If it is true, the target yields to the balancing, and each class gets rows that resemble it. If not, the natural
    groups hold together, and the missing classes get rows that are unlike them. Few classes can pass by chance,
    and so can a target whose evidence lacks `coherence` over the graph, since that yields to any push.
    """
    shares = rows.shares(even.probabilities)[rows.usual] + 1e-9
    unevenness = np.sqrt(max(np.log(len(shares)) - entropy(shares), 0))
    evidence = even.likeness.mean() - 1.5 * unevenness - 0.9 / len(shares) - 0.35 * (1 - coherence)
    return float(expit(40 * (evidence - constants.even_bar))) * graph.worth


def _cosine_classifier(
    model: Discriminant, shrinkage: float, sharpness: float, dtype: np.dtype
) -> tuple[Dense, LinearHead]:
    """A projection, and a head for its rows at unit length.

    With two classes the projection has one dimension, where every cosine is 1 or -1. A constant coordinate keeps rows
    near the boundary unsure; it matters less as the classes grow in number.
    """
    middle, projection, means = model.solve(shrinkage)
    constant = np.sqrt(np.sum(means**2) / len(means) / max(len(means) - 1, 1))
    weights, bias = np.pad(projection, ((0, 0), (0, 1))), np.append(-middle @ projection, constant)
    directions = sharpness * np.pad(unit_rows(means).T, ((0, 1), (0, 0)))
    linear = LinearHead(directions.astype(dtype), np.zeros(len(means), dtype))
    return Dense(weights.astype(dtype), bias.astype(dtype)), linear
