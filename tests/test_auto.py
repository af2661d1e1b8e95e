from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs
from scipy import linalg

import acclimate
from acclimate.numerics.rows import softmax, unit_rows
from acclimate.numerics.self_training import crowding_bias, discriminant, random_walk, smooth


def test_the_projection_solves_the_generalised_eigenproblem():
    Z, y, _, _ = shifted_blobs(n_classes=4)
    means = np.array([Z[y == c].mean(axis=0) for c in range(4)])
    within = (Z - means[y]).T @ (Z - means[y]) / len(Z)
    within += 0.5 * np.trace(within) / 10 * np.eye(10)
    centred = means - means.mean(axis=0)
    values, vectors = linalg.eigh(centred.T @ centred, within)
    projection = discriminant(Z, y, 4, 0.5)[1]
    np.testing.assert_allclose(projection @ projection.T, vectors * (values / (1 + values)) @ vectors.T, atol=1e-10)


@given(st.integers(0, 1000), st.integers(1, 30))
def test_smoothing_approaches_its_closed_form(seed, n):
    rng = np.random.default_rng(seed)
    own, walk = softmax(rng.normal(size=(n, 3))), random_walk(unit_rows(rng.normal(size=(n, 4))), 3)
    exact = np.linalg.solve(np.eye(n) - 0.5 * walk.toarray(), 0.5 * own)
    np.testing.assert_allclose(smooth(own, walk, 0.5), exact, atol=1e-3)


def test_only_overcrowded_classes_are_held_back():
    np.testing.assert_allclose(crowding_bias(30 * np.eye(9)[np.repeat([0, 1, 2], 50)], 0.6), 0, atol=1e-6)
    bias = crowding_bias(30 * np.eye(3)[np.repeat([0, 1, 2], [200, 20, 20])], 0.6)
    assert bias[0] < 0 and not bias[1:].any()


def test_class_shares_are_recovered_when_classes_are_missing():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, per_class=40)
    model = acclimate.AutoAdapt().fit(*acclimate.stack(Xs, ys, Xt[:60]))
    np.testing.assert_allclose(model.class_shares_, np.bincount(yt[:60], minlength=6) / 60, atol=0.02)


@pytest.mark.parametrize(
    "backbone, tasks, baseline, goal",
    [
        ("siglip-base", list(permutations(["office31-amazon", "office31-dslr", "office31-webcam"], 2)), 93.2, 96),
        ("dinov2-small", list(permutations(["office31-amazon", "office31-dslr", "office31-webcam"], 2)), 87.0, 92.5),
        ("siglip-base", [("grocery-catalog", "grocery-store")], 76.2, 81),
    ],
)
def test_accuracy_on_real_features(data, backbone, tasks, baseline, goal):
    summaries = [acclimate.adapt(*(data / "features" / backbone / f"{d}.npz" for d in task)).summary for task in tasks]
    assert 100 * np.mean([s["baseline_accuracy"] for s in summaries]) == pytest.approx(baseline, abs=0.2)
    assert 100 * np.mean([s["accuracy"] for s in summaries]) >= goal


def test_no_class_is_lost_when_a_hard_target_has_only_two(data):
    source, target = (np.load(data / f"features/dinov2-small/pacs-{name}.npz") for name in ("sketch", "photo"))
    for pair in combinations(np.unique(target["y"]), 2):
        rows = np.isin(target["y"], pair)
        summary = acclimate.adapt((source["X"], source["y"]), (target["X"][rows], target["y"][rows])).summary
        assert summary["accuracy"] > summary["baseline_accuracy"] - 0.1, pair
