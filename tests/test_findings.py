"""Novelty, copies, warnings and suggestions."""

import numpy as np
import pytest
from PIL import Image
from samples import COLOURS, picture, shifted_blobs

import acclimate
from acclimate.trust.novelty import fit_novelty
from acclimate.trust.suggest import REACH, most_useful


@pytest.mark.parametrize("method", ["auto", "source-only", "coral", "1nn"])
def test_every_model_knows_a_stranger(method, tmp_path):
    Xs, ys, Xt, _ = shifted_blobs(per_class=200, width=40)
    acclimate.adapt((Xs, ys), Xt[::2], method=method, out=tmp_path, report=False)
    model, strangers = acclimate.load(tmp_path / "model.acclimate"), shifted_blobs(seed=1, width=40)[2]
    table = model.predict_table(np.vstack([strangers, np.zeros(40), 50 * Xt[0]]))
    assert table["novel"].all() and table["review"].all() and table["confidence"].max() < 0.5
    ordinary = model.predict_table(Xt[1::2])
    assert (
        ordinary["novel"].mean() <= 0.02 and 0.9 < ordinary["confidence"].median() <= ordinary["confidence"].max() < 1
    )


def test_a_blank_picture_is_novel_even_among_nearly_blank_ones():
    rng = np.random.default_rng(0)
    dots = (rng.random((300, 256)) < 0.05).astype(float)
    novelty = fit_novelty(dots, np.arange(300))
    assert novelty.strangeness(np.zeros((1, 256))) > 1 and np.mean(novelty.strangeness(dots) > 1) < 0.03


def test_the_targets_own_strays_are_novel_and_no_row_is_stored():
    Xt = shifted_blobs(per_class=60, width=40)[2]
    Xt[:12] = 2 * np.random.default_rng(1).normal(size=(12, 40))
    novelty = fit_novelty(Xt, np.arange(180))
    distances = novelty.strangeness(Xt)
    assert distances[:12].min() > 1 > distances[12:].max() and distances.min() > 0.1


def test_faults_in_the_data_are_named():
    Xs, ys, Xt, _ = shifted_blobs(n_classes=4)
    ys[5], Xs[31], Xt[0] = 2, Xs[30], Xs[1]
    result = acclimate.adapt((Xs, ys), Xt[:60])
    summary = result.summary
    assert summary["suspect_labels"] == [{"input": "the source", "id": "5", "label": "2", "looks_like": "0"}]
    assert [[item["id"] for item in group] for group in summary["duplicates"]] == [["1", "0"], ["30", "31"]]
    assert (summary["n_duplicates"], summary["n_leaked"], summary["absent_classes"]) == (2, 1, ["3"])
    assert "none found of the class '3'; it may be absent, or missed" in repr(result)


def test_a_rare_class_that_was_found_is_not_absent():
    Xs, ys, Xt, _ = shifted_blobs(per_class=100, shift=0)
    assert acclimate.adapt((Xs, ys), Xt[:202], method="source-only").summary["absent_classes"] == []


@pytest.mark.parametrize("backbone", ["pixels", "hog"])
def test_pictures_that_were_saved_again_are_found(tmp_path, backbone):
    rng = np.random.default_rng(0)
    for number in range(30):
        name = [*COLOURS][number % 3]
        source, target = (tmp_path / domain / name / f"{number}.jpg" for domain in ("source", "target"))
        source.parent.mkdir(parents=True, exist_ok=True), target.parent.mkdir(parents=True, exist_ok=True)
        first, second = (picture(COLOURS[name], rng, (8, 8)).resize((96, 96)) for _ in range(2))
        first.save(source, quality=95)
        (Image.open(source).resize((80, 80)) if number < 12 else second).save(target, quality=90)
    summary = acclimate.adapt(tmp_path / "source", tmp_path / "target", backbone=backbone).summary
    assert summary["n_leaked"] == summary["n_duplicates"] == 12


@pytest.mark.parametrize("audited", [0, 50])
def test_a_method_that_did_harm_is_named(audited):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=10, per_class=60, width=40, shift=0.2, noise=2)
    for method, harmed in (("coral", True), ("source-only", False)):
        audit = {row: yt[row] for row in np.random.default_rng(0).permutation(120)[:audited]} or None
        options = {"method": method, "audit": audit, "target_accuracy": 0.9}
        summary = acclimate.adapt((Xs, ys), (Xt[:120], yt[:120]), **options).summary
        assert (summary["accuracy"] < summary["baseline_accuracy"] - 0.1) == harmed
        assert ("worse than no adaptation" in " ".join(summary["notes"])) == harmed


def test_a_large_gain_is_not_called_harm(data):
    source, target = (data / f"features/dinov2-small/grocery-{name}.npz" for name in ("catalog", "store"))
    summary = acclimate.adapt(source, target).summary
    assert summary["accuracy"] > summary["baseline_accuracy"] + 0.15 and "worse" not in " ".join(summary["notes"])


def test_suggestions_are_those_of_a_literal_greedy_search():
    rng = np.random.default_rng(0)
    Z, doubt = rng.normal(size=(30, 4)), rng.random(27)
    Z /= np.linalg.norm(Z, axis=1, keepdims=True)
    free, labelled = Z[:27], list(Z[27:])

    def coverage(labels):
        return sum(
            d * max(np.exp(-np.sum((z - at) ** 2) / REACH) for at in labels) for z, d in zip(free, doubt, strict=True)
        )

    for row in most_useful(free, doubt, Z[27:], 8):
        assert row == np.argmax([coverage([*labelled, z]) for z in free])
        labelled.append(free[row])
    assert sorted(most_useful(free[[0, 0, 0]], doubt[:3], Z[:0], 99)) == [0, 1, 2]


def test_suggestions_cover_each_unknown_class():
    Xs, y, Xt, _ = shifted_blobs(n_classes=8, per_class=30, width=64, shift=0.3)
    result = acclimate.adapt((Xs[y < 4], y[y < 4]), Xt, unknown="yes")
    assert set(y[result.to_label["id"][:8].astype(int)]) >= {4, 5, 6, 7}
