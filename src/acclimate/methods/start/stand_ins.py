"""Source rows for a task whose classes lack them: the target rows that a first belief is surest of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from acclimate.errors import InputError
from acclimate.methods.task import Start, Task
from acclimate.model.memory import Belief
from acclimate.numerics.refining import Neighbourhood, clarity, refine
from acclimate.numerics.rows import class_means, column_means, ranks_in_class, spread_sample

_MOST_ROWS, _MOST_LOGITS = 20_000, 2**23  # of the target, that a belief is refined on
_SUREST, _MOST_A_CLASS = 0.7, 100  # the share of a class's rows that stand in for it, and their greatest number
_STRAY_GAP = 0.6  # of a typical row's lead over its mean logit
_LEAST_STRAY_GAP = 4.0  # The best logits of real classes differ by nearly this much.


def with_stand_ins(task: Task) -> Task:
    """The task as an ordinary one, without the classes that get no rows.

    Only the fit sees it, so nothing that judges the fit takes a guess for a label.
    """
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
    # A start from names has had their say, and the stand-ins would only seem to confirm them.
    names = own.resources.name_vectors if len(own.Xs) else {}
    task = replace(task, resources=replace(task.resources, start=None, name_vectors=names))
    kept = np.union1d(task.ys, task.yt[task.labelled])
    if not np.any(kept != task.unknown):
        raise InputError("Nothing tells the classes apart. Give --labels with a few items of each, and use auto.")
    return task.with_only(kept if task.unknown is None else np.union1d(kept, task.unknown))


def _with_earlier_rows(task: Task, start: Start) -> Task:
    if more := start.more_source:
        task = _with_source_rows(task, more.X, _places(task, more.labels))
    if more := start.more_target:
        Xt = np.vstack([task.Xt, more.X.astype(task.Xt.dtype)])
        task = replace(task, Xt=Xt, yt=np.append(task.yt, _places(task, more.labels)))
    return task


def _filled(task: Task, belief: Belief | None, believed: np.ndarray, wanted: np.ndarray) -> Task:
    """Gives the `wanted` classes rows, where the target has any. The belief's columns are the classes `believed`."""
    rows = np.union1d(spread_sample(task.Xt, min(_MOST_ROWS, _MOST_LOGITS // task.n_classes)), task.labelled)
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
    refined, trust = refine(logits, near, np.where(given >= 0, classes.searchsorted(given), -1), worth)
    labels = np.where(given >= 0, given, classes[refined.argmax(axis=1)])

    sureness = np.where(given >= 0, np.inf, refined.max(axis=1) - refined.mean(axis=1))
    fit = (given >= 0) | (_suit_some_class(logits[:, classes.searchsorted(believed)], near) if belief else True)
    # As the labels contradict the belief, a class that has some is left to those.
    share = _SUREST * np.where(np.isin(labels, given), trust, 1)
    quota = np.clip(np.bincount(labels, share * fit), 1, _MOST_A_CLASS)
    ranks = ranks_in_class(labels, sureness - np.ptp(refined) * ~fit)
    chosen = ((ranks < quota[labels]) | (given >= 0)) & np.isin(labels, wanted)
    # Each is blended with its nearest rows, or it would seem far closer to the source than the rows left out do.
    others = near.indices[chosen, :2]
    others = np.where(labels[others] == labels[chosen, None], others, np.flatnonzero(chosen)[:, None])
    stand_ins = (X[chosen] + X[others].sum(axis=1)) / (1 + others.shape[1])
    if (shared := np.isin(labels, task.ys)).any():  # They are moved back to where the other classes' rows lie.
        means = class_means(task.Xs, task.ys, task.n_classes)[0]
        stand_ins = stand_ins - column_means(X[shared] - means[labels[shared]])
    return _with_source_rows(task, stand_ins, labels[chosen])


def _suit_some_class(logits: np.ndarray, near: Neighbourhood) -> np.ndarray:
    """A stray must not stand in for a class, or it could never be rejected. Even its best logit is low."""
    best = near.smooth(logits.max(axis=1, keepdims=True), 10, 2.0)[:, 0]
    lead = np.mean(logits.max(axis=1) - logits.mean(axis=1))
    return best >= np.quantile(best, 0.75) - max(_STRAY_GAP * lead, _LEAST_STRAY_GAP)


def _with_source_rows(task: Task, X: np.ndarray, labels: np.ndarray) -> Task:
    if task.Xt.min() >= 0 and task.Xs.min(initial=0) >= 0:  # Methods treat such features in a way of their own.
        X = X.clip(0)
    sources = np.append(task.sources, np.full(len(X), task.sources[0] if len(task.sources) else 1))
    return replace(
        task, Xs=np.vstack([task.Xs, X.astype(task.Xt.dtype)]), ys=np.append(task.ys, labels), sources=sources
    )


def _places(task: Task, names: list[str] | np.ndarray) -> np.ndarray:
    return pd.Index(task.class_names).get_indexer(names)
