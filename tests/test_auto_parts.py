"""The array functions that `auto` is made of, each against an independent answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs
from scipy import linalg
from sklearn.linear_model import LogisticRegression

from acclimate.methods.auto.labels import regress
from acclimate.methods.auto.space import Changes, damping
from acclimate.model.novelty import Remoteness
from acclimate.model.steps import Projection
from acclimate.numerics.neighbours import nearest_others
from acclimate.numerics.rows import softmax, unit_rows
from acclimate.numerics.self_training import (
    Discriminant,
    balancing_bias,
    likeliest_mix,
    mixture_share,
    random_walk,
    smooth,
)


def test_the_projection_solves_the_generalised_eigenproblem():
    Z, y, _, _ = shifted_blobs(n_classes=4)
    means = np.array([Z[y == c].mean(axis=0) for c in range(4)])
    within = (Z - means[y]).T @ (Z - means[y]) / len(Z)
    within += 0.5 * np.trace(within) / 10 * np.eye(10)
    centred = means - means.mean(axis=0)
    values, vectors = linalg.eigh(centred.T @ centred, within)
    halves = [Discriminant.of(Z[start::2], y[start::2], 4, 3.0) for start in (0, 1)]
    projection = (halves[0] + halves[1]).solve(0.5)[1]
    np.testing.assert_allclose(projection @ projection.T, vectors * (values / (1 + values)) @ vectors.T, atol=1e-10)


@given(st.integers(0, 1000), st.integers(2, 30))
def test_smoothing_approaches_its_closed_form(seed, n):
    rng = np.random.default_rng(seed)
    own, strength = softmax(rng.normal(size=(n, 3))), rng.uniform(0, 0.5, n)
    walk = random_walk(*nearest_others(unit_rows(rng.normal(size=(n, 4))), 3))
    exact = np.linalg.solve(np.eye(n) - strength[:, None] * walk.toarray(), (1 - strength[:, None]) * own)
    np.testing.assert_allclose(smooth(own, walk, strength), exact, atol=0.02)


def test_a_row_shared_between_classes_counts_as_weighted_copies():
    rng = np.random.default_rng(0)
    Z, shares = rng.normal(size=(20, 4)), rng.random((20, 3))
    copies = Discriminant.of(Z.repeat(3, axis=0), np.tile([0, 1, 2], 20), 3, shares.ravel())
    np.testing.assert_allclose(Discriminant.of_shares(Z, shares).within(), copies.within())


@given(st.integers(0, 1000))
def test_full_balancing_gives_equal_weighted_shares_to_the_classes_that_it_covers(seed):
    rng = np.random.default_rng(seed)
    logits, weights = rng.normal([2, 0, -1, -2], size=(90, 4)), rng.random(90)
    bias = balancing_bias(logits, weights, np.array([1, 1, 1, 0]))
    shares = weights @ softmax(logits + bias) / weights.sum()
    np.testing.assert_allclose(shares[:3], shares[:3].mean(), atol=1e-3)
    assert bias[3] == 0 and shares[3] < 0.15


def test_a_change_of_class_mix_is_told_from_a_shift():
    rng = np.random.default_rng(0)
    means, truth = rng.normal(size=(4, 60)), np.array([0.7, 0.3, 0, 0])
    shares, shifted = likeliest_mix(means, truth @ means + 0.01 * rng.normal(size=60), 1.0)
    np.testing.assert_allclose(shares, truth, atol=0.01)
    assert shifted < 0.01
    shares, shifted = likeliest_mix(means, truth @ means + 30 * rng.normal(size=60), 1.0)
    np.testing.assert_allclose(shares, 0.25, atol=0.05)
    assert shifted > 0.95


@pytest.mark.parametrize("share", [0, 0.1, 0.6])
def test_the_share_of_a_mixture_is_recovered(share):
    x = np.random.default_rng(0).normal(size=5000) + 3 * (np.arange(5000) < 5000 * share)
    assert mixture_share(3 * x - 4.5, most=1000) == pytest.approx(share, abs=0.01)


def test_distances_count_what_the_projection_left_out():
    rng = np.random.default_rng(0)
    pool, queries = rng.normal(size=(30, 6)) * [1, 1, 1, 1, 0, 0], rng.normal(size=(5, 6)) * [1, 1, 1, 0, 1, 1]
    exact = np.sort(np.linalg.norm(queries[:, None] - pool, axis=2), axis=1)[:, 1:4].mean(axis=1)
    project = Projection(np.eye(6, 3)).apply
    np.testing.assert_allclose(Remoteness.distances(project(queries), project(pool)), exact)


def test_damping_spares_a_direction_that_tells_the_classes_apart():
    ys = np.arange(200) % 2
    Xs = np.random.default_rng(0).normal(size=(200, 4)) * 0.1 + np.outer(2 * ys - 1, [1, 0, 0, 0])
    # One alteration moves pictures along the second axis, and the other turns each into the other class.
    moves = np.array([[0, 1, 0, 0], [0, 1, 0, 0], [2, 0, 0, 0], [-2, 0, 0, 0]])
    kept = np.diag(damping(Xs, ys, Changes(moves, np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])), 100).matrix)
    np.testing.assert_allclose(kept[[0, 2]], 1, atol=0.01)
    assert kept[1] < 0.2


def test_the_regression_on_labels_is_scikit_learns_when_the_guesses_say_nothing():
    X, y, _, _ = shifted_blobs(per_class=5, noise=3)
    deviations = np.linspace(0.1, 0.5, X.shape[1])
    ours = regress(np.zeros((len(y), 3, 1)), np.ones(1), 1.0, X, deviations, np.eye(3)[y])
    theirs = LogisticRegression(fit_intercept=False, tol=1e-10).fit(X * deviations, y)
    np.testing.assert_allclose(ours.coefficients, (theirs.coef_ * deviations).T, atol=1e-3)


@pytest.mark.parametrize("deviation", [0.1, 1.0])
def test_its_evidence_is_the_mean_likelihood_under_the_prior(deviation):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(12, 1)), rng.integers(6, size=12)
    offsets = rng.normal(size=(12, 6))
    logits = offsets + X * rng.normal(0, deviation, (200_000, 1, 6))
    likelihoods = (np.exp(logits[:, np.arange(12), y]) / np.exp(logits).sum(axis=2)).prod(axis=1)
    fit = regress(offsets[:, :, None], np.ones(1), 0.0, X, np.array([deviation]), np.eye(6)[y])
    assert fit.log_evidence == pytest.approx(np.log(likelihoods.mean()), abs=0.3)
