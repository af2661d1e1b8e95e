"""What simple classifiers, which never learn from guesses, make of a result.

No judge is another target item, so copies and neighbouring frames cannot vouch for each other.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import class_means, row_keys, unit_rows
from acclimate.trust.survey import Survey

_MIX_VARIANCE = 0.2  # of a target's class shares, relative to an even share


@dataclass(frozen=True)
class Testimony:
    """About the labels given to some target rows. All but the count are from 0 to 1."""

    dissent: float  # how often the nearest source item and class mean, after the likeliest shift, name another class
    centred_dissent: float  # the same, if the whole gap between the domains is a shift
    resemblance: float  # the mean cosine between a row and its class's mean in the source
    named: float  # the agreement with the classes' names, as Cohen's kappa; 0 without them
    name_skill: float  # the same for the source's labels
    thinness: float  # the mean of 1 over the number of source items in a row's class
    n_distinct: int


@dataclass(frozen=True)
class Judges:
    classes: np.ndarray
    class_sizes: np.ndarray
    aligned: np.ndarray  # two votes for each row, as places in `classes`
    centred: np.ndarray
    cosines: np.ndarray  # rows x classes
    by_name: np.ndarray | None
    name_skill: float
    n_distinct: int

    def on(self, predicted: np.ndarray) -> Testimony:
        agree = self.classes == predicted[:, None]

        def dissent(votes: np.ndarray) -> float:
            return 1 - float(np.take_along_axis(agree, votes, axis=1).mean())

        named = 0.0 if self.by_name is None else _kappa(agree, self.by_name)
        resemblance = max(0.0, float(np.sum(self.cosines * agree) / len(predicted)))
        thinness = float(np.mean(agree @ (1 / self.class_sizes)))
        aligned, centred = dissent(self.aligned), dissent(self.centred)
        return Testimony(aligned, centred, resemblance, named, self.name_skill, thinness, self.n_distinct)


def _kappa(labels: np.ndarray, votes: np.ndarray) -> float:
    """`labels` marks each row's class. Two classifiers that put everything in one class agree only by chance."""
    chance = labels.mean(axis=0)[votes].mean()
    return max(0.0, float((labels[np.arange(len(votes)), votes].mean() - chance) / max(1 - chance, 1e-9)))


def call_judges(view: Survey, rows: np.ndarray, name_scores: tuple[np.ndarray, np.ndarray] | None) -> Judges:
    """Judge the chosen `rows` of the survey's target. `name_scores` is from `scores_by_name`."""
    Zt, means = view.Zt[rows], view.means
    gap = Zt.mean(axis=0)
    shift, share = _likeliest_shift(gap, means)

    def votes(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cosines = unit_rows(Z) @ unit_rows(means).T
        neighbours = nearest(unit_rows(Z), unit_rows(view.Zs), 1)[0][:, 0]
        return np.column_stack([view.codes[neighbours], cosines.argmax(axis=1)]), cosines

    aligned, cosines = votes(Zt - shift)
    by_name, skill = None, 0.0
    if name_scores:
        on_source, on_target = name_scores[0], name_scores[1][rows]
        bias = class_means(on_source, view.codes, len(means))[0].mean(axis=0)
        by_name = (on_target - (1 - share) * bias - share * on_target.mean(axis=0)).argmax(axis=1)
        skill = _kappa(view.codes[:, None] == np.arange(len(means)), (on_source - bias).argmax(axis=1))
    centred, n_distinct = votes(Zt - gap)[0], len(np.unique(row_keys(Zt)))
    return Judges(view.classes, np.bincount(view.codes), aligned, centred, cosines, by_name, skill, n_distinct)


def scores_by_name(
    view: Survey, Xs: np.ndarray, Xt: np.ndarray, names: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Cosines of each domain's sampled rows with the source's class names. None unless every class has a vector."""
    if len(view.classes) < 2 or not set(view.classes) <= set(names):
        return None
    vectors = unit_rows(np.stack([names[name] for name in view.classes]))
    return unit_rows(Xs[view.source]) @ vectors.T, unit_rows(Xt[view.target]) @ vectors.T


def _likeliest_shift(gap: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, float]:
    """The part of the gap between the domains that is a shift, and its mean share within the span of the classes.

    A change of class mix moves the mean only within that span. So the gap outside it shows how far a shift goes in a
    typical direction, which is weighed against how far a change of mix would go.
    """
    n_classes, width = means.shape
    _, sizes, span = np.linalg.svd(means, full_matrices=False)
    by_mix, span = _MIX_VARIANCE * (sizes[: n_classes - 1] / n_classes) ** 2, span[: n_classes - 1]
    inside = span @ gap
    # The whole gap counts as one more direction, for narrow rows that have none outside the span.
    by_shift = (max(gap @ gap - inside @ inside, 0) + gap @ gap / width) / (width - len(span) + 1)
    shares = by_shift / np.maximum(by_shift + by_mix, 1e-30)
    return gap - ((1 - shares) * inside) @ span, float(shares.sum() / max(len(shares), 1))
