"""Keeping the backbone's features beside the learned ones.

A trained layer keeps only what tells the source's classes apart, so it ranks other classes worse than its input does.
The kept features are centred in each domain, and damped along the directions in which one thing varies: between a
target row and its neighbours, and between a source class and the target rows that the network gives to it.
The directions that part whole groups of classes are damped a little too, so that they do not drown the finer ones.
"""

from dataclasses import replace

import numpy as np

from acclimate.methods.deep.conversion import with_inputs
from acclimate.methods.preprocessing import ROWS_FOR_STATISTICS
from acclimate.model.parts import Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.shortcut import Shortcut
from acclimate.model.steps import LowRankUpdate, Standardise
from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.neighbours import nearest_others
from acclimate.numerics.rows import class_means, column_means, squared_lengths, unit_rows
from acclimate.numerics.self_training import balancing_bias

_NEIGHBOURS = 5
_DAMPED_AXES = 128
_BETWEEN_CLASSES = 0.2  # the weight of their covariance, against 1 for each kind of difference
_RIDGE = 3.0  # times the target's mean variance


def with_shortcut(network: Predictor, Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray, length: float) -> Predictor:
    """`Xs` and `Xt` are the network's inputs. A row's kept part is about `length` times as long as the learned."""
    if len(Xt) < ROWS_FOR_STATISTICS:
        Xt = Xs
    learned = network.transform(Xt)
    centres = column_means(Xs), column_means(Xt)
    damp = damping(Xs - centres[0], ys, Xt - centres[1], _even_guesses(network.head.scores(learned)))
    kept = run_steps([Standardise(centres[1]), damp], Xt)
    scale = _typical_length(kept) / _typical_length(learned) / length
    source, target = (Standardise(centre, scale) for centre in centres)
    return _joined(network, [source, damp], [target, damp], learned.shape[1] + Xt.shape[1])


def with_saved_shortcut(network: Predictor, saved: Shortcut, Xt: np.ndarray) -> Predictor:
    """With no source, only the target's centre can be measured anew."""
    centre, damp = saved.skip
    assert isinstance(centre, Standardise)
    if len(Xt) >= ROWS_FOR_STATISTICS:
        centre = replace(centre, centre=column_means(Xt))
    return _joined(network, saved.skip, [centre, damp], saved.apply(Xt[:1]).shape[1])


def damping(Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray, guesses: np.ndarray) -> LowRankUpdate:
    """(I + V / ridge)^(-1/2) along V's leading axes, where V sums the three covariances. The rows are centred."""
    n_classes = max(ys.max(), guesses.max()) + 1
    (source, in_source), (target, in_target) = class_means(Xs, ys, n_classes), class_means(Xt, guesses, n_classes)
    gaps = (target - source)[(in_source > 0) & (in_target > 0)]
    rows = Xt.astype(np.float32)
    steps = (rows[:, None] - rows[nearest_others(unit_rows(rows), _NEIGHBOURS)[0]]).reshape(-1, Xt.shape[1])
    between = _BETWEEN_CLASSES**0.5 * source[in_source > 0]
    parts = [part / len(part) ** 0.5 for part in (steps, gaps, between) if len(part)]
    variances, axes = principal_axes(parts, 0.0, _DAMPED_AXES)
    shrink = (1 + variances / (_RIDGE * _typical_length(Xt) ** 2 / Xt.shape[1])) ** -0.5
    return LowRankUpdate(1.0, (axes * (shrink - 1)).astype(np.float32), axes.T.astype(np.float32))


def _even_guesses(logits: np.ndarray) -> np.ndarray:
    """A class that is given no rows shows no gap, so the guesses are spread over all classes."""
    return (logits + balancing_bias(logits, np.ones(len(logits)), np.ones(logits.shape[1]))).argmax(axis=1)


def _joined(network: Predictor, source_skip: list[Step], target_skip: list[Step], width: int) -> Predictor:
    """The head gives the kept columns no weight, so the predictions stay the network's."""
    source, target = Shortcut(network.source_steps, source_skip), Shortcut(network.target_steps, target_skip)
    return Predictor([source], [target], with_inputs(network.head, width))


def _typical_length(X: np.ndarray) -> float:
    return float(np.sqrt(squared_lengths(X).mean())) or 1.0
