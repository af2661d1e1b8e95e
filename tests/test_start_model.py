"""Updating a saved model without its data."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from samples import shifted_blobs, write_images

import acclimate
from acclimate.methods.start import remembering
from acclimate.model.memory import KeptRows

Xs, ys, Xt, yt = shifted_blobs(n_classes=4, per_class=60, width=20, shift=2)
FIRST, SECOND = slice(0, None, 2), slice(1, None, 2)
OLD_MODELS = sorted((Path(__file__).parent / "fixtures").glob("format-[13]/*.acclimate"))


def update(model, target, **options):
    return acclimate.adapt(model, target, report=False, **options)


@pytest.fixture(scope="module")
def model():
    return update((Xs, ys), Xt[FIRST]).model


def test_an_update_for_another_setting_is_a_fit_from_the_source(model, tmp_path, cli):
    model.save(saved := tmp_path / "old.acclimate")
    np.savez(tmp_path / "new.npz", X=(moved := Xt[SECOND] + 3), y=yt[SECOND])
    assert "the source that" in cli("adapt", saved, tmp_path / "new.npz", "--out", tmp_path / "new").out
    updated, fresh = acclimate.load(tmp_path / "new/model.acclimate"), update((Xs, ys), moved).model
    assert updated.classes.tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(updated.predict_proba(moved), fresh.predict_proba(moved), atol=0.01)


def test_earlier_items_of_the_same_setting_join_the_fit_and_are_no_copies(model):
    summary = update(model, Xt).summary
    assert summary["n_duplicates"] == summary["n_leaked"] == 0 and summary["n_target"] == len(Xt)
    assert "120 items of earlier targets" in update(model, Xt[SECOND]).summary["findings"][0]


def test_many_updates_stay_bounded_and_forget_no_class(model, monkeypatch, tmp_path):
    monkeypatch.setattr(remembering, "MOST_GUESSED_ROWS", 40)
    monkeypatch.setattr(remembering, "MOST_LABELLED_ROWS", 6)
    rng, sizes = np.random.default_rng(0), []
    for _ in range(7):
        rows = rng.choice(np.flatnonzero(yt != 3), 30, replace=False)
        model = update(model, Xt[rows] + rng.normal(0, 0.3, (30, 20)), labels=dict(enumerate(yt[rows[:2]]))).model
        model.save(tmp_path / "model.acclimate")
        sizes.append((tmp_path / "model.acclimate").stat().st_size)
    memory = model.stored.memory
    assert (memory.given.sum(), np.sum(~memory.given), np.sum(memory.target.labels == "3")) == (6, 40, 10)
    assert sizes[-1] < 1.1 * sizes[3] and np.mean(model.predict(Xt[yt == 3]) == 3) > 0.95


@pytest.mark.parametrize("later_shift", [0, 3])
def test_labels_add_a_class_that_later_updates_keep(later_shift):
    model = update((Xs[ys < 3], ys[ys < 3]), Xt[yt < 3]).model
    labelled = np.flatnonzero(yt[FIRST] == 3)[:5]
    model = update(model, Xt[FIRST], labels=dict.fromkeys(labelled, 3)).model
    later = update(model, Xt[SECOND] + later_shift)
    assert np.mean(later.predictions["label"][yt[SECOND] == 3] == 3) > 0.9
    assert later.summary["start"]["n_earlier_labels"] == 5
    assert later.model.predict_table(Xt[FIRST][labelled])["given"].all()


def test_an_item_keeps_its_label_until_it_is_given_another(model):
    model = update(model, Xt, labels={0: 77}).model
    assert update(model, Xt).predictions.loc[0, ["label", "given"]].tolist() == [77, True]
    corrected = update(model, Xt + 1e-4, labels={0: yt[0]})
    assert corrected.model.classes.tolist() == [0, 1, 2, 3] and corrected.summary["start"]["n_earlier_labels"] == 0


@pytest.mark.parametrize("memory", [True, False])
def test_an_audit_that_the_saved_model_learnt_does_not_flatter_it(memory):
    noise, rng = np.random.default_rng(0).normal(size=(150, 20)), np.random.default_rng(1)
    audit = {item: rng.integers(4) for item in update((Xs, ys), noise).audit["id"][:60]}
    model = update((Xs, ys), noise, audit=audit, memory=memory, unknown="no").model
    summary = update(model, noise, audit=audit, unknown="no").summary
    assert summary["estimated_accuracy"]["low"] < 0.3 and (model.stored.memory is not None) == memory


@pytest.mark.parametrize("method", ["coral", "source-only"])
def test_other_methods_keep_no_rows_and_start_from_their_classifier(method):
    model = update((Xs, ys), Xs, method=method).model
    result = update(model, (Xt, yt))
    assert model.stored.memory is None and any("keeps no summary" in note for note in result.summary["notes"])
    assert result.summary["accuracy"] >= max(result.summary["baseline_accuracy"], 0.95)


@pytest.mark.parametrize("path", OLD_MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_model_of_an_earlier_format_can_be_updated_twice(path, tmp_path):
    old, items = acclimate.load(path), np.array(json.loads(path.with_suffix(".json").read_text())["items"])
    update(path, items, out=tmp_path)
    again = update(tmp_path / "model.acclimate", items).model
    assert set(again.classes.tolist()) - {"unknown"} == set(old.classes.tolist()) - {"unknown"}


def test_pictures_are_updated_with_the_alterations_of_both_domains(tmp_path):
    source, old, new = (
        write_images(tmp_path / name, seed, count=14, brightness=1 - seed / 5) for seed, name in enumerate("abc")
    )
    result = update(update(source, old, backbone="pixels").model, new)
    altered = result._run.task.resources.altered
    assert result.summary["accuracy"] == 1 and np.sum(altered.classes == "") == np.sum(altered.classes != "") > 0


def test_what_cannot_go_with_a_saved_model_is_refused(model):
    for source, options, message in [
        ([model, (Xs, ys)], {}, "Give it alone"),
        (model, {"method": "dann", "finetune": True}, "needs the source's images"),
    ]:
        with pytest.raises(acclimate.InputError, match=message):
            update(source, Xt, **options)
    with pytest.raises(acclimate.InputError, match="has 3 features"):
        update(model, Xt[:, :3])


@given(arrays(np.float64, (7, 3), elements=st.floats(0, 1e9)), st.sampled_from([0, -5, 1e12]))
def test_kept_rows_come_back_within_half_precision_and_never_below_the_least(X, offset):
    X = X + offset
    again = KeptRows.of(X, np.array([*"abcabca"]), np.zeros(7)).X
    assert (np.abs(again - X) <= 1e-3 * np.ptp(X, axis=0) + 1e-300).all() and (again >= X.min(axis=0)).all()
