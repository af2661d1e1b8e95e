import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import few_labels, shifted_blobs
from scipy import stats

import acclimate
from acclimate.numerics.rows import softmax
from acclimate.scores.metrics import calibration_error, score_labels
from acclimate.trust.assessment import Guesses, assess
from acclimate.trust.estimate import ERRORS_PER_DISAGREEMENT, NO_ESTIMATE, from_judges, sharpness_for, with_labels
from acclimate.trust.suggest import most_useful


def test_open_set_measures_by_hand():
    truth = ["a", "a", "a", "a", "b", "b", "x", "y", "y", "y"]
    predicted = ["a", "a", "a", "unknown", "b", "a", "unknown", "unknown", "unknown", "b"]
    scores = score_labels(truth, predicted, {"a", "b"})
    assert scores["confusion"] == {"labels": ["a", "b", "unknown"], "counts": [[3, 0, 1], [1, 1, 0], [0, 1, 3]]}
    expected = {"accuracy": 0.7, "os_star": 0.625, "unk": 0.75, "os": 2 / 3, "hos": 15 / 22}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert "hos" not in score_labels(truth[:6], predicted[:6], {"a", "b"})


def test_evaluate_matches_by_id_and_counts_what_is_left_out(cli, tmp_path):
    (tmp_path / "p.csv").write_text("id,label,confidence\n1,cat,1\n2,dog,1\n3,dog,1\n4,dog,1\n")
    (tmp_path / "t.csv").write_text("ID;Label\n3;Cat\n2;dog\n1;cat\n9;dog\n")
    run = cli("evaluate", tmp_path / "p.csv", tmp_path / "t.csv", "--json")
    assert json.loads(run.out)["per_class_accuracy"] == {"cat": 0.5, "dog": 1.0}
    assert "1 of the predictions are not scored" in run.err and "have no prediction" in run.err
    assert "Accuracy 66.7% on 3 items" in cli("evaluate", tmp_path / "p.csv", tmp_path / "t.csv").out


def assessed(predicted, given=None, refit=None, **blobs):
    Xs, ys, Xt, _ = shifted_blobs(**blobs)
    given = np.full(len(Xt), "") if given is None else given
    return assess(Xs, ys.astype(str), Xt, given, guesses(predicted), refit)


def guesses(predicted):
    return Guesses(np.array(["0", "1", "2"]), 3 * np.eye(3)[predicted])


def test_the_estimate_tells_good_predictions_from_bad():
    truth = shifted_blobs()[3]
    good, poor, bad = (assessed(np.where(np.arange(60) % 10 < wrong, truth - 1, truth)).estimate for wrong in (0, 1, 6))
    assert good.value > 0.99 and good.low <= 60 / 63 and poor.low < 0.9 < poor.high and poor.value < 0.9
    assert (good.basis, bad.basis) == ("judges", "weak") and bad.low < 0.4 and bad.high - bad.low > 0.3


@given(st.integers(0, 1000), st.floats(0.4, 0.99))
def test_calibrated_confidence_has_the_estimate_as_its_mean(seed, accuracy):
    logits = np.random.default_rng(seed).normal(size=(50, 4))
    logits[:, 3] = -np.inf
    assert softmax(sharpness_for(logits, accuracy) * logits).max(axis=1).mean() == pytest.approx(accuracy, abs=0.002)


def test_calibration_error_by_hand():
    assert calibration_error(np.array([0.95, 0.95, 0.55, 1.0]), np.array([1, 0, 1, 1])) == pytest.approx(1.35 / 4)


def test_many_labels_give_the_binomial_interval():
    found = with_labels(NO_ESTIMATE, np.full(9, 0.1), np.full(400, 0.1), np.arange(400) < 100, slack=0)
    assert (found.low, found.value, found.high) == pytest.approx(stats.beta(300, 100).ppf([0.05, 0.5, 0.95]), abs=0.005)


