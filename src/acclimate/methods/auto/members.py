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
from acclimate.numerics.self_training import likeliest_mix, within_class_whitening

_SOURCE_ROWS_KEPT = 2000  # by the nearest-row member
_PENALTY = 77.0  # the C of `source-only` on 768 features, for rows whose variances sum to 1


@dataclass(frozen=True)
class Member:
    """A classifier of reduced rows, whose logits are added to the others'."""

    name: str
    head: Head
    logits: np.ndarray  # of the target
    weight: float


@dataclass(frozen=True)
class Mix:
    """What the gap between the domains' means says, before any row is labelled."""

    shares: np.ndarray  # of the classes in the target
    shifted: float  # from 0 to 1, how much of the gap between classes' scores is put down to a shift

    @classmethod
    def of(cls, rows: Rows, variance: float) -> "Mix":
        whiten = within_class_whitening(rows.Xs, rows.ys, 1.0)
        return cls(*likeliest_mix(rows.source_means @ whiten, rows.target_mean @ whiten, variance))

    def debiased(self, head: LinearHead, rows: Rows) -> LinearHead:
        gap = rows.target_mean - rows.source_means.mean(axis=0)
        return replace(head, bias=head.bias - self.shifted * gap @ head.weights)


def members_of(
    plain: Rows, damped: Rows, damp: Step, names: LinearHead | None, mix: Mix, constants: Constants
) -> list[Member]:
    """`damp` takes the plain rows to the damped ones."""
    classifier = mix.debiased(source_classifier(damped.Xs, damped.ys), damped)
    nearest = nearest_source(damped, damped.shift(mix.shares), constants.shrinkage)
    heads: list[tuple[str, Head, float]] = [
        ("source classifier", MappedHead([damp], classifier), constants.classifier_weight),
        # Its scores are twice the cosines, less a constant.
        ("nearest source item", MappedHead([damp], nearest), constants.nearest_weight * constants.sharpness / 2),
    ]
    if names:  # They are compared with the rows as the backbone made them.
        names, skill = name_skill(names, plain)
        names = Mix.of(plain, constants.mix_variance).debiased(names, plain)
        heads.append(("class names", names, constants.name_weight * skill**0.5))
    return [Member(name, head, head.scores(plain.Xt).astype(plain.Xt.dtype), weight) for name, head, weight in heads]


def source_classifier(Xs: np.ndarray, ys: np.ndarray) -> LinearHead:
    mean, spread = column_means(Xs), float(nonzero(np.sqrt(Xs.var(axis=0).sum())))
    head = logistic_head((Xs - mean) / spread, ys, ys.max() + 1, _PENALTY)
    return LinearHead(head.weights / spread, head.bias - mean @ head.weights / spread)


def nearest_source(rows: Rows, shift: np.ndarray, shrinkage: float) -> Head:
    """Each class scores the cosine of its nearest row, which suits classes of several kinds of picture."""
    Xs, ys, n_classes, centre = rows.Xs, rows.ys, rows.n_classes, rows.source_means.mean(axis=0)
    metric: list[Step] = [LinearMap(within_class_whitening(Xs, ys, shrinkage)), UnitLength()]
    order = content_order(Xs)
    # Multiples of the golden ratio spread each class's sample over that order.
    kept = order[ranks_in_class(ys[order], np.arange(len(ys)) * 0.618034 % 1) <= _SOURCE_ROWS_KEPT // n_classes]
    pool = run_steps([Standardise(centre), *metric], Xs[kept]).astype(Xs.dtype)
    return MappedHead([Standardise(centre + shift), *metric], NearestHead(*by_class(pool, ys[kept], n_classes)))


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
