"""The evidence that needs no self-training: classifiers of the source, the class names, and a weight for each."""

from dataclasses import dataclass, replace

import numpy as np

from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.graph import Graph
from acclimate.methods.auto.training import Rows
from acclimate.methods.classifiers import logistic_head
from acclimate.model.heads import LinearHead, MappedHead, NearestHead
from acclimate.model.parts import Head, Step, run_steps
from acclimate.model.steps import LinearMap, Standardise, UnitLength
from acclimate.numerics.rows import by_class, column_means, content_order, nonzero, ranks_in_class
from acclimate.numerics.self_training import likeliest_mix, whitening, within_class_scatter, within_class_whitening

NEAREST = "nearest source item"
_SOURCE_ROWS_KEPT = 2000  # by the nearest-row member
_UNSHIFTED_WEIGHT = 5.0
_PENALTY = 77.0  # the C of `source-only` on 768 features, for rows whose variances sum to 1


@dataclass(frozen=True)
class Member:
    """A classifier of reduced rows, whose logits are added to the others'."""

    name: str
    head: Head
    logits: np.ndarray  # of the target
    weight: float

    @classmethod
    def of(cls, name: str, head: Head, rows: Rows, weight: float) -> "Member":
        return cls(name, head, head.scores(rows.Xt).astype(rows.Xt.dtype), weight)


@dataclass(frozen=True)
class Mix:
    """What the gap between the domains' means says, before any row is labelled."""

    shares: np.ndarray  # of the classes in the target
    shifted: float  # from 0 to 1, how much of the gap between classes' scores is put down to a shift
    by_chance: float  # from 0 to 1, how much of the gap two samples of one domain would show

    @classmethod
    def of(cls, rows: Rows, variance: float) -> "Mix":
        within = within_class_scatter(rows.Xs, rows.ys)
        whiten = whitening(within, 1.0)
        means, target_mean = rows.source_means @ whiten, rows.target_mean @ whiten
        shares, shifted = likeliest_mix(means, target_mean, variance)
        noise = np.sum(within @ whiten * whiten) * (1 / len(rows.Xt) + shares**2 @ (1 / np.bincount(rows.ys)))
        return cls(shares, shifted, min(1.0, float(noise / nonzero(np.sum((target_mean - shares @ means) ** 2)))))

    def debiased(self, head: LinearHead, rows: Rows) -> LinearHead:
        gap = rows.target_mean - rows.source_means.mean(axis=0)
        return replace(head, bias=head.bias - self.shifted * gap @ head.weights)


def members_of(rows: Rows, names: LinearHead | None, constants: Constants) -> list[Member]:
    """With no sign of a shift, the source's classifier is already right, and outweighs the rest."""
    mix = Mix.of(rows, constants.mix_variance)
    classifier = mix.debiased(source_classifier(rows.Xs, rows.ys), rows)
    weight = constants.classifier_weight + _UNSHIFTED_WEIGHT * mix.by_chance**2
    members = [
        Member.of("source classifier", classifier, rows, weight),
        Member.of(NEAREST, nearest_source(rows, mix, constants), rows, constants.nearest_weight),
    ]
    if names:
        names, skill = name_skill(names, rows)
        members.append(Member.of("class names", mix.debiased(names, rows), rows, constants.name_weight * skill**0.5))
    return members


def source_classifier(Xs: np.ndarray, ys: np.ndarray) -> LinearHead:
    mean, spread = column_means(Xs), float(nonzero(np.sqrt(Xs.var(axis=0).sum())))
    head = logistic_head((Xs - mean) / spread, ys, ys.max() + 1, _PENALTY)
    return LinearHead(head.weights / spread, head.bias - mean @ head.weights / spread)


def nearest_source(rows: Rows, mix: Mix, constants: Constants) -> Head:
    """Each class scores the cosine of its nearest row, which suits classes of several kinds of picture."""
    Xs, ys, n_classes, centre = rows.Xs, rows.ys, rows.n_classes, rows.source_means.mean(axis=0)
    metric: list[Step] = [LinearMap(within_class_whitening(Xs, ys, constants.shrinkage)), UnitLength()]
    order = content_order(Xs)
    # Multiples of the golden ratio spread each class's sample over that order.
    kept = order[ranks_in_class(ys[order], np.arange(len(ys)) * 0.618034 % 1) <= _SOURCE_ROWS_KEPT // n_classes]
    pool = run_steps([Standardise(centre), *metric], Xs[kept]).astype(Xs.dtype)
    head = NearestHead(*by_class(pool, ys[kept], n_classes))
    return MappedHead([Standardise(centre + rows.shift(mix.shares)), *metric], head)


def name_skill(names: LinearHead, rows: Rows) -> tuple[LinearHead, float]:
    """The names with no bias over the source's classes, and how far they get there from guessing (0) to perfect (1)."""
    has_name = np.abs(names.weights).sum(axis=0) > 0
    n_named, scored = has_name.sum(), has_name[rows.ys]
    # A class with no name gets the mean logit.
    weights = (names.weights - names.weights[:, has_name].mean(axis=1, keepdims=True)) * has_name
    head = LinearHead(weights, -rows.source_means[has_name].mean(axis=0) @ weights)
    accuracy = np.mean(head.scores(rows.Xs[scored]).argmax(axis=1) == rows.ys[scored])
    return head, max(0.0, float(accuracy * n_named - 1) / max(n_named - 1, 1))


def weighed_by_graph(members: list[Member], reference: np.ndarray, graph: Graph, power: float) -> list[Member]:
    """A member counts for less the more it cuts through the target's natural groups.

    `reference` holds the logits of the class means, which have a fixed weight, and so set the scale.
    """
    merit = np.array([graph.smoothness(logits) for logits in [*(m.logits for m in members), reference]])
    merit = (merit / merit.max()) ** (power * graph.worth)
    return [replace(m, weight=m.weight * float(own / merit.mean())) for m, own in zip(members, merit, strict=False)]


def total(members: list[Member]) -> np.ndarray:
    return np.sum([member.weight * member.logits for member in members], axis=0)
