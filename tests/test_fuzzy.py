import json
import shutil

import literal
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import few_labels, shifted_blobs
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

import acclimate
from acclimate.benchmark.suite import load_suite
from acclimate.methods.classifiers import svm_head
from acclimate.numerics import fuzzy

seeds = st.integers(0, 1000)


@given(seeds, st.sampled_from([0.0, 1.0]))
def test_the_low_rank_map_equals_the_dense_solution(seed, keep):
    rng = np.random.default_rng(seed)
    V, T, chosen, weights = rng.normal(size=(4, 9)), rng.normal(size=(12, 9)), rng.integers(-1, 3, 12), rng.random(12)
    R = fuzzy.low_rank_map(V, T, chosen, weights, 0.01, keep)
    dense = literal.dense_map(V, T, weights[:, None] * (chosen[:, None] == np.arange(4)), 0.01, keep)
    np.testing.assert_allclose(keep * np.eye(9) + V.T @ R, dense, atol=1e-9)


@pytest.mark.parametrize("beta, prior", [(np.inf, "identity"), (0.35, "identity"), (np.inf, "zero")])
def test_the_whole_fit_equals_the_literal_form(beta, prior):
    Xs, ys, Xt, _ = shifted_blobs(noise=2)
    model = acclimate.FDA(beta=beta, prior=prior, preprocess=None).fit(*acclimate.stack(Xs, ys, Xt))
    mapped, labels = literal.fuzzy_adaptation(Xs, ys, Xt, beta, keep=prior == "identity")
    np.testing.assert_allclose(model.transform(Xs, sample_domain=1), mapped, atol=1e-8)
    decided = model.decision_function(Xt).max(axis=1) > 0  # Elsewhere the votes are tied.
    assert decided.mean() > 0.9 and model.predict(Xt)[decided].tolist() == labels[decided].tolist()
    np.testing.assert_allclose(model.memberships(Xt), np.column_stack([model.memberships_, model.outlier_memberships_]))


@given(seeds, st.sampled_from([1.5, 2, 3]))
def test_memberships_minimise_their_objective(seed, m):
    costs = 0.5 + np.random.default_rng(seed).random(4)
    simplex = {"bounds": [(0, 1)] * 4, "constraints": {"type": "eq", "fun": lambda u: u.sum() - 1}}
    best = optimize.minimize(lambda u: u**m @ costs, np.full(4, 0.25), tol=1e-12, **simplex)
    np.testing.assert_allclose(fuzzy.memberships(costs[None, :3], costs[3], m)[0], best.x, atol=1e-4)


@given(seeds)
def test_otsus_cut_has_the_least_variance_within_its_sides(seed):
    values = np.sort(np.random.default_rng(seed).random(12))
    k = min(range(1, 12), key=lambda k: k * values[:k].var() + (12 - k) * values[k:].var())
    assert fuzzy.otsu_threshold(values) == pytest.approx(values[k - 1 : k + 1].mean())


def test_a_row_follows_its_neighbours_when_it_is_nearly_tied():
    centres, T = np.array([[0.0], [2.0]]), np.array([[0.1], [0.2], [1.1]])
    costs, none = fuzzy.costs_to(T, centres, np.ones(2, bool)), np.full(3, -1)
    raised = fuzzy.with_neighbour_costs(costs, np.inf, none, centres, np.array([[1], [0], [1]]))
    np.testing.assert_allclose(raised - costs, [[0, 4]] * 3)
    assert (costs.argmin(axis=1).tolist(), raised.argmin(axis=1).tolist()) == ([0, 0, 1], [0, 0, 0])


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_pairwise_head_holds_libsvms_margins(n_classes):
    X, y, rows, _ = shifted_blobs(n_classes=n_classes, noise=2)
    head = svm_head(X, 2 * y, 2 * n_classes, 0.1)  # Every other class has no rows.
    svm = SVC(kernel="linear", C=0.1, class_weight="balanced", decision_function_shape="ovo").fit(X, y)
    margins = svm.decision_function(rows).reshape(len(rows), -1) * (-1 if n_classes == 2 else 1)
    np.testing.assert_allclose(rows @ head.weights + head.bias, margins, atol=1e-2)
    scores = head.scores(rows)
    decided = scores.max(axis=1) > 0.01
    assert decided.mean() > 0.9 and (scores.argmax(axis=1) == 2 * svm.predict(rows))[decided].all()


