"""Final classifiers, fitted into heads that a model file can store."""

import warnings
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

from acclimate.errors import check_choice
from acclimate.methods.budget import check_budget
from acclimate.model.heads import ForeignHead, LinearHead, MappedHead, NearestHead
from acclimate.model.parts import Head
from acclimate.model.steps import GaussianKernel, LinearMap
from acclimate.numerics.rows import by_class, gaussian_kernel, mean_squared_distance, squared_lengths
from acclimate.numerics.threads import one_blas_thread

CLASSIFIERS = ("1nn", "logistic", "svm", "rbf-svm")
SVM_SHARPNESS = 5.0  # turns margins into logits
# Below this many multiplications a step, threads cost more than they save.
_WORTH_THREADS = 2**28


def fit_head(classifier: Any, X: np.ndarray, y: np.ndarray, n_classes: int) -> Head:
    """`classifier` is one of CLASSIFIERS or a scikit-learn classifier. A class with no rows can never win."""
    if hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier):
        return _users_head(clone(classifier).fit(X, y), n_classes)
    check_choice("classifier", classifier, CLASSIFIERS)
    if classifier == "1nn":
        return NearestHead(*by_class(X, y, n_classes))
    # The usual constants assume unit-length rows, so they are made relative to the rows' length.
    length = float(squared_lengths(X).mean()) or 1.0
    if classifier == "logistic":
        return logistic_head(X, y, n_classes, C=1 / length)
    if classifier == "svm":
        return svm_head(X, y, n_classes, C=2 / mean_squared_distance(X))
    check_budget(f"A kernel SVM on {len(X):,} rows", n_bytes=16.0 * len(X) ** 2, alternative="a linear classifier")
    coefficients, bias = kernel_svm(gaussian_kernel(X, X, 0.5 / length), y, n_classes, C=10.0)
    support = coefficients.any(axis=1) | (np.arange(len(X)) == 0)
    steps = [GaussianKernel(X[support], 0.5 / length), LinearMap(coefficients[support])]
    return MappedHead(steps, LinearHead(np.eye(n_classes), bias, SVM_SHARPNESS))


def logistic_head(X: np.ndarray, y: np.ndarray, n_classes: int, C: float) -> LinearHead:
    with one_blas_thread() if X.size * n_classes < _WORTH_THREADS else nullcontext():
        return _fit_linear(LogisticRegression(C=C, max_iter=1000), X, y, n_classes, 1.0)


def svm_head(X: np.ndarray, y: np.ndarray, n_classes: int, C: float) -> LinearHead:
    """One class against the rest, with balanced class weights."""
    # liblinear penalises the bias like a weight on a constant feature, which must match the others' scale.
    constant = float(np.sqrt(squared_lengths(X).mean())) or 1.0
    svm = LinearSVC(C=C, class_weight="balanced", intercept_scaling=constant, random_state=0)
    return _fit_linear(svm, X, y, n_classes, SVM_SHARPNESS)


def kernel_svm(K: np.ndarray, y: np.ndarray, n_classes: int, C: float) -> tuple[np.ndarray, np.ndarray]:
    """One class against the rest: each row's signed coefficient for each class, and the biases."""
    coefficients, bias = np.zeros((len(K), n_classes)), _bias_of_present(y, n_classes)
    for label in np.unique(y) if len(np.unique(y)) > 1 else ():
        svm = SVC(C=C, kernel="precomputed").fit(K, y == label)
        coefficients[svm.support_, label], bias[label] = svm.dual_coef_[0], svm.intercept_[0]
    return coefficients, bias


def _fit_linear(classifier: Any, X: np.ndarray, y: np.ndarray, n_classes: int, sharpness: float) -> LinearHead:
    if len(np.unique(y)) == 1:
        return LinearHead(np.zeros((X.shape[1], n_classes)), _bias_of_present(y, n_classes))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # One row a class is normal here.
        return _as_linear(classifier.fit(X, y), n_classes, sharpness)


def _as_linear(fitted: Any, n_classes: int, sharpness: float) -> LinearHead:
    coefficients = np.atleast_2d(fitted.coef_)
    weights, bias = np.zeros((coefficients.shape[1], n_classes)), _bias_of_present(fitted.classes_, n_classes)
    scored = fitted.classes_[-len(coefficients) :]  # Two classes share one score, that of the second.
    weights[:, scored], bias[scored] = coefficients.T, fitted.intercept_
    return LinearHead(weights, bias, sharpness)


def _users_head(fitted: Any, n_classes: int) -> Head:
    """scikit-learn's linear classifiers can be stored. SVC cannot, as it scores pairs of classes."""
    is_linear = type(fitted).__module__.startswith("sklearn.linear_model") or type(fitted) is LinearSVC
    return _as_linear(fitted, n_classes, 1.0) if is_linear else ForeignHead(fitted, n_classes)


def _bias_of_present(y: np.ndarray, n_classes: int) -> np.ndarray:
    return np.where(np.bincount(y, minlength=n_classes) > 0, 0, -np.inf)
