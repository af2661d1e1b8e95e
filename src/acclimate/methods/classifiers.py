"""Final classifiers, fitted into heads that a model file can store."""

import warnings
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from acclimate.model.heads import LinearHead

# Below this many multiplications a step, NumPy's and SciPy's thread pools only get in each other's way.
_WORTH_THREADS = 2**28


def logistic_head(X: np.ndarray, y: np.ndarray, n_classes: int, C: float) -> LinearHead:
    with threadpool_limits(1 if X.size * n_classes < _WORTH_THREADS else None, user_api="blas"):
        return linear_head(LogisticRegression(C=C, max_iter=1000), X, y, n_classes)


def linear_head(classifier: Any, X: np.ndarray, y: np.ndarray, n_classes: int, sharpness: float = 1.0) -> LinearHead:
    """Fit a linear scikit-learn classifier. A class with no rows can never win."""
    weights, bias = np.zeros((X.shape[1], n_classes)), np.full(n_classes, -np.inf)
    present = np.unique(y)
    bias[present] = 0
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")  # One row a class is normal.
            classifier.fit(X, y)
        scored = present[-len(classifier.coef_) :]  # Two classes share one score, that of the second.
        weights[:, scored], bias[scored] = classifier.coef_.T, classifier.intercept_
    return LinearHead(weights, bias, sharpness)