def open_set():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, width=30, shift=0.3)
    return Xs[ys < 3], ys[ys < 3], Xt, np.where(yt < 3, yt, -1)


@pytest.mark.parametrize(
    "name, params", [("fda", {}), ("fda", {"n_neighbors": 2}), ("fda", {"classifier": "logistic"}), ("auto", {})]
)
def test_unknowns_are_found_without_examples(name, params, tmp_path):
    Xs, ys, Xt, truth = open_set()
    model = acclimate.make_method(name, unknown="yes", **params).fit(*acclimate.stack(Xs, ys, Xt[::2]))
    model.save(tmp_path / "model")
    assert model.predict(Xt).tolist() == truth.tolist() == acclimate.load(tmp_path / "model").predict(Xt).tolist()
    assert model.classes_.tolist() == [-1, 0, 1, 2]
    assert -1 not in acclimate.make_method(name, unknown="no" if name == "auto" else "auto").fit(
        *acclimate.stack(Xs, ys, Xt)
    ).predict(Xt)


def test_a_source_class_named_unknown_is_learned():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=5, width=30)
    names = np.array(["a", "b", "c", "unknown", "unknown"])
    summary = acclimate.adapt((Xs, names[ys]), (Xt, np.array(list("abcde"))[yt]), method="fda").summary
    assert (summary["hos"], summary["n_unknown"], summary["classes"]) == (1, 40, ["a", "b", "c"])


def test_an_expected_share_sets_the_outliers_and_labelled_rows_are_fixed():
    Xs, ys, Xt, truth = open_set()
    model = acclimate.FDA(unknown="yes", unknown_share=0.25).fit(*acclimate.stack(Xs, ys, Xt))
    assert np.sum(model.outlier_memberships_ > model.memberships_.max(axis=1)) == 30
    given = few_labels(truth)
    given[-1] = 2
    model = acclimate.FDA(unknown="yes").fit(*acclimate.stack(Xs, ys, Xt, given))
    np.testing.assert_array_equal(model.memberships_[given >= 0], np.eye(4)[given[given >= 0] + 1])


def test_edge_cases_stay_finite_and_the_round_cap_warns():
    Xs, ys, Xt, _ = shifted_blobs(noise=4)
    on_centres = np.array([Xs[ys == c].mean(axis=0) for c in range(2)])
    for beta, target in ((1e-6, Xt), (np.inf, on_centres)):
        model = acclimate.FDA(beta=beta, preprocess=None).fit(*acclimate.stack(Xs, ys, target))
        np.testing.assert_allclose(model.memberships(target).sum(axis=1), 1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        acclimate.FDA(max_iter=1).fit(*acclimate.stack(Xs, ys, Xt))


def test_from_folders_the_saved_model_rejects_unseen_images(data, cli, tmp_path):
    setting = load_suite("office31-open").settings["open"]
    for name in setting.classes + setting.target_unknown:
        webcam = sorted((data / "office31/webcam" / name).iterdir())
        amazon = sorted((data / "office31/amazon" / name).iterdir())[:4] if name in setting.classes else []
        for folder, paths in (("source", amazon), ("target", webcam[0:8:2]), ("unseen", webcam[1:4:2])):
            for path in paths:
                (tmp_path / folder / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(path, tmp_path / folder / name)
    options = "--method", "fda", "--unknown", "yes", "--backbone", "dinov2-small", "--out", tmp_path / "run"
    assert "HOS" in cli("adapt", tmp_path / "source", tmp_path / "target", *options).out
    assert "unknown" in set(pd.read_csv(tmp_path / "run/predictions.csv")["label"])
    cli("predict", tmp_path / "run/model.acclimate", tmp_path / "unseen", "--out", tmp_path / "run/unseen.csv")
    scores = json.loads(cli("evaluate", tmp_path / "run/unseen.csv", tmp_path / "unseen", "--json").out)
    assert scores["unk"] >= 0.75 and scores["os_star"] >= 0.75
