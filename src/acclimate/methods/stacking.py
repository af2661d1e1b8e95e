"""The convention that joins all domains in one matrix, as scikit-learn's `fit` needs."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from acclimate.data.domain import dense
from acclimate.errors import InputError, some
from acclimate.numerics.rows import column_means

TARGET_DOMAIN = -1


def stack(Xs: Any, ys: Any, Xt: Any, yt: Any = None) -> tuple[Any, np.ndarray, np.ndarray]:
    """Join source and target into `X, y, sample_domain`, as every method's `fit` takes them.

    A narrower domain is padded with NaN columns, which only methods made for different widths accept.

    Parameters
    ----------
    Xs
        The source's rows, or a list with those of each source.
    ys
        Their labels, in the same form.
    Xt
        The target's rows.
    yt
        The few target labels that the fit may use, with -1 (or "" among strings) elsewhere. Never pass the labels that
        you will score against.

    Examples
    --------
    >>> X, y, sample_domain = acclimate.stack([[0.0], [1.0]], [0, 1], [[0.2]])
    >>> y.tolist(), sample_domain.tolist()
    ([0, 1, -1], [1, 1, -1])
    """
    several = isinstance(Xs, list | tuple) and len(Xs) > 0 and np.ndim(Xs[0]) == 2
    parts = [*Xs, Xt] if several else [Xs, Xt]
    labels = [np.asarray(y).ravel() for y in (ys if several else [ys])]
    if len(labels) != len(parts) - 1:
        raise InputError(f"Xs has {len(parts) - 1} sources but ys has {len(labels)}. Give labels for each.")

    columns = None
    if all(isinstance(part, pd.DataFrame) and set(part) == set(parts[0]) for part in parts):
        columns = parts[0].columns
        parts = [part[columns] for part in parts]
    elif all(isinstance(part, pd.DataFrame) and part.shape[1] == parts[0].shape[1] for part in parts):
        names = [set(part) for part in parts]
        if shared := set.intersection(*names):
            odd = sorted(map(str, set.union(*names) - shared))
            raise InputError(f"The domains' columns differ in {some(odd)}. Give all of them the same columns.")
    matrices = [dense("A domain", part) if hasattr(part, "toarray") else np.asarray(part) for part in parts]
    if any(matrix.ndim != 2 for matrix in matrices):
        raise InputError("Xs and Xt must be matrices of rows x features. For images, use acclimate.adapt.")

    is_text = any(isinstance(label, str) for label in labels[0][:1])
    given = np.full(len(matrices[-1]), -1) if yt is None else np.asarray(yt, dtype=object).ravel()
    kept = np.where(not_labelled(given, labels[0]), np.array("" if is_text else -1, dtype=object), given)
    labels.append(np.array(kept.tolist()))
    for matrix, y in zip(matrices, labels, strict=True):
        if len(matrix) != len(y):
            raise InputError(f"A domain has {len(matrix)} rows but {len(y)} labels. Give one for each row.")

    ends = np.cumsum([len(matrix) for matrix in matrices])
    width = max(matrix.shape[1] for matrix in matrices)
    X = np.empty((ends[-1], width), dtype=np.result_type(np.float32, *matrices))
    for matrix, end in zip(matrices, ends, strict=True):
        X[end - len(matrix) : end, : matrix.shape[1]] = matrix
        X[end - len(matrix) : end, matrix.shape[1] :] = np.nan
    domains = np.repeat([*range(1, len(matrices)), TARGET_DOMAIN], [len(matrix) for matrix in matrices])
    return X if columns is None else pd.DataFrame(X, columns=columns), np.concatenate(labels), domains


def not_labelled(y: np.ndarray, source_labels: np.ndarray) -> np.ndarray:
    """-1, "" and missing values; and "-1", which is what NumPy makes of -1 among strings."""
    if y.dtype.kind in "iu":
        return y == -1
    marks = [-1, ""] if "-1" in set(source_labels.tolist()) else [-1, "", "-1"]
    labels = pd.Series(y, dtype=object)
    return (labels.isna() | labels.isin(marks)).to_numpy()


def encode_labels(y: np.ndarray, is_target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them or -1."""
    if pd.isna(y[~is_target]).any():
        raise InputError("y contains NaN or None on source rows. Label every source row.")
    labelled = ~(is_target & not_labelled(y, y[~is_target]))
    values = y[labelled]
    classes = np.unique(values)
    if classes.dtype.kind not in "iuU":  # These always pass, and the check takes longer than a small fit's algebra.
        check_classification_targets(classes.repeat(3))  # One row a class is normal here.
    codes = np.full(len(y), -1)
    codes[labelled] = np.searchsorted(classes, values)
    return classes, codes


def take_rows(X: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """A view, when the rows are adjacent as `stack` leaves them."""
    rows = np.flatnonzero(chosen)
    return X[rows[0] : rows[-1] + 1] if len(rows) and rows[-1] - rows[0] + 1 == len(rows) else X[rows]


def without_padding(X: np.ndarray, name: str) -> np.ndarray:
    """Drop the NaN columns that `stack` adds to a narrower domain, and refuse any other NaN."""
    width = int(np.sum(~np.isnan(X[0])))
    if width == 0 or not np.isfinite(column_means(X[:, :width])).all() or not np.isnan(X[:, width:]).all():
        raise InputError(f"X contains NaN or infinity in the {name} rows. Remove those rows or fill in the values.")
    return X[:, :width]
