"""A sample of both domains in one plain space, from which any method's result is judged."""

from dataclasses import dataclass

import numpy as np

from acclimate.methods.space import Graph, neighbour_graph_of, reduce, spread_sample
from acclimate.methods.task import Task
from acclimate.numerics.neighbours import nearest, nearest_others
from acclimate.numerics.rows import class_means, unit_rows
from acclimate.numerics.self_training import Discriminant, whitening

_SOURCE_ROWS, _TARGET_ROWS, _LABELLED_ROWS = 5000, 3000, 1000
_COMPONENTS, _NEIGHBOURS, _SHRINKAGE = 128, 10, 0.5
_ROWS_A_CLASS = 4


@dataclass(frozen=True)
class Survey:
    """Labels are text. With no source that can be compared with the target, `source` is empty."""

    source: np.ndarray  # the rows sampled
    target: np.ndarray
    ys: np.ndarray
    Zs: np.ndarray  # unit rows, with each domain centred and the spread within classes evened out
    Zt: np.ndarray
    graph: Graph
    shift: float | None  # the distance between the domains' means, over the typical one between two classes' means

    def disagreement(self, predicted: np.ndarray, given: np.ndarray) -> np.ndarray:
        """For each sampled target row, whether two kinds of judge give it another label than `predicted`.

        The first column is for the label predicted for its nearest target row. The second is the share of two
        classifiers, the nearest labelled row and the nearest class mean, which never learn from guesses.
        """
        labelled = given != ""
        Z, y = np.vstack([self.Zs, self.Zt[labelled]]), np.concatenate([self.ys, given[labelled]])
        by_source = np.zeros(len(predicted))
        if len(y):
            classes, codes = np.unique(y, return_inverse=True)
            means = unit_rows(class_means(Z, codes, len(classes))[0])
            votes = y[nearest(self.Zt, Z, 1)[0][:, 0]], classes[(self.Zt @ means.T).argmax(axis=1)]
            by_source = np.mean([vote != predicted for vote in votes], axis=0)
        if len(predicted) < _ROWS_A_CLASS * len(set(predicted)):  # A row's neighbour is then seldom of its class.
            return np.column_stack([by_source, by_source])
        return np.column_stack([predicted[nearest_others(self.graph.rows, 1)[0][:, 0]] != predicted, by_source])


def survey(Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray, predicted: np.ndarray, given: np.ndarray) -> Survey:
    labelled = np.flatnonzero(given != "")
    target = np.union1d(spread_sample(Xt, _TARGET_ROWS), labelled[spread_sample(Xt[labelled], _LABELLED_ROWS)])
    comparable = len(Xs) > 0 and Xs.shape[1] == Xt.shape[1]
    source = np.sort(spread_sample(Xs, _SOURCE_ROWS)) if comparable else np.arange(0)
    ys, predicted, Xt = ys[source], predicted[target], Xt[target]
    classes, codes = np.unique(ys, return_inverse=True)
    task = Task(Xs[source] if comparable else Xt, codes, codes, Xt, codes[:0], classes)
    _, A, B = reduce(task, max(_COMPONENTS, len(classes)), scale=True)
    graph = neighbour_graph_of(B, _NEIGHBOURS)
    if not comparable:
        return Survey(source, target, ys, graph.rows[:0], graph.rows, graph, None)

    model, shared = Discriminant.of(A, codes, len(classes), 1.0), np.isin(predicted, classes)
    metric = whitening(model.within() / len(A) + graph.local_scatter, _SHRINKAGE)
    centre, shift = model.means.mean(axis=0), None
    # The mean of a few rows says more about their classes than about their domain.
    rows = B[shared] if shared.any() else B
    target_centre = centre + (rows.mean(axis=0) - centre) * len(rows) / (len(rows) + 10)
    if shared.any() and (spread := 2 * model.means.var(axis=0).sum()) > 0:
        expected = model.means[np.searchsorted(classes, predicted[shared])].mean(axis=0)
        shift = float(np.sqrt(np.sum((rows.mean(axis=0) - expected) ** 2) / spread))
    Zs, Zt = (unit_rows((X - at) @ metric).astype(X.dtype) for X, at in ((A, centre), (B, target_centre)))
    return Survey(source, target, ys, Zs, Zt, graph, shift)
