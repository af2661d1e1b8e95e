"""audit.csv, --audit and --target-accuracy, as a user meets them."""

import json

import numpy as np
import pandas as pd
import pytest
from samples import shifted_blobs
from scipy import stats

import acclimate
from acclimate.trust.audit import audit_order

Xs, ys, Xt, yt = shifted_blobs(per_class=100, noise=2)


def adapt(**options):
    return acclimate.adapt((Xs, ys), (Xt, yt), **{"method": "source-only", "report": False} | options)


def filled(table, count):
    return table.assign(label=[*yt[table["id"].astype(int)[:count]].tolist(), *[""] * (len(table) - count)])


def first(count, **options):
    return filled(adapt(**options).audit, count)


def test_the_order_is_random_and_outlasts_other_items():
    orders = np.array([audit_order(range(10), seed) for seed in range(2000)])
    assert stats.chisquare(np.unique(orders[:, :2], axis=0, return_counts=True)[1]).pvalue > 0.01
    longer = audit_order(range(20), 0)
    assert longer[longer < 10].tolist() == orders[0].tolist()


def test_an_audit_is_filled_in_measured_and_never_lost(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("source.npz", X=Xs, y=ys), np.savez("target.npz", X=Xt)
    command, audit = ("adapt", "source.npz", "target.npz", "--out", "run", "--no-report"), tmp_path / "run/audit.csv"
    assert "first 50 rows of audit.csv" in cli(*command).out
    empty = pd.read_csv(audit)
    assert sorted(empty["id"]) == list(range(300)) and empty["label"].isna().all()
    filled(empty, 50).to_csv(audit, index=False)
    work = audit.read_bytes()

    assert "you have changed audit.csv" in cli(*command).out
    assert "random audit of" in cli(*command, "--audit", audit).out.splitlines()[0]
    assert audit.read_bytes() == work
    more = pd.read_csv("run/audit-2.csv")
    assert more["id"].tolist() == empty["id"][50:].tolist()
    filled(more, 10).to_csv("run/audit-2.csv", index=False)
    cli(*command, "--audit", audit, "--audit", "run/audit-2.csv")
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["n_audited"], summary["n_audit_skipped"], summary["notes"]) == (60, 0, [])


@pytest.mark.parametrize("row", ["7,cat,", "7,,a remark,", '7," ",', "7,cat"])
def test_any_mark_in_a_file_keeps_it(tmp_path, row):
    (tmp_path / "audit.csv").write_text(text := f"id,label\n3,\n{row}\n")
    adapt(out=tmp_path)
    assert (tmp_path / "audit.csv").read_text() == text and (tmp_path / "audit-2.csv").exists()


@pytest.mark.parametrize("method", ["auto", "source-only", "coral"])
def test_audited_items_keep_their_labels_and_measure_the_rest(method):
    audit = first(50)
    audit.loc[0, "label"], audit.loc[1, "label"] = "unknown", (audit["label"][1] + 1) % 3
    result = adapt(method=method, audit=audit)
    own, (value, low, high) = (
        result.predictions.iloc[audit["id"][:50].astype(int)],
        result.summary["estimated_accuracy"].values(),
    )
    assert own["label"].tolist() == audit["label"][:50].tolist() and (own["confidence"] == 1).all()
    assert not own["review"].any() and result.model.predict(Xt[own.index[1:]]).tolist() == own["label"][1:].tolist()
    assert low < result.summary["accuracy"] < high and low < value < high and result.summary["n_scored"] == 250


def test_an_audit_teaches_unless_a_promise_needs_it():
    audit, rest = first(50), adapt().audit["id"][50:].astype(int)
    blind, taught, promised = (
        adapt(method="coral", **options).estimator.decision_function(Xt[rest])
        for options in ({}, {"audit": audit}, {"audit": audit, "target_accuracy": 0.8})
    )
    assert np.array_equal(blind, promised) and not np.allclose(blind, taught)


@pytest.mark.parametrize("how", ["left empty", "deleted"])
def test_passing_over_the_hard_rows_gains_nothing(tmp_path, how):
    audit, predicted = first(80), adapt().predictions["label"].to_numpy()
    ids = audit["id"].astype(int)
    wrong = (predicted[ids] != yt[ids]) & (audit.index < 79)
    (audit.assign(label=audit["label"].mask(wrong, "")) if how == "left empty" else audit[~wrong]).to_csv(
        tmp_path / "audit.csv", index=False
    )
    result, honest = adapt(audit=tmp_path / "audit.csv", target_accuracy=0.95), adapt(audit=audit).summary
    assert result.summary["n_audit_skipped"] == wrong.sum() > 3 and "the audit skips" in repr(result)
    assert result.summary["estimated_accuracy"]["low"] < honest["estimated_accuracy"]["value"] - 0.03


def test_a_sorted_audit_or_one_of_another_seed_skips_nothing(tmp_path):
    first(30).sort_values("id").to_csv(tmp_path / "sorted.csv", index=False)
    first(30, seed=1).to_csv(tmp_path / "other.csv", index=False)
    own, other = (adapt(audit=tmp_path / name).summary for name in ("sorted.csv", "other.csv"))
    assert (own["n_audit_skipped"], other["n_audit_skipped"], own["notes"]) == (0, 0, [])
    assert "only if they were drawn at random" in other["notes"][0]


def test_labels_of_choice_are_no_part_of_the_audit():
    audit = first(30)
    item, label = audit.iloc[0]
    assert adapt(audit=audit, labels={item: label}).summary["n_audited"] == 29
    with pytest.raises(acclimate.InputError, match="in the labels, but"):
        adapt(audit=audit, labels={item: (label + 1) % 3})


def test_a_promise_is_kept_by_the_saved_model(tmp_path):
    result = adapt(audit=first(120), target_accuracy=0.9, out=tmp_path)
    table, promise = acclimate.load(tmp_path / "model.acclimate").predict_table(Xt), result.summary["promise"]
    pd.testing.assert_frame_equal(table, result.predictions)
    accepted = ~table["review"] & (table["confidence"] < 1)
    assert promise["met"] and promise["accepted"] == accepted.sum() / 180 > 0.4
    assert np.mean((table["label"] == yt)[accepted]) >= 0.9 and "with 90% confidence" in repr(result)


def test_with_too_small_an_audit_nothing_is_accepted():
    result = acclimate.adapt((Xs, ys), Xs + 0.1, method="1nn", target_accuracy=0.95)
    assert result.predictions["review"].all() and result.model.predict_table(Xs)["review"].all()
    assert 45 <= (more := result.summary["promise"]["more_labels"]) <= 55 and f"first {more} rows" in repr(result)