def test_labels_on_the_hardest_rows_do_not_drag_the_estimate_down():
    risks = np.repeat([0.5, 0.02], [100, 900])
    prior = from_judges(np.column_stack([risks, risks]) / ERRORS_PER_DISAGREEMENT)
    found = with_labels(prior, risks, risks[:100], np.arange(100) < 50)
    assert found.value == pytest.approx(1 - risks.mean(), abs=0.005)
    assert found.high - found.low < 0.7 * (prior.high - prior.low)


def test_a_label_is_scored_only_by_a_fit_that_lacked_it():
    truth = shifted_blobs()[3]
    labels, seen = np.where(np.arange(60) % 2, ((truth + 1) % 3).astype(str), ""), []

    def memoriser(kept, rows):
        seen.append(kept != "")
        return guesses(np.where(kept != "", (truth + 1) % 3, truth)[rows])

    assert assessed(np.where(labels != "", (truth + 1) % 3, truth), labels, memoriser).estimate.high < 0.4
    assert (seen[0] ^ seen[1]).tolist() == (labels != "").tolist()


def test_labels_narrow_the_interval_of_a_real_fit():
    Xs, ys, Xt, yt = shifted_blobs(per_class=200, noise=3)
    blind, labelled = (
        acclimate.adapt((Xs, ys), (Xt, yt), labels=labels).summary for labels in (None, few_labels(yt, 40))
    )
    (_, low, high), (_, *before) = labelled["estimated_accuracy"].values(), blind["estimated_accuracy"].values()
    assert labelled["estimate_basis"] == "labels" and low < labelled["accuracy"] < high
    assert high - low < 0.7 * (before[1] - before[0])


def test_confidence_is_calibrated_in_the_saved_model_too(tmp_path):
    Xs, ys, Xt, yt = shifted_blobs(per_class=200, noise=3)
    result = acclimate.adapt((Xs, ys), Xt, method="1nn", out=tmp_path, report=False)
    table, probabilities = result.predictions, acclimate.load(tmp_path / "model.acclimate").predict_proba(Xt)
    assert table["confidence"].mean() == pytest.approx(result.summary["estimated_accuracy"]["value"], abs=0.002)
    assert calibration_error(table["confidence"].to_numpy(), table["label"].to_numpy() == yt) < 0.08
    np.testing.assert_allclose(np.sort(probabilities)[:, :0:-1], table[["confidence", "second_confidence"]], atol=1e-4)
    assert table["second"].tolist() == probabilities.argsort(axis=1)[:, -2].tolist()


def test_suggestions_favour_risk_but_never_repeat_a_place():
    places = np.repeat(np.eye(6), 8, axis=0) + np.random.default_rng(0).normal(0, 0.01, (48, 6))
    risks, labelled = np.repeat([0.9, 0.8, 0.7, 0.6, 0, 0], 8), np.arange(48) == 24
    chosen = most_useful(places, np.zeros(48), risks, labelled, 99)
    assert set(chosen[:3] // 8) == {0, 1, 2} and sorted(chosen) == np.flatnonzero(~labelled).tolist()


def test_suggestions_cover_each_unknown_class():
    Xs, y, Xt, _ = shifted_blobs(n_classes=8, per_class=30, width=64, shift=0.3)
    result = acclimate.adapt((Xs[y < 4], y[y < 4]), Xt, unknown="yes")
    assert set(y[result._run.assessment.to_label[:12]]) >= {4, 5, 6, 7}


def test_faults_in_the_data_are_named():
    Xs, ys, Xt, _ = shifted_blobs(n_classes=4)
    ys[5], Xs[31], Xt[0] = 2, Xs[30], Xs[1]
    summary = acclimate.adapt((Xs, ys), Xt[:60]).summary
    assert summary["suspect_labels"] == [{"input": "the source", "id": "5", "label": "2", "looks_like": "0"}]
    assert [[item["id"] for item in group] for group in summary["duplicates"]] == [["1", "0"], ["30", "31"]]
    assert (summary["n_duplicates"], summary["n_leaked"], summary["absent_classes"]) == (2, 1, ["3"])
