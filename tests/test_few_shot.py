import json

import literal
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import few_labels, shifted_blobs
from scipy import linalg, optimize
from scipy.spatial.distance import cdist
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import acclimate
from acclimate.numerics.margin import margin_graphs, margin_projection
from acclimate.numerics.metric import metric_objective
from acclimate.numerics.similarity import learn_similarity

Xs, ys, Xt, yt = shifted_blobs(noise=1.5)
Xs, Xt, GIVEN = literal.unit(Xs), literal.unit(Xt), few_labels(yt)
INPUTS = acclimate.stack(Xs, ys, Xt, GIVEN)


def kernel(A, B, width=2):
    return np.exp(-cdist(A, B, "sqeuclidean") / width)


def tiny_problem(seed, w0, lam):
    rng = np.random.default_rng(seed)
    A, B = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
    return kernel(A, A), kernel(B, B), w0 * kernel(A, B), rng.random((5, 3)) < 0.4, (0.1, 0.9), lam


@given(st.integers(0, 1000), st.sampled_from([0, 1]), st.sampled_from([0.5, 20]))
def test_arct_matches_a_generic_optimiser(seed, w0, lam):
    problem = tiny_problem(seed, w0, lam)
    found = learn_similarity(*problem, 1e-9, 5000)
    best = optimize.minimize(lambda s: literal.similarity_objective(s.reshape(5, 3), *problem), np.zeros(15))
    assert literal.similarity_objective(found.S, *problem) == pytest.approx(found.objective)
    assert found.objective == pytest.approx(best.fun, rel=1e-3, abs=1e-6)
    assert learn_similarity(*problem, 1e-9, 3).lower_bound <= best.fun + 1e-9


def test_arct_predicts_by_the_most_similar_source_row():
    model = acclimate.ARCT(tol=1e-9, max_iter=5000).fit(*INPUTS)
    B = Xt[GIVEN >= 0]
    bounds = np.percentile(kernel(np.vstack([Xs, B]), np.vstack([Xs, B])), [2, 98])
    S = learn_similarity(
        kernel(Xs, Xs), kernel(B, B), kernel(Xs, B), ys[:, None] == GIVEN[GIVEN >= 0], bounds, 1000, 1e-9, 5000
    ).S
    similarity = kernel(Xs, Xt) + kernel(Xs, Xs) @ S @ kernel(B, Xt)
    expected = np.column_stack([similarity[ys == c].max(axis=0) for c in range(3)])
    np.testing.assert_allclose(model.decision_function(Xt)[GIVEN < 0], expected[GIVEN < 0], atol=1e-3)


@given(st.integers(0, 1000))
def test_the_metrics_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    problem = rng.normal(size=(6, 3)), rng.normal(size=(4, 3)), rng.random((6, 4)) < 0.4, (2.0, 6.0), 3.0
    G = np.eye(3) + 0.1 * np.tril(rng.normal(size=(3, 3)))
    numeric = optimize.approx_fprime(G.ravel(), lambda g: metric_objective(np.tril(g.reshape(3, 3)), *problem)[0])
    np.testing.assert_allclose(metric_objective(G, *problem)[1].ravel(), numeric, rtol=1e-3, atol=1e-3)


def test_symm_without_constraints_is_the_nearest_source_row():
    predicted = acclimate.Symm(gamma=0).fit(*INPUTS).predict(Xt)
    assert predicted[GIVEN < 0].tolist() == literal.nearest_labels(Xs, ys, Xt)[GIVEN < 0].tolist()


@pytest.mark.parametrize("lam", [0, 100])
def test_hfa_is_an_svm_on_the_block_kernel(lam):
    B = Xt[GIVEN >= 0]
    widths = [cdist(X, X, "sqeuclidean").mean() for X in (Xs, B)]
    K = (1 + lam) * linalg.block_diag(kernel(Xs, Xs, widths[0]), kernel(B, B, widths[1]))
    svm = OneVsRestClassifier(SVC(kernel="precomputed")).fit(K, [*ys, *GIVEN[GIVEN >= 0]])
    expected = svm.decision_function(np.hstack([np.zeros((len(Xt), len(Xs))), (1 + lam) * kernel(Xt, B, widths[1])]))
    np.testing.assert_allclose(
        acclimate.HFA(lam=lam).fit(*INPUTS).decision_function(Xt)[GIVEN < 0], expected[GIVEN < 0], atol=5e-3
    )


def test_the_pooled_svm_preset_equals_scikit_learns():
    svm = OneVsRestClassifier(SVC(C=10, gamma=0.5)).fit(np.vstack([Xs, Xt[GIVEN >= 0]]), [*ys, *GIVEN[GIVEN >= 0]])
    found = acclimate.make_method("svm-st").fit(*INPUTS).decision_function(Xt)
    np.testing.assert_allclose(found[GIVEN < 0], svm.decision_function(Xt)[GIVEN < 0], atol=5e-3)


