from itertools import combinations, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs, task_with
from scipy import linalg

import acclimate
from acclimate.bench.datasets import LabelledSet
from acclimate.bench.splits import draw_split
from acclimate.bench.suite import Setting
from acclimate.features import names
from acclimate.methods.auto.diagnosis import Kind
from acclimate.numerics.neighbours import nearest_others
from acclimate.numerics.rows import softmax, unit_rows
from acclimate.numerics.self_training import Discriminant, balancing_bias, random_walk, smooth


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


def test_only_overcrowded_classes_are_held_back():
    np.testing.assert_allclose(balancing_bias(30 * np.eye(9)[np.repeat([0, 1, 2], 50)], 0.6, even=False), 0, atol=1e-6)
    bias = balancing_bias(30 * np.eye(3)[np.repeat([0, 1, 2], [200, 20, 20])], 0.6, even=False)
    assert bias[0] < 0 and not bias[1:].any()


@given(st.integers(0, 1000))
def test_full_balancing_gives_equal_shares(seed):
    logits = np.random.default_rng(seed).normal([2, 0, -1], size=(90, 3))
    np.testing.assert_allclose(softmax(logits + balancing_bias(logits, 1, even=True)).mean(axis=0), 1 / 3, atol=1e-3)


def fit(*domains, **params):
    return acclimate.AutoAdapt(**params).fit(*acclimate.stack(*domains))


@pytest.mark.parametrize("shift, rows, kind", [(7, 240, Kind.EVEN), (1, 80, Kind.SORTED), (0, 240, Kind.UNSHIFTED)])
def test_it_says_what_it_found(shift, rows, kind):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, per_class=40, shift=shift)
    result = acclimate.adapt((Xs, ys), (Xt[:rows], yt[:rows]))
    assert result.summary["findings"][-1].startswith(kind.value) and result.summary["accuracy"] > 0.98


def test_a_shift_that_defeats_the_baseline_is_undone():
    Xs, ys, Xt, yt = shifted_blobs(seed=1, n_classes=5, per_class=40, shift=9)
    summary = acclimate.adapt((Xs, ys), (Xt, yt)).summary
    assert summary["baseline_accuracy"] < 0.7 and summary["accuracy"] > 0.97


@pytest.mark.parametrize("names", [np.arange(8), np.array(["a", "b", "c", "zz", *"wxyz"])])
def test_unknown_classes_are_noticed_and_new_ones_are_rejected(names, tmp_path):
    Xs, y, Xt, _ = shifted_blobs(n_classes=8, per_class=40, width=64, shift=0.3)
    source, fitted = y < 4, (y < 6) & (np.arange(len(y)) % 2 == 0)
    model = fit(Xs[source], names[y[source]], Xt[fitted])
    expected = np.where(y < 4, names[y], -1 if names.dtype.kind == "i" else "unknown")
    model.save(tmp_path / "model.acclimate")
    for predictor in (model, acclimate.load(tmp_path / "model.acclimate")):
        assert np.mean(predictor.predict(Xt) == expected) > 0.97
    assert model.class_shares_.sum() == pytest.approx(1) and len(model.classes_) == 5
    assert len(model.fit(*acclimate.stack(Xs[source], names[y[source]], Xt[source])).classes_) == 4
    assert len(fit(Xs[source], names[y[source]], Xt[fitted], unknown="no").classes_) == 4


def test_a_useless_source_is_left_out_unless_it_alone_has_a_class():
    Xs, ys, Xt, _ = shifted_blobs(n_classes=4, per_class=30, width=30, noise=2)
    shuffled = np.random.default_rng(0).permutation(ys)
    alone, both = fit(Xs, ys, Xt), fit([Xs, Xs], [ys, shuffled], Xt)
    np.testing.assert_allclose(both.predict_proba(Xt), alone.predict_proba(Xt), atol=1e-6)
    assert "Source 2 was left out" in both.findings_[0]
    for labels in (ys, shuffled + 1):
        assert "left out" not in fit([Xs, Xt], [ys, labels], Xt).findings_[0]


