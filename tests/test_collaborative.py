import json

import literal
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs

import acclimate
from acclimate.numerics import collaborative


def problem(seed=0, width=10, per_class=20):
    Xs, ys, Xt, _ = shifted_blobs(seed, width=width, per_class=per_class, noise=2)
    return literal.unit(Xs), ys, literal.unit(Xt)


def scores(name, Xs, ys, Xt, **params):
    method = acclimate.make_method(name, preprocess=None, **{"tol": 1e-10} | params)
    return -method.fit(*acclimate.stack(Xs, ys, Xt)).decision_function(Xt)


@pytest.mark.parametrize(
    "name, settings",
    [
        ("tclr", {}),
        ("tcnnr", {"w": [1], "anchor": "neighbour"}),
        ("cnrc", {"mu": 0}),
        ("cr", {"mu": 0, "alpha": 0, "beta": 6}),
    ],
)
@given(seed=st.integers(0, 1000), width=st.sampled_from([5, 40, 90]))
def test_matches_one_direct_solve_a_row(name, settings, seed, width):
    data = problem(seed, width)
    np.testing.assert_allclose(scores(name, *data), literal.collaborative_scores(*data, **settings), rtol=1e-6)


@pytest.mark.parametrize("width", [300, 600])
@pytest.mark.parametrize("alpha, beta", [(3, 0.1), (1e-4, 1e-4)])
def test_the_default_tolerance_keeps_the_scores(width, alpha, beta):
    Xs, ys, Xt = problem(width=width, per_class=300)  # large enough for float32
    data = Xs, ys, Xt[::45]
    exact = literal.collaborative_scores(*data, alpha=alpha, beta=beta)
    np.testing.assert_allclose(
        scores("tclr", *data, tol=acclimate.TCLR().tol, alpha=alpha, beta=beta), exact, rtol=1e-2
    )


@pytest.mark.parametrize("width", [5, 90])
def test_rows_that_do_not_converge_are_solved_directly(monkeypatch, width):
    monkeypatch.setattr(collaborative, "_MOST_STEPS", 1)
    data = problem(width=width)
    np.testing.assert_allclose(scores("tclr", *data), literal.collaborative_scores(*data), rtol=1e-6)


def test_neighbours_from_a_second_matrix():
    Xs, ys, Xt = problem()
    keys = np.random.default_rng(0).normal(size=(len(Xt), 4))
    found = scores("tclr", np.hstack([Xs, 0 * keys]), ys, np.hstack([Xt, keys]), neighbors=4)
    np.testing.assert_allclose(found, literal.collaborative_scores(Xs, ys, Xt, keys=keys), rtol=1e-6)


def test_duplicates_are_each_others_neighbours_and_few_neighbours_share_the_weight():
    Xs, ys, Xt = problem()
    Xt = Xt[[0, 0, 30]]
    np.testing.assert_allclose(
        scores("tclr", Xs, ys, Xt), literal.collaborative_scores(Xs, ys, Xt, w=[5 / 9, 4 / 9]), rtol=1e-6
    )
    np.testing.assert_allclose(scores("tclr", Xs, ys, Xt[:1]), scores("cnrc", Xs, ys, Xt[:1]), rtol=1e-6)


def test_adaptive_weights_follow_the_gap_to_the_fourth_neighbour():
    Xs, ys, Xt = problem()
    distances = np.sort(np.sum((Xt[1:] - Xt[0]) ** 2, axis=1))
    gaps = distances[3] - distances[:3]
    expected = literal.collaborative_scores(Xs, ys, Xt, w=gaps / gaps.sum())[0]
    np.testing.assert_allclose(scores("tclr", Xs, ys, Xt, weights="adaptive")[0], expected, rtol=1e-6)


def test_pixel_neighbours_from_folders(cli, folders, tmp_path):
    options = "--method", "tclr", "--backbone", "lbp", "--param", "neighbors=pixels"
    assert cli("adapt", *folders, "--out", tmp_path / "run", *options).code == 0
    pool = acclimate.load(tmp_path / "run/model.acclimate").stored.predictor.head.pool
    assert (pool.rows.shape, pool.keys.shape) == ((18, 944), (18, 384))
    assert (
        cli("predict", tmp_path / "run/model.acclimate", folders[1]).out
        == (tmp_path / "run/predictions.csv").read_text()
    )


def test_bench_finds_the_papers_neighbours_on_pixels(folders, tmp_path):
    suite = tmp_path / "own.toml"
    suite.write_text(
        f'title = ""\nprotocol = ""\ndomains = {{ S.path = "{folders[0].name}", T.path = "{folders[1].name}" }}'
    )
    options = {"methods": "tclr", "preset": "paper", "backbone": "pixels", "tasks": "S>T", "out": tmp_path / "out"}
    runs = acclimate.bench(suite, data=folders[0].parent, **options).runs.set_index("method")
    assert [json.loads(runs["params"][row])["neighbors"] for row in ("tclr", "tclr-paper")] == ["features", "pixels"]
    alone = acclimate.adapt(*folders, method="tclr", preset="paper", backbone="pixels").summary["accuracy"]
    assert runs["accuracy"]["tclr-paper"] == pytest.approx(alone)