def test_margin_graphs_and_projections_match_dense_forms():
    closeness, same = Xs @ Xs.T - 9 * np.eye(len(Xs)), ys[:, None] == ys
    Wc, Wp = np.zeros((2, len(Xs), len(Xs)))
    np.put_along_axis(Wc, np.argsort(-np.where(same, closeness, -9), axis=1)[:, :4], 1, axis=1)
    for c in range(3):
        Wp.flat[np.argsort(-np.where((ys == c)[:, None] & ~same, closeness, -9), axis=None)[:7]] = 1
    Wc, Wp = (np.maximum(W, W.T) / np.maximum(W, W.T).sum() for W in (Wc, Wp))
    graphs = margin_graphs(Xs, ys, 4, 7)
    np.testing.assert_allclose([graph.toarray() for graph in graphs], [Wc, Wp])

    M, gain = margin_projection(Xs, *graphs, 3, euclidean=False), Xs.T @ (Wc - Wp) @ Xs
    np.testing.assert_allclose(M.T @ M, np.eye(3), atol=1e-12)
    assert np.trace(M.T @ gain @ M) == pytest.approx(np.linalg.eigvalsh(gain)[-3:].sum())
    Cc, Cp = (Xs.T @ (np.diag(W.sum(axis=1)) - W) @ Xs for W in (Wc, Wp))
    ratio = np.linalg.solve(Cc + np.trace(Cc) / 10 * np.eye(10), Cp)
    first = margin_projection(Xs, *graphs, 3, euclidean=True)[:, 0]
    np.testing.assert_allclose(ratio @ first, np.linalg.eigvals(ratio).real.max() * first, atol=1e-10)


@pytest.mark.parametrize("criterion", ["inner-product", "euclidean"])
def test_mmf_never_draws_a_planted_outlier(criterion):
    source = Xs.copy()
    source[0] = -Xs[:20].mean(axis=0)
    model = acclimate.MMF(criterion=criterion).fit(*acclimate.stack(source, ys, Xt, GIVEN))
    assert len(model.selected_) == 48 and 0 not in model.selected_


def test_whole_domains_are_bounded_by_selection():
    source, labels, target, truth = shifted_blobs(per_class=4000)
    model = acclimate.ARCT().fit(*acclimate.stack(source, labels, target, few_labels(truth)))
    assert np.bincount(labels[model.selected_]).tolist() == [20] * 3 and model.score(target, truth) > 0.99


@pytest.mark.parametrize("name", ["arct", "mmf", "hfa", "svm-t"])
@pytest.mark.parametrize("width", [7, 25])
def test_domains_of_different_widths(name, width, cli, tmp_path):
    source, labels, _, _ = shifted_blobs()
    _, _, target, truth = shifted_blobs(seed=5, n_classes=4, width=width, noise=0.3)  # with a new class
    model = acclimate.make_method(name).fit(*acclimate.stack(source, labels, target, few_labels(truth)))
    assert model.score(target, truth) == 1

    np.savez(tmp_path / "source.npz", X=source, y=labels)
    np.savez(tmp_path / "target.npz", X=target, y=truth)
    pd.DataFrame({"label": few_labels(truth)}).to_csv(tmp_path / "labels.csv", index_label="id")
    files = tmp_path / "source.npz", tmp_path / "target.npz", "--labels", tmp_path / "labels.csv"
    assert f"100.0% with {name}" in cli("adapt", *files, "--method", name, "--out", tmp_path / "run").out
    assert acclimate.load(tmp_path / "run/model.acclimate").predict(target).tolist() == truth.tolist()
    assert "widths differ" in cli("adapt", *files, "--method", "symm", "--out", tmp_path / "run").err


def test_classes_with_no_label_are_reported():
    result = acclimate.adapt((Xs, ys), Xt, method="arct", labels={0: 0, 20: 1})
    assert "1 of the classes have no labelled target item" in result.summary["notes"][0]


@pytest.mark.parametrize("revision, shared", [("one", "auto"), ("other", False)])
def test_two_backbones_of_one_width_do_not_share_a_space(tmp_path, revision, shared):
    for name, X, made in (("source", Xs, "one"), ("target", Xt, revision)):
        recipe = json.dumps({"kind": "hub", "name": made, "revision": made, "size": 224})
        np.savez(tmp_path / name, X=X, y=ys, acclimate_backbone=recipe)
    result = acclimate.adapt(tmp_path / "source.npz", tmp_path / "target.npz", method="arct", labels=GIVEN)
    assert (result.estimator.shared, result.model.stored.backbone.revision) == (shared, revision)
