from itertools import combinations, permutations

import numpy as np
import pytest
from samples import shifted_blobs, task_with, write_images

import acclimate
from acclimate.features import alterations, names
from acclimate.features.table import make_backbone
from acclimate.numerics.rows import unit_rows
from acclimate.runtime.settings import Runtime


def fit(*domains, **params):
    return acclimate.AutoAdapt(**params).fit(*acclimate.stack(*domains))


def some_labels(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), y, "" if y.dtype.kind == "U" else -1)


def test_a_shift_that_defeats_the_baseline_is_undone():
    Xs, ys, Xt, yt = shifted_blobs(seed=1, n_classes=5, per_class=40, shift=9)
    summary = acclimate.adapt((Xs, ys), (Xt, yt)).summary
    assert summary["baseline_accuracy"] < 0.7 and summary["accuracy"] > 0.97


def test_classes_are_balanced_only_in_an_even_target():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=9, per_class=40, width=30)
    even, partial = fit(Xs, ys, Xt), fit(Xs, ys, Xt[:100])
    assert even.evenness_ > 0.9 and "balanced" in even.findings_[-1] and partial.evenness_ < 0.1
    np.testing.assert_allclose(partial.class_shares_, np.bincount(yt[:100], minlength=9) / 100, atol=0.02)


def test_a_rare_class_is_not_swallowed_or_rejected():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=4, per_class=200, width=30)
    rows = (yt > 0) | (np.arange(len(yt)) < 3)
    assert fit(Xs, ys, Xt[rows]).predict(Xt[:3]).tolist() == [0, 0, 0]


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


def test_strays_are_rejected_when_fitted_and_when_new():
    Xs, ys, Xt, yt = shifted_blobs(per_class=60, width=200)
    strays = 3 * np.random.default_rng(1).normal(size=(40, 200))
    model = fit(Xs + 5, ys, np.vstack([Xt[::2] + 5, strays[:10]]))
    assert (model.predict(strays) == -1).all() and model.score(Xt + 5, yt) > 0.98


def test_one_label_is_one_piece_of_evidence():
    Xs, y, Xt, _ = shifted_blobs(n_classes=6, per_class=40, width=64, shift=0.3)
    y = np.array(list("abcdef"))[y]
    source = y < "e"
    before = fit(Xs[source], y[source], Xt).predict(Xt)
    assert np.mean(before == np.where(source, y, "unknown")) > 0.97
    for label in ("unknown", "b"):  # Both are wrong.
        after = fit(Xs[source], y[source], Xt, some_labels(np.full(len(y), label), [0])).predict(Xt)
        assert after[0] == label and np.mean(after[1:] != before[1:]) < 0.02
    named = fit(Xs[source], y[source], Xt, some_labels(y, [160, 161])).predict(Xt)
    assert np.mean(named == np.where(y == "f", "unknown", y)) > 0.97


