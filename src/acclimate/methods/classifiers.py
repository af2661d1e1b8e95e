"""Final classifiers, fitted into heads that a model file can store."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

from acclimate.errors import check_choice
from acclimate.methods.budget import check_budget
from acclimate.model.heads import ForeignHead, LinearHead, MappedHead, NearestHead, PairwiseHead
from acclimate.model.parts import Head, Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.steps import GaussianKernel, LinearMap, Standardise
from acclimate.numerics.rows import (
    by_class,
    column_deviations,
    column_means,
    gaussian_kernel,
    mean_squared_distance,
    quick_type,
    squared_lengths,
)
from acclimate.numerics.threads import numpy_threads_only

CLASSIFIERS = ("1nn", "logistic", "balanced-logistic", "svm", "rbf-svm")
SVM_SHARPNESS = 5.0  # turns margins into logits


def fit_head(classifier: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Head:
    """`classifier` is one of CLASSIFIERS or a scikit-learn classifier. A class with no rows can never win."""
    if hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier):
        return _users_head(clone(classifier).fit(X, y), n_classes)
    check_choice("classifier", classifier, CLASSIFIERS)
    if classifier == "1nn":
        return NearestHead(*by_class(X, y, n_classes))
    # The usual constants assume unit-length rows, so they are made relative to the rows' length.
    length = float(squared_lengths(X).mean()) or 1.0
    if classifier in ("logistic", "balanced-logistic"):
        return logistic_head(X, y, n_classes, C=1 / length, balanced=classifier != "logistic")
    if classifier == "svm":
        return svm_head(X, y, n_classes)
    check_budget(f"A kernel SVM on {len(X):,} rows", n_bytes=16.0 * len(X) ** 2, alternative="a linear classifier")
    coefficients, bias = kernel_svm(gaussian_kernel(X, X, 0.5 / length), y, n_classes, C=10.0)
    support = coefficients.any(axis=1) | (np.arange(len(X)) == 0)
    steps = [GaussianKernel(X[support], 0.5 / length), LinearMap(coefficients[support])]
    return MappedHead(steps, LinearHead(np.eye(n_classes), bias, SVM_SHARPNESS))


def logistic_predictor(
    X: np.ndarray, y: np.ndarray, n_classes: int, C: float = 0.1, *, scale: bool = True, weights: Any = None
) -> Predictor:
    """With `scale`, rows are first centred and divided by the root of their mean variance."""
    steps: list[Step] = []
    if scale:
        mean = column_means(X)
        steps.append(Standardise(mean, float(np.sqrt(np.mean(column_deviations(X, mean) ** 2))) or 1.0))
    return Predictor(steps, steps, logistic_head(run_steps(steps, X), y, n_classes, C, weights=weights))


def logistic_head(
    X: np.ndarray, y: np.ndarray, n_classes: int, C: float, *, balanced: bool = False, weights: np.ndarray | None = None
) -> LinearHead:
    if len(np.unique(y)) == 1:
        return LinearHead(np.zeros((X.shape[1], n_classes)), _bias_of_present(y, n_classes))
    classifier = LogisticRegression(C=C, max_iter=1000, class_weight="balanced" if balanced else None)
    with numpy_threads_only():
        return _as_linear(_fit_quietly(classifier, X.astype(quick_type(X), copy=False), y, weights), n_classes)


def svm_head(X: np.ndarray, y: np.ndarray, n_classes: int, C: float | None = None) -> Head:
    """A linear SVM for each pair of classes, with balanced class weights. C defaults to `svm_cost`."""
    present = np.unique(y)
    if len(present) == 1:
        return logistic_head(X, y, n_classes, 1.0)
    n_bytes = 8.0 * len(X) ** 2 + 8.0 * len(present) ** 2 * X.shape[1]
    check_budget(f"An SVM on {len(X):,} rows", n_bytes=n_bytes, alternative="classifier=logistic")
    X = X.astype(np.float64, copy=False)
    # libsvm forms inner products one at a time; a matrix product is many times faster.
    svm = _fit_quietly(SVC(C=C or svm_cost(X), kernel="precomputed", class_weight="balanced"), X @ X.T, y)
    bounds = np.concatenate([[0], np.cumsum(svm.n_support_)])
    pulls = np.array([svm.dual_coef_[:, rows] @ X[svm.support_[rows]] for rows in map(slice, bounds[:-1], bounds[1:])])
    first, second = np.triu_indices(len(present), 1)
    sign = -1 if len(present) == 2 else 1  # scikit-learn turns the two-class score round.
    weights = sign * (pulls[first, second - 1] + pulls[second, first])
    return PairwiseHead(weights.T, sign * svm.intercept_, _bias_of_present(y, n_classes), SVM_SHARPNESS)


def svm_cost(X: np.ndarray) -> float:
    """2 / the rows' total variance, which suits features of any scale and number."""
    return 4 / mean_squared_distance(X)


def kernel_svm(K: np.ndarray, y: np.ndarray, n_classes: int, C: float) -> tuple[np.ndarray, np.ndarray]:
    """One class against the rest: each row's signed coefficient for each class, and the biases."""
    coefficients, bias = np.zeros((len(K), n_classes)), _bias_of_present(y, n_classes)
    for label in np.unique(y) if len(np.unique(y)) > 1 else ():
        svm = SVC(C=C, kernel="precomputed").fit(K, y == label)
        coefficients[svm.support_, label], bias[label] = svm.dual_coef_[0], svm.intercept_[0]
    return coefficients, bias


def _fit_quietly(classifier: Any, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # One row a class is normal here.
        return classifier.fit(X, y, sample_weight=weights)


def _as_linear(fitted: Any, n_classes: int) -> LinearHead:
    coefficients = np.atleast_2d(fitted.coef_)
    weights, bias = np.zeros((coefficients.shape[1], n_classes)), _bias_of_present(fitted.classes_, n_classes)
    scored = fitted.classes_[-len(coefficients) :]  # Two classes share one score, that of the second.
    weights[:, scored], bias[scored] = coefficients.T, fitted.intercept_
    return LinearHead(weights, bias)


def _users_head(fitted: Any, n_classes: int) -> Head:
    """scikit-learn's linear classifiers can be stored."""
    is_linear = type(fitted).__module__.startswith("sklearn.linear_model") or type(fitted) is LinearSVC
    return _as_linear(fitted, n_classes) if is_linear else ForeignHead(fitted, n_classes)


def _bias_of_present(y: np.ndarray, n_classes: int) -> np.ndarray:
    return np.where(np.bincount(y, minlength=n_classes) > 0, 0, -np.inf)
