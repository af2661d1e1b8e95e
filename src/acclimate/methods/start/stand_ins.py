"""Source rows for a task whose classes lack them: the target rows that a first belief is surest of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from acclimate.methods.task import Start, Task
from acclimate.model.heads import LinearHead
from acclimate.model.memory import Belief
from acclimate.numerics.refining import Neighbourhood, clarity, double_centred, refine
from acclimate.numerics.rows import class_means, column_means, ranks_in_class, spread_sample, unit_rows

_MOST_ROWS = 20_000  # of the target, that a belief is refined on
_SUREST, _MOST_A_CLASS = 0.7, 100  # the share of a class's rows that stand in for it, and their greatest number
_STRAY_GAP = 0.6  # of a typical row's lead over its mean logit


def with_stand_ins(task: Task) -> Task:
    """The task as an ordinary one. Only the fit sees it, so nothing that judges the fit takes a guess for a label."""
    start = task.resources.start
    if start is None:
        return task
    has_source, own = np.isin(np.arange(task.n_classes), task.ys), task
    task = _with_earlier_rows(task, start)
    beliefs: list[Belief | None] = [*start.beliefs] if start.beliefs or len(task.Xs) else [None]
    for belief in beliefs:
        believed = _places(task, belief.classes) if belief else np.arange(0)
        # With no source at all, the classes that only labels name take part too.
        wanted = np.union1d(believed, task.yt[task.labelled] if not len(task.Xs) else believed)
        if len(wanted := wanted[~has_source[wanted] & (wanted != task.unknown)]):
            task = _filled(task, belief, believed, wanted)
            has_source[task.ys] = True
    task = _with_placeholders(task, start)
    # A start from names has had their say, and the stand-ins would only seem to confirm them.
    names = own.resources.name_vectors if len(own.Xs) else {}
    return replace(task, resources=replace(task.resources, start=None, name_vectors=names))


def _with_earlier_rows(task: Task, start: Start) -> Task:
    if more := start.more_source:
        task = _with_source_rows(task, more.X, _places(task, more.labels))
    if more := start.more_target:
        Xt = np.vstack([task.Xt, more.X.astype(task.Xt.dtype)])
        task = replace(task, Xt=Xt, yt=np.append(task.yt, _places(task, more.labels)))
    return task


def _filled(task: Task, belief: Belief | None, believed: np.ndarray, wanted: np.ndarray) -> Task:
    """Gives the `wanted` classes rows, where the target has any. The belief's columns are the classes `believed`."""
    rows = np.union1d(spread_sample(task.Xt, _MOST_ROWS), task.labelled)
    rows = rows[task.yt[rows] != task.unknown]
    if not len(rows):
        return task
    X, given = task.Xt[rows], task.yt[rows]
    classes = np.union1d(believed, given[given >= 0])
    logits, worth = np.full((len(X), len(classes)), np.nan), 1.0
    if belief:
        logits[:, classes.searchsorted(believed)] = belief.logits(X)
        if linear := belief.linear:
            worth = float(np.clip(clarity(X, linear.weights) - 1, 0, 1))
    near = Neighbourhood.of(X)
    refined = refine(logits, near, np.where(given >= 0, classes.searchsorted(given), -1), worth)
    labels = np.where(given >= 0, given, classes[refined.argmax(axis=1)])

    ranks = ranks_in_class(labels, np.where(given >= 0, np.inf, refined.max(axis=1) - refined.mean(axis=1)))
    chosen = ranks < np.minimum(_SUREST * np.bincount(labels), _MOST_A_CLASS)[labels]
    if belief:
        chosen &= (ranks == 0) | _suit_some_class(logits[:, classes.searchsorted(believed)], near)
    chosen = (chosen | (given >= 0)) & np.isin(labels, wanted)
    stand_ins = X[chosen]
    if (shared := np.isin(labels, task.ys)).any():  # They are moved back to where the other classes' rows lie.
        stand_ins = stand_ins - column_means(
            X[shared] - class_means(task.Xs, task.ys, task.n_classes)[0][labels[shared]]
        )
    return _with_source_rows(task, stand_ins, labels[chosen])


def _suit_some_class(logits: np.ndarray, near: Neighbourhood) -> np.ndarray:
    """A stray must not stand in for a class, or it could never be rejected. Even its best logit is low."""
    best = near.smooth(logits.max(axis=1, keepdims=True), 10, 2.0)[:, 0]
    return best >= np.quantile(best, 0.75) - _STRAY_GAP * double_centred(logits).max(axis=1).mean()


def _with_placeholders(task: Task, start: Start) -> Task:
    """A class that the target seems to lack gets one row, which lies where its belief points, or else anywhere."""
    absent = np.setdiff1d(_places(task, start.classes), np.append(task.ys, task.yt))
    if not len(absent := absent[absent != task.unknown]):
        return task
    X = task.Xt[spread_sample(task.Xt, _MOST_ROWS)]
    directions = np.random.default_rng(0).normal(size=(task.n_classes, X.shape[1]))
    for belief in start.beliefs[::-1]:
        weights = (belief.linear or LinearHead.fitted_to(X, belief.logits(X))).weights.T
        directions[_places(task, belief.classes)] = weights - weights.mean(axis=0)
    radius = np.sqrt(X.var(axis=0).sum()) or np.linalg.norm(X[0])
    centre = column_means(task.Xs if len(task.Xs) else X)
    return _with_source_rows(task, centre + radius * unit_rows(directions[absent]), absent)


def _with_source_rows(task: Task, X: np.ndarray, labels: np.ndarray) -> Task:
    if task.Xt.min() >= 0 and task.Xs.min(initial=0) >= 0:  # Methods treat such features in a way of their own.
        X = X.clip(0)
    sources = np.append(task.sources, np.full(len(X), task.sources[0] if len(task.sources) else 1))
    return replace(
        task, Xs=np.vstack([task.Xs, X.astype(task.Xt.dtype)]), ys=np.append(task.ys, labels), sources=sources
    )


def _places(task: Task, names: list[str] | np.ndarray) -> np.ndarray:
    return pd.Index(task.class_names).get_indexer(names)