def test_names_count_only_where_the_source_bears_them_out():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, width=40, noise=5, shift=0.5)
    true = dict(enumerate(shifted_blobs(n_classes=6, width=40, noise=0)[0][::20]))
    inputs = acclimate.stack(Xs[::10], ys[::10], Xt)
    plain = acclimate.AutoAdapt().fit(*inputs)
    helped = acclimate.AutoAdapt().fit_task(task_with(inputs, name_vectors={str(c): v for c, v in true.items()}))
    misled = acclimate.AutoAdapt().fit_task(
        task_with(inputs, name_vectors={str((c + 1) % 6): v for c, v in true.items()})
    )
    assert helped.score(Xt, yt) > plain.score(Xt, yt) + 0.05 and "not used" in misled.findings_[0]
    np.testing.assert_array_equal(misled.predict_proba(Xt), plain.predict_proba(Xt))


def test_the_default_backbone_reads_class_names_once(data, monkeypatch):
    photos = np.load(data / "features/siglip-base/office31-webcam.npz")
    classes = ["back_pack", "bike", "mug"]
    vectors = names.name_vectors("siglip-base", [*classes, "07"], cache=True)
    rows = np.isin(photos["y"], classes)
    guesses = np.array(list(vectors))[(photos["X"][rows] @ unit_rows(np.stack(list(vectors.values()))).T).argmax(1)]
    assert list(vectors) == classes and np.mean(guesses == photos["y"][rows]) > 0.95
    monkeypatch.delattr(names, "_encode")
    np.testing.assert_array_equal(
        names.name_vectors("siglip-base", ["BackPack", "mug"], cache=True)["mug"], vectors["mug"]
    )
    assert (
        names.name_vectors("siglip-base", ["1", "2"], cache=True)
        == names.name_vectors("hog", classes, cache=True)
        == {}
    )


def test_class_shares_are_recovered_when_classes_are_missing():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, per_class=40)
    model = acclimate.AutoAdapt().fit(*acclimate.stack(Xs, ys, Xt[:60]))
    np.testing.assert_allclose(model.class_shares_, np.bincount(yt[:60], minlength=6) / 60, atol=0.02)


@pytest.mark.parametrize(
    "backbone, tasks, baseline, goal",
    [
        ("siglip-base", list(permutations(["office31-amazon", "office31-dslr", "office31-webcam"], 2)), 93.2, 96.2),
        ("dinov2-small", list(permutations(["office31-amazon", "office31-dslr", "office31-webcam"], 2)), 87.0, 93.5),
        ("siglip-base", [("grocery-catalog", "grocery-store")], 76.2, 86),
        ("dinov2-small", [("grocery-catalog", "grocery-store")], 46.1, 68),
    ],
)
def test_accuracy_on_real_features(data, backbone, tasks, baseline, goal):
    summaries = [acclimate.adapt(*(data / "features" / backbone / f"{d}.npz" for d in task)).summary for task in tasks]
    assert 100 * np.mean([s["baseline_accuracy"] for s in summaries]) == pytest.approx(baseline, abs=0.2)
    assert 100 * np.mean([s["accuracy"] for s in summaries]) >= goal


def test_a_long_tailed_target_far_from_the_source_is_not_taken_for_even(data):
    source, target = (np.load(data / f"features/dinov2-small/pacs-{name}.npz") for name in ("sketch", "photo"))
    rows = [LabelledSet(file["X"].astype(np.float32), file["y"]) for file in (source, target)]
    for seed in range(3):
        tail = draw_split(*rows, Setting(mix="long-tail"), None, seed).target
        summary = acclimate.adapt((source["X"], source["y"]), (tail.X, tail.y)).summary
        assert "balanced" not in summary["findings"][-1] and summary["accuracy"] > summary["baseline_accuracy"] - 0.02


def test_no_class_is_lost_when_a_hard_target_has_only_two(data):
    source, target = (np.load(data / f"features/dinov2-small/pacs-{name}.npz") for name in ("sketch", "photo"))
    for pair in combinations(np.unique(target["y"]), 2):
        rows = np.isin(target["y"], pair)
        summary = acclimate.adapt((source["X"], source["y"]), (target["X"][rows], target["y"][rows])).summary
        assert summary["accuracy"] > summary["baseline_accuracy"] - 0.02, pair
