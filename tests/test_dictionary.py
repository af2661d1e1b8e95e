from typing import get_args

import literal
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs
from scipy import optimize
from scipy.spatial.distance import cdist

import acclimate
from acclimate.numerics.coding import Penalty, locality, solve_codes, update_dictionary
from acclimate.numerics.rows import domain_contrast

Xs, ys, Xt, _ = shifted_blobs(per_class=8, width=12, noise=2)
Xs, Xt = literal.unit(Xs), literal.unit(Xt[:20])
X = np.vstack([Xs, Xt])


@pytest.mark.parametrize("penalty", get_args(Penalty))
@pytest.mark.parametrize("gamma, mu", [(0, 0), (1, 0), (0, 1e3), (1, 1e5)])
def test_no_row_by_row_pass_improves_the_codes(penalty, gamma, mu):
    B = literal.unit(X[::6] + 0.1)
    coupling = acclimate.LMLLC(gamma=gamma, mu=mu).coupling(X, domain_contrast(len(Xs), len(Xt)))
    Z, converged = solve_codes(B @ B.T, X @ B.T, locality(X, B, penalty, 1), 0.05, penalty, 1e-10, coupling)
    assert converged and (penalty == "local-l2" or 0 < np.mean(Z == 0) < 1)
    Q = literal.coupling_matrix(X, len(Xs), gamma, mu)
    np.testing.assert_allclose(literal.code_pass(X, B, Z, Q, 0.05, penalty), Z, atol=1e-7)


@pytest.mark.parametrize("penalty", get_args(Penalty))
def test_row_by_row_passes_converge_to_the_same_codes(penalty):
    B, Q = literal.unit(X[::8] + 0.1), literal.coupling_matrix(X, len(Xs), 0.1, 10)
    slow = np.zeros((len(X), len(B)))
    for _ in range(40):
        slow = literal.code_pass(X, B, slow, Q, 0.05, penalty)
    coupling = acclimate.LMLLC(gamma=0.1, mu=10).coupling(X, domain_contrast(len(Xs), len(Xt)))
    fast, _ = solve_codes(B @ B.T, X @ B.T, locality(X, B, penalty, 1), 0.05, penalty, 1e-10, coupling)
    np.testing.assert_allclose(fast, slow, atol=1e-4)


@given(st.integers(0, 1000))
def test_the_dictionary_step_matches_a_constrained_optimiser(seed):
    rng = np.random.default_rng(seed)
    rows, Z = 3 * rng.normal(size=(12, 3)), rng.normal(size=(12, 2))
    B = update_dictionary(np.zeros((2, 3)), rows, Z, passes=200)
    best = optimize.minimize(
        lambda b: np.sum((rows - Z @ b.reshape(2, 3)) ** 2),
        np.zeros(6),
        constraints={"type": "ineq", "fun": lambda b: 1 - np.sum(b.reshape(2, 3) ** 2, axis=1)},
        tol=1e-10,
    )
    np.testing.assert_allclose(B.ravel(), best.x, atol=1e-3)


def fit(**params):
    method = acclimate.LMLLC(n_atoms=8, variance=None, preprocess=None, tol=1e-9, **params)
    return method.fit(*acclimate.stack(Xs, ys, Xt))


def test_the_history_ends_on_the_objective_of_the_fitted_state():
    model = fit()
    B, Z, Q = model.components_, model.codes_, literal.coupling_matrix(X, len(Xs), 1, 1e5)
    objective = np.sum((X - Z @ B) ** 2) + 0.01 * np.sum(np.exp(cdist(X, B)) * np.abs(Z)) + np.trace(Z.T @ Q @ Z)
    assert len(model.objective_history_) == 10 and model.objective_history_[-1] == pytest.approx(objective)
    np.testing.assert_allclose(model.transform(Xt), literal.unit(Z[len(Xs) :]))


def test_plain_sparse_coding_never_rises():
    assert np.all(np.diff(fit(penalty="l1").objective_history_) < 1e-9)


def test_an_unseen_row_is_coded_as_if_it_joined_the_graph():
    model, x = fit(), literal.unit(Xt[:1] + 0.2)
    B, Z = model.components_, model.codes_
    neighbours = np.argsort(cdist(x, X)[0])[:5]
    h = B @ x[0] + Z[neighbours].sum(axis=0) + 1e5 / len(Xt) * (domain_contrast(len(Xs), len(Xt)) @ Z)
    z = literal.feature_sign(B @ B.T + 5 * np.eye(8), h, 0.01 * np.exp(cdist(x, B)[0]), np.zeros(8))
    np.testing.assert_allclose(model.transform(x), literal.unit(z[None]), atol=1e-6)


def test_float32_converges_under_a_stiff_graph(data):
    files = (data / f"office-caltech-surf/{name}_SURF_L10.mat" for name in ("amazon", "webcam"))
    result = acclimate.adapt(*files, method="lmllc", params={"gamma": 10, "max_iter": 1})
    assert result.estimator.codes_.dtype == np.float32 and result.summary["notes"] == []


@pytest.mark.parametrize("overlap", [0.3, 1])
def test_the_classifier_sees_codes_beside_the_rows_that_they_rebuild(overlap):
    model = fit(overlap=overlap, classifier="1nn")
    Z = model.codes_
    source, target = np.split(np.hstack([(1 - overlap) ** 0.5 * Z, overlap**0.5 * Z @ model.components_]), [len(Xs)])
    distances = 2 * cdist(target, source, "cosine")
    expected = np.column_stack([-distances[:, ys == label].min(axis=1) for label in np.unique(ys)])
    np.testing.assert_allclose(model.decision_function(Xt), expected, atol=1e-6)