@pytest.mark.parametrize("n_labels", [3, 6, 15])
def test_labels_overrule_a_misleading_source(n_labels):
    Xs, ys, Xt, yt = shifted_blobs(per_class=60, width=20)
    model = fit(Xs, (ys + 1) % 3, Xt[::2], some_labels(yt[::2], np.arange(0, 90, 90 // n_labels)))
    assert model.score(Xt[::2], yt[::2]) > 0.95 and model.score(Xt[1::2], yt[1::2]) > 0.95


def test_with_no_shift_the_source_classifier_leads():
    Xs, ys, Xt, _ = shifted_blobs(per_class=100, width=30)
    unshifted, shifted = (fit(Xs[::2], ys[::2], X[1::2]).member_weights_["source classifier"] for X in (Xs, Xt))
    assert unshifted > 5 * shifted


def test_a_useless_source_is_left_out_unless_it_alone_has_a_class():
    Xs, ys, Xt, _ = shifted_blobs(n_classes=4, per_class=30, width=30, noise=2)
    shuffled = np.random.default_rng(0).permutation(ys)
    alone, both = fit(Xs, ys, Xt), fit([Xs, Xs], [ys, shuffled], Xt)
    np.testing.assert_allclose(both.predict_proba(Xt), alone.predict_proba(Xt), atol=1e-6)
    assert "Source 2 was left out" in both.findings_[0]
    for labels in (ys, shuffled + 1):
        assert "left out" not in fit([Xs, Xt], [ys, labels], Xt).findings_[0]


def test_names_count_as_far_as_the_source_bears_them_out():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, width=40, noise=5, shift=0.5)
    true, inputs = shifted_blobs(n_classes=6, width=40, noise=0)[0][::20], acclimate.stack(Xs[::10], ys[::10], Xt)
    helped, misled = (
        acclimate.AutoAdapt().fit_task(task_with(inputs, name_vectors=dict(zip("012345", vectors, strict=True))))
        for vectors in (true, np.roll(true, 1, axis=0))
    )
    assert helped.score(Xt, yt) > acclimate.AutoAdapt().fit(*inputs).score(Xt, yt) + 0.05
    assert misled.member_weights_["class names"] == 0 < helped.member_weights_["class names"]


def test_the_default_backbone_reads_class_names_once(data, monkeypatch):
    photos = np.load(data / "features/siglip-base/office31-webcam.npz")
    classes = ["back_pack", "bike", "mug"]
    vectors = names.name_vectors("siglip-base", [*classes, "07"], cache=True)
    rows = np.isin(photos["y"], classes)
    guesses = np.array(list(vectors))[(photos["X"][rows] @ unit_rows(np.stack(list(vectors.values()))).T).argmax(1)]
    assert list(vectors) == classes and np.mean(guesses == photos["y"][rows]) > 0.95
    monkeypatch.delattr(names, "embed_texts")
    np.testing.assert_array_equal(
        names.name_vectors("siglip-base", ["BackPack", "mug"], cache=True)["mug"], vectors["mug"]
    )
    assert (
        names.name_vectors("siglip-base", ["1", "2"], cache=True)
        == names.name_vectors("hog", classes, cache=True)
        == {}
    )


def test_altered_pictures_are_few_and_chosen_by_content():
    images = list(np.random.default_rng(0).integers(256, size=(400, 8, 8, 3), dtype=np.uint8))
    backbone = make_backbone("pixels")

    def altered(target):
        items = np.append(np.arange(200), target)
        found = alterations.altered_rows([images[i] for i in items], 200, backbone, Runtime(cache=False))
        return {(items[item], kind, row.tobytes()) for item, kind, row in zip(*found, strict=True)}

    whole = altered(np.arange(200, 400))
    assert len(whole) == 160 and whole == altered(np.arange(200, 400)[::-1])
    assert len(whole & altered(np.arange(210, 400))) > 140
    assert alterations.altered_rows(images[:40], 20, backbone, Runtime(cache=False)) is None


@pytest.mark.parametrize("backbone", ["pixels", "hog"])
def test_pictures_are_altered_with_any_backbone_unless_damping_is_off(backbone, tmp_path, monkeypatch):
    folders = [write_images(tmp_path / name, seed, count=14) for seed, name in enumerate("st")]
    damped = acclimate.adapt(*folders, backbone=backbone, report=False)
    monkeypatch.delattr(alterations, "embed_images")
    plain = acclimate.adapt(*folders, backbone=backbone, report=False, params={"damping": 0})
    assert not damped.predictions.equals(plain.predictions)


@pytest.mark.parametrize(
    "backbone, tasks, baseline, goal",
    [
        ("siglip-base", list(permutations(["office31-amazon", "office31-dslr", "office31-webcam"], 2)), 93.2, 96.2),
        ("dinov2-small", list(permutations(["office31-amazon", "office31-dslr", "office31-webcam"], 2)), 87.0, 93.1),
        ("siglip-base", [("grocery-catalog", "grocery-store")], 76.2, 86),
        ("dinov2-small", [("grocery-catalog", "grocery-store")], 46.1, 68),
    ],
)
def test_accuracy_on_real_features(data, backbone, tasks, baseline, goal):
    summaries = [acclimate.adapt(*(data / "features" / backbone / f"{d}.npz" for d in task)).summary for task in tasks]
    assert 100 * np.mean([s["baseline_accuracy"] for s in summaries]) == pytest.approx(baseline, abs=0.2)
    assert 100 * np.mean([s["accuracy"] for s in summaries]) >= goal


@pytest.mark.parametrize(
    "pair",
    [
        pytest.param(pair, marks=[pytest.mark.xfail(reason="loses 12", strict=True)] * (pair == ("dog", "guitar")))
        for pair in combinations(["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"], 2)
    ],
    ids="-".join,
)
def test_no_class_is_lost_when_a_hard_target_has_only_two(data, pair):
    source, target = (np.load(data / f"features/dinov2-small/pacs-{name}.npz") for name in ("sketch", "photo"))
    rows = np.isin(target["y"], pair)
    summary = acclimate.adapt((source["X"], source["y"]), (target["X"][rows], target["y"][rows])).summary
    assert summary["accuracy"] > summary["baseline_accuracy"] - 0.02


def test_a_class_that_moved_further_than_the_others_is_not_rejected(data):
    """PACS's people are faces in the photos, and whole figures in the sketches."""
    source, target = (np.load(data / f"features/siglip-base/pacs-{name}.npz") for name in ("photo", "sketch"))
    rows = np.isin(target["y"], ["guitar", "house", "person"])
    assert fit(source["X"], source["y"], target["X"][rows]).score(target["X"][rows], target["y"][rows]) > 0.9


@pytest.mark.parametrize("backbone", ["siglip-base", "dinov2-small"])
def test_a_long_tailed_target_gains(data, backbone):
    source, target = (np.load(data / f"features/{backbone}/pacs-{name}.npz") for name in ("sketch", "photo"))
    rank = np.unique(target["y"], return_inverse=True)[1] / 6
    rows = np.random.default_rng(0).random(len(rank)) < 0.05**rank
    summary = acclimate.adapt((source["X"], source["y"]), (target["X"][rows], target["y"][rows])).summary
    assert summary["accuracy"] >= summary["baseline_accuracy"]


def test_flowers_are_kept_and_steel_among_them_is_rejected(data):
    source, target, strays = (
        np.load(data / f"wild/features/siglip-base/{name}.npz")
        for name in ("flowers-flickr", "flowers-oxford", "steel_defects-neu")
    )
    Xt = np.vstack([target["X"], strays["X"][::12]])
    rejected = fit(source["X"], source["y"], Xt).predict(Xt) == "unknown"
    assert rejected[: len(target["y"])].mean() < 0.015 and rejected[len(target["y"]) :].mean() > 0.9
