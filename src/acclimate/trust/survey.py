"""A sample of both domains in one plain space, from which any method's result is judged."""

from dataclasses import dataclass

import numpy as np

from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.rows import class_means, column_means, content_order, evenly_spaced, scatter, unit_rows

_SOURCE_ROWS, _TARGET_ROWS, _LABELLED_ROWS = 5000, 3000, 2000
_COMPONENTS = 128


@dataclass(frozen=True)
class Survey:
    """With no source that can be compared with the target, `source` is empty and `Zt` is only centred."""

    source: np.ndarray  # the rows sampled
    target: np.ndarray
    classes: np.ndarray  # the source's, as text
    codes: np.ndarray  # each sampled source row's place in `classes`
    Zs: np.ndarray  # about the mean of the class means, with the spread within classes evened out
    Zt: np.ndarray  # by the same map, so the shift is still there
    directions: np.ndarray  # the target's unit rows about its own mean, which owe nothing to the source's labels

    @property
    def means(self) -> np.ndarray:
        return class_means(self.Zs, self.codes, len(self.classes))[0].astype(self.Zs.dtype)

    def directions_of(self, rows: np.ndarray) -> np.ndarray:
        order = np.argsort(self.target)
        return self.directions[order[self.target.searchsorted(rows, sorter=order)]]

    def shift(self, predicted: np.ndarray) -> float | None:
        """The distance between the domains' means at the predicted class mix, over that between two class means."""
        shared = np.isin(predicted, self.classes)
        if not shared.any() or not (spread := 2 * self.means.var(axis=0).sum()):
            return None
        expected = self.means[np.searchsorted(self.classes, predicted[shared])].mean(axis=0)
        return float(np.sqrt(np.sum((self.Zt[shared].mean(axis=0) - expected) ** 2) / spread))


def survey(Xs: np.ndarray, ys: np.ndarray, Xt: np.ndarray, labelled: np.ndarray) -> Survey:
    """The target's sample includes its `labelled` rows, up to a limit."""
    comparable = len(Xs) > 0 and Xs.shape[1] == Xt.shape[1]
    source = _sample(Xs, _SOURCE_ROWS) if comparable else np.arange(0)
    target = _sample(Xt, _TARGET_ROWS)
    target = np.append(target, np.setdiff1d(labelled[_sample(Xt[labelled], _LABELLED_ROWS)], target))
    classes, codes = np.unique(ys[source], return_inverse=True)
    X = unit_rows(np.vstack([Xs[source], Xt[target]]) if comparable else Xt[target])
    X = (X - column_means(X)).astype(np.float32)
    Z = X @ principal_axes([X], 0.0, max(_COMPONENTS, 2 * len(classes)))[1].astype(np.float32)
    Zs, Zt = Z[: len(source)], Z[len(source) :]
    directions = unit_rows(Zt - Zt.mean(axis=0))
    if comparable:
        means = class_means(Zs, codes, len(classes))[0]
        whiten = _whitening(scatter(Zs - means[codes]))
        Zs, Zt = (((rows - means.mean(axis=0)) @ whiten).astype(np.float32) for rows in (Zs, Zt))
    return Survey(source, target, classes, codes, Zs, Zt, directions)


def _sample(X: np.ndarray, size: int) -> np.ndarray:
    """The same rows, whatever order they come in."""
    return evenly_spaced(content_order(X), size)


def _whitening(covariance: np.ndarray) -> np.ndarray:
    """Halfway to white: the mean variance is added in every direction. It is the identity for no spread at all."""
    values, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(1 + np.maximum(values, 0) / max(values.mean(), 1e-9))
