import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from acclimate.numerics import neighbours
from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.positive import square_root
from acclimate.numerics.rows import class_means, ranks_in_class

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(2, 40), st.integers(1, 6))
def test_neighbours_match_a_full_sort_with_ties_to_the_lower_index(seed, n, k):
    X = np.random.default_rng(seed).integers(0, 3, (n, 3)).astype(float)
    distances = cdist(X, X, "sqeuclidean") + np.diag(np.full(n, np.inf))
    expected = np.argsort(distances, axis=1, kind="stable")[:, : min(k, n - 1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_BLOCK_CELLS", 100)
        indices, found = neighbours.nearest_others(X, k)
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_allclose(found, np.take_along_axis(distances, expected, axis=1))


@given(seeds, st.integers(5, 30), st.integers(4, 30))
def test_principal_axes_match_scikit_learn(seed, n, width):
    X = np.random.default_rng(seed).normal(size=(n, width))
    values, axes = principal_axes([X[:2], X[2:]], X.mean(axis=0), 3)
    reference = PCA(3, svd_solver="full").fit(X)
    np.testing.assert_allclose(values, reference.singular_values_**2)
    np.testing.assert_allclose(np.abs(reference.components_ @ axes), np.eye(3), atol=1e-6)


@given(seeds)
def test_class_statistics_match_loops(seed):
    rng = np.random.default_rng(seed)
    X, labels, merit = rng.normal(size=(20, 3)), rng.integers(-1, 3, 20), rng.random(20)
    expected = [X[labels == c].mean(axis=0) if c in labels else np.zeros(3) for c in range(4)]
    np.testing.assert_allclose(class_means(X, labels, 4)[0], expected)
    assert ranks_in_class(labels, merit).tolist() == [
        np.sum((labels == c) & (merit > m)) for c, m in zip(labels, merit, strict=True)
    ]


@given(seeds, st.floats(-3, 3), st.booleans(), st.sampled_from([1e-3, 1e-9]))
def test_square_roots_reach_their_tolerance(seed, log_ridge, inverted, tol):
    X, ridge = np.random.default_rng(seed).normal(size=(5, 8)), 10**log_ridge
    values, vectors = np.linalg.eigh(X.T @ X + ridge * np.eye(8))
    root = square_root(X.T @ X, ridge, inverted=inverted, tol=tol)
    np.testing.assert_allclose(
        vectors.T @ root @ vectors * values ** (0.5 if inverted else -0.5), np.eye(8), atol=5 * tol
    )


@pytest.mark.parametrize("shape", [(1000, 300), (300, 1000)])
@pytest.mark.parametrize("first_scale", [1, 1e3])
def test_large_matrices_give_the_same_axes(shape, first_scale):
    X = np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1) + 1e3
    X[:, 0] *= first_scale  # beyond what float32 can hold beside the other columns
    axes = principal_axes([X], X.mean(axis=0), 10)[1]
    np.testing.assert_allclose(np.abs(PCA(10, svd_solver="full").fit(X).components_ @ axes), np.eye(10), atol=1e-3)
