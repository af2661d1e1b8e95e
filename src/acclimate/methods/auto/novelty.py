"""The odds that a target row is of no known class: a stray picture, or one of a class that the source lacks."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.evidence import Evidence
from acclimate.methods.auto.graph import Graph
from acclimate.methods.auto.members import Mix, name_skill
from acclimate.methods.auto.training import Rows
from acclimate.model.heads import LinearHead, MappedHead
from acclimate.model.novelty import FamiliarityHead, Remoteness
from acclimate.model.parts import Head, Step, run_steps
from acclimate.model.steps import LinearMap, Standardise, UnitLength
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import class_sums, nonzero, ranks_in_class, spread_sample, unit_rows
from acclimate.numerics.self_training import mixture_share, whitening, within_class_scatter

_LANDMARKS = 400  # of each domain
_VOUCHED_FOR = 10  # rows, by each label of a new class
_ROUNDS = 4
_MOST_EVIDENCE = 6.0  # the log likelihood ratio that one row can add to the share of its kind
_STRAY_SLOPE, _MISFIT_SLOPE = 10.0, 33.0  # log odds for each unit of remoteness, and of level
_REMOTENESS_LEVEL, _NAME_LEVEL = 0.12, 0.007  # level for each unit of remoteness, and of a name's logit
_LEVEL_NEEDED = -0.2, 0.77  # in a target with no unknown classes, and in one with many
_RISE_MIDDLE, _RISE_WIDTH = -4.0, 1.2  # from the one to the other, in the log odds of the unknown share
_FEW_CLASSES = 2.6  # divided by the number of classes, a cosine that is added to every fit
_UNLIKE_SOURCE = 7.0  # the power by which that doubt shrinks a row's evidence
_FAR_MOVE, _CLEAR_MARGIN = (0.45, 0.62), 0.1  # two signs that a class has only moved
_MOVED_CLASS = 20.0  # the log odds that either is worth
_LEAST_FIT = 0.8  # as a share of the best rows' fit, for a row to describe its class
_ORDINARY = 0.75  # the share of the target that is taken not to be strays


@dataclass(frozen=True)
class Strays:
    """How far each row lies from the source and from the bulk of the target."""

    measure: Remoteness
    remoteness: np.ndarray
    log_odds: np.ndarray
    prior: float  # the log odds at a remoteness of 0


def find_strays(rows: Rows, constants: Constants) -> Strays:
    """Takes reduced rows. A stray is far from the source, and from the target's ordinary rows too."""
    source, sample = rows.Xs[spread_sample(rows.Xs, 3 * _LANDMARKS)], rows.Xt[spread_sample(rows.Xt, _LANDMARKS)]
    # Strays may resemble each other, but not an eighth of the target.
    crowd = nearest(sample, sample, len(sample) // 8 + 1)[1][:, -1]
    ordinary = sample[crowd <= np.quantile(crowd, _ORDINARY)]
    bulk = replace(rows, Xt=ordinary, weights=np.ones(len(ordinary)))
    shift = np.append(bulk.shift(Mix.of(bulk, constants.mix_variance).shares)[:-1], 0).astype(source.dtype)
    source = np.vstack([source, _about_new_classes(rows) - shift])
    # The moved source stands in for a rare class, which has no ordinary rows.
    measure = Remoteness(source, np.vstack([ordinary, source + shift]), 0.0, 1.0)
    logs = measure.of(rows.Xt)
    typical = float(np.median(logs))
    # Between a plain ratio of distances, which suits varied pictures, and a z-score, which suits uniform ones.
    spread = float(np.sqrt(1.48 * np.median(np.abs(logs - typical)) + 1e-3))
    remoteness = (logs - typical) / spread
    evidence = _STRAY_SLOPE * (remoteness - constants.stray_bar)
    prior = float(logit(mixture_share(evidence, _MOST_EVIDENCE))) - _STRAY_SLOPE * constants.stray_bar
    measure = Remoteness(measure.source, measure.target, typical, spread)
    return Strays(measure, remoteness, _STRAY_SLOPE * remoteness + prior, prior)


def _about_new_classes(rows: Rows) -> np.ndarray:
    """The target rows nearest to those that the user has labelled with a class that the source lacks."""
    if not len(labelled := rows.Xt[(rows.given >= 0) & ~rows.usual[rows.given]]):
        return labelled
    near = nearest(labelled[spread_sample(labelled, _LANDMARKS)], rows.Xt, min(_VOUCHED_FOR, len(rows.Xt)))[0]
    return rows.Xt[np.unique(near)]


@dataclass(frozen=True)
class Fit:
    """How well each row fits its best class, where a class is its source rows and the target rows most like them."""

    head: Head  # gives the cosine to each class
    guesses: np.ndarray  # each row's class
    best: np.ndarray  # averaged over the graph
    core: np.ndarray  # from 0 to 1, how far a row is among those that describe its class
    occupied: np.ndarray  # the mean of that over the rows guessed to be of the same class
    margin: np.ndarray  # how much nearer a row's class is in the source than any other, averaged over the graph
    typical: float  # the core's cosine to its class
    rival: float  # and to the next best
    of_source: float  # and to the source's rows alone


def class_fit(
    rows: Rows, guesses: np.ndarray, nearness: np.ndarray, graph: Graph, ordinary: np.ndarray, constants: Constants
) -> Fit:
    """A class that has only moved comes to fit itself. One whose best rows fit far worse than others' gains no rows.

    `nearness` has the scores of each class's nearest source row.
    """
    n_classes, dtype = rows.n_classes, rows.Xt.dtype
    within = within_class_scatter(rows.Xs, rows.ys)
    metric: list[Step] = [LinearMap(whitening(within + graph.local_scatter, 1.0)), UnitLength()]
    centre = rows.source_means.mean(axis=0)
    from_source = run_steps([Standardise(centre), *metric], rows.source_means)
    origin = centre + rows.shift(np.bincount(guesses, rows.weights, n_classes) / nonzero(rows.weights.sum()))
    Z = run_steps([Standardise(origin), *metric], rows.Xt)
    cosines = graph.smooth(Z @ from_source.T, constants.far_smoothing)
    of_source = []
    for _ in range(_ROUNDS):
        fit = cosines[np.arange(len(guesses)), guesses]
        at_top = ranks_in_class(guesses, fit) == np.bincount(guesses)[guesses] // 10
        top = np.bincount(guesses[at_top], fit[at_top])[guesses]
        least = _LEAST_FIT * np.quantile(fit, 0.85) * ~np.isin(guesses, rows.given)
        shortfall = np.maximum(1 - fit / np.maximum(top, least).clip(0.05), 0)
        core = ordinary * np.exp(-((shortfall / (1 - _LEAST_FIT)) ** 2)) + 1e-9
        of_source.append(np.average(fit, weights=core))

        shares = np.bincount(guesses, core, n_classes) / core.sum()
        steps = [Standardise(centre + replace(rows, weights=core).shift(shares)), *metric]
        Z = run_steps(steps, rows.Xt).astype(dtype)
        sums, sizes = class_sums(Z, guesses, n_classes, core)
        # A core of many rows counts twice as much as the source, and one of five rows as much.
        means = unit_rows(from_source + 2 * sums / (sizes[:, None] + 5)).astype(dtype)
        cosines = graph.smooth(Z @ means.T, constants.far_smoothing)
    second, best = np.partition(cosines, -2, axis=1)[:, -2:].T
    typical, rival = (max(float(np.average(values, weights=core)), 0) for values in (best, second))
    occupied = np.bincount(guesses, core)[guesses] / np.bincount(guesses)[guesses]
    head = MappedHead(steps, LinearHead(means.T, np.zeros(n_classes)))
    guessed = guesses[:, None] == np.arange(n_classes)
    margin = graph.smooth(nearness[guessed] - np.where(guessed, -np.inf, nearness).max(axis=1), constants.far_smoothing)
    return Fit(head, guesses, best, core, occupied, margin, typical, rival, of_source[0])


def find_unknowns(
    evidence: Evidence, fit: Fit, strays: Strays, graph: Graph, expected: bool, constants: Constants
) -> tuple[np.ndarray, FamiliarityHead]:
    """Each row's log odds of being unknown, and a head for new rows.

    A row's level is its fit as a share of the core's, moved by its remoteness, by how well any name suits it, and by
    its labelled neighbours. The more rows have a very low level, the likelier it is that the target has unknown
    classes, and the higher the level that a row needs.
    """
    rows = evidence.rows
    # Among classes that are alike, or few, a poor fit says less.
    base = fit.rival + _FEW_CLASSES / rows.n_classes
    heads, weights = [fit.head], [1 / (fit.typical + base)]
    level, offset = weights[0] * fit.best, weights[0] * base
    if names := evidence.names:
        heads.append(replace(names, bias=np.where(names.weights.any(axis=0), names.bias, -np.inf)))
        weights.append(_NAME_LEVEL * name_skill(names, rows)[1] ** 2)
        best_name = heads[1].scores(rows.Xt).max(axis=1)
        suited = weights[1] * graph.smooth(best_name, constants.smoothing)
        level, offset = level + suited, offset - np.average(suited, weights=fit.core)
    told = (rows.given >= 0) - 1.0 * evidence.marked
    level += offset + graph.smooth(told, constants.smoothing * (told == 0)) / 2
    level -= _REMOTENESS_LEVEL * strays.remoteness

    # A poor fit may be the shift's doing, if even the core is unlike the source. A class with no core may only have
    # moved further than the others: if they too moved far, or if it is still clearly nearest to its own source rows.
    doubt = _UNLIKE_SOURCE * np.log(np.clip(2 * fit.of_source, 0.02, 1))
    moved = np.maximum(np.interp(fit.of_source, _FAR_MOVE, (1, 0)), np.interp(fit.margin, (0, _CLEAR_MARGIN), (0, 1)))
    doubt = doubt - _MOVED_CLASS * moved * np.clip(1 - 5 * fit.occupied, 0, 1)
    doubt -= np.logaddexp(0, strays.log_odds)  # A stray is no sign of an unknown class.
    slope = _MISFIT_SLOPE
    # A group that the user has named still shows that the target holds classes which the source lacks.
    named = ~rows.usual[fit.guesses] & np.isin(fit.guesses, rows.given)
    odds = logit(mixture_share(slope * (constants.unknown_bar - level * ~named), _MOST_EVIDENCE, doubt))
    cut = np.interp(expit(((max(odds, 0) if expected else odds) - _RISE_MIDDLE) / _RISE_WIDTH), (0, 1), _LEVEL_NEEDED)
    misfit, stray = (slope * _REMOTENESS_LEVEL, slope * (cut - offset)), (_STRAY_SLOPE, strays.prior)
    head = FamiliarityHead(heads, slope * np.array(weights), strays.measure, np.array([misfit, stray]))
    return np.logaddexp(slope * (cut - level), strays.log_odds), head
