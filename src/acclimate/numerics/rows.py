"""Row-wise helpers, and statistics that never copy a large matrix."""

import hashlib
from collections.abc import Iterator
from functools import reduce

import numpy as np
import scipy

from acclimate.numerics.devices import library_of, to_device, to_host

_BLOCK_CELLS = 2**21
CACHED_CELLS = 2**16  # a block that stays in a core's cache between passes
_WORTH_FLOAT32 = 2**17  # numbers in a matrix


def blocks(n_rows: int, width: int, cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Slices of rows, such that a block of the given width holds about `cells` numbers."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def quick_type(*matrices: np.ndarray) -> type[np.floating]:
    """float32, which is twice as fast, for inputs large enough for that to matter."""
    return np.float32 if sum(matrix.size for matrix in matrices) > _WORTH_FLOAT32 else np.float64


def squared_lengths(X: np.ndarray) -> np.ndarray:
    return library_of(X).einsum("ij,ij->i", X, X)


def nonzero(scale: np.ndarray) -> np.ndarray:
    """A divisor that leaves zero rows or columns alone."""
    return np.where(scale > 0, scale, 1)


def unit_rows(X: np.ndarray) -> np.ndarray:
    return X / nonzero(np.sqrt(squared_lengths(X)))[:, None]


def squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    distances = (-2 * A) @ B.T
    distances += squared_lengths(A)[:, None]
    distances += squared_lengths(B)
    return np.maximum(distances, 0, out=distances)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def column_means(X: np.ndarray) -> np.ndarray:
    return X.mean(axis=0, dtype=np.float64)


def column_deviations(X: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Population standard deviations; exactly 0 for a column that is constant up to rounding."""
    centred = (X[rows] - mean for rows in blocks(len(X), X.shape[1], CACHED_CELLS))
    squares = sum(np.einsum("ij,ij->j", block, block) for block in centred)
    deviations = np.sqrt(squares / len(X))
    return np.where(deviations > 1e-13 * np.abs(mean), deviations, 0)


def scatter(X: np.ndarray, centre: np.ndarray | float = 0.0, dtype: type[np.floating] = np.float64) -> np.ndarray:
    """(X - centre)'(X - centre). The difference is taken before any rounding to `dtype`."""

    def of(rows: np.ndarray) -> np.ndarray:
        block = to_device(np.subtract(rows, centre, out=np.empty(rows.shape, dtype)))
        return to_host(block.T @ block)

    return reduce(np.add, (of(X[rows]) for rows in blocks(*X.shape)))


def class_sums(
    X: np.ndarray, labels: np.ndarray, n_classes: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's weighted sum of rows and total weight. Rows labelled -1 are left out."""
    rows = np.flatnonzero(labels >= 0)
    values = np.ones(len(rows)) if weights is None else weights[rows]
    members = scipy.sparse.csr_array((values.astype(X.dtype), (labels[rows], rows)), shape=(n_classes, len(X)))
    return (members @ X).astype(np.float64), np.bincount(labels[rows], values, n_classes)


def class_means(X: np.ndarray, labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Means (zero for an empty class) and counts."""
    sums, counts = class_sums(X, labels, n_classes)
    return sums / nonzero(counts)[:, None], counts


def ranks_in_class(labels: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """0 for the row with the most merit in its class, 1 for the next, and so on."""
    order = np.lexsort((-merit, labels))
    ranks = np.empty(len(labels), dtype=np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def by_class(X: np.ndarray, labels: np.ndarray, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows sorted by class, and bounds such that class c is rows bounds[c] to bounds[c + 1]."""
    order = np.argsort(labels, kind="stable")
    return X[order], np.searchsorted(labels[order], np.arange(n_classes + 1))


def content_order(X: np.ndarray) -> np.ndarray:
    """An order that depends only on what the rows hold, for algorithms that draw rows by position."""
    direction = np.random.default_rng(0).normal(size=(X.shape[1],))
    return np.argsort(np.concatenate([[], *(X[rows] @ direction for rows in blocks(*X.shape))]), kind="stable")


def evenly_spaced(rows: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` of the rows, from the first to the last."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def spread_sample(X: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` rows, the same whatever order they come in."""
    return evenly_spaced(content_order(X), size)


def domain_contrast(n_source: int, n_target: int) -> np.ndarray:
    """e, such that X'e is the source mean minus the target mean."""
    return np.repeat([1 / n_source, -1 / n_target], [n_source, n_target])


def mean_squared_distance(X: np.ndarray) -> float:
    """Over all pairs of rows; 1 if the rows are all alike, so that it can serve as a kernel width."""
    return 2 * float(np.sum(column_deviations(X, column_means(X)) ** 2)) or 1.0


def gaussian_kernel(A: np.ndarray, B: np.ndarray, gamma: float) -> np.ndarray:
    return np.exp(-gamma * squared_distances(A, B))


def row_keys(X: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row's values, the same in either float width."""
    digests = (hashlib.blake2b((row + 0.0).astype("<f4").tobytes(), digest_size=8).digest() for row in X)
    return np.frombuffer(b"".join(digests), dtype="<i8")
