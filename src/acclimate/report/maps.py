"""Rows as points on a page."""

import numpy as np

from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.rows import column_means, nonzero, unit_rows

_COMPONENTS, _ROWS_FOR_TSNE = 30, 50


def layout(X: np.ndarray) -> list[list[float]]:
    """Two coordinates from 0 to 100 for each row: t-SNE, or principal components if the rows are few."""
    X = unit_rows(X.astype(np.float64))
    X = (X - column_means(X)) @ principal_axes([X], column_means(X), _COMPONENTS)[1]
    if len(X) >= _ROWS_FOR_TSNE and X.shape[1] > 2:
        from sklearn.manifold import TSNE

        X = TSNE(perplexity=min(30, len(X) / 4), max_iter=350, angle=0.7, random_state=0).fit_transform(X)
    X = np.pad(X.astype(np.float64), ((0, 0), (0, 1)))[:, :2]
    return (100 * (X - X.min(axis=0)) / nonzero(np.ptp(X, axis=0))).round(1).tolist()
