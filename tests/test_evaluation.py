import json

import numpy as np
import pytest

from acclimate.scores.metrics import calibration_error, score_labels


def test_open_set_measures_by_hand():
    truth = ["a", "a", "a", "a", "b", "b", "x", "y", "y", "y"]
    predicted = ["a", "a", "a", "unknown", "b", "a", "unknown", "unknown", "unknown", "b"]
    scores = score_labels(truth, predicted, {"a", "b"})
    assert scores["confusion"] == {
        "labels": ["a", "b", "unknown"],
        "counts": [[3, 0, 1], [1, 1, 0], [0, 1, 3]],
        "cells": [[0, 0, 3], [0, 2, 1], [1, 0, 1], [1, 1, 1], [2, 1, 1], [2, 2, 3]],
    }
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


def test_calibration_error_by_hand():
    assert calibration_error(np.array([0.95, 0.95, 0.55, 1.0]), np.array([1, 0, 1, 1])) == pytest.approx(1.35 / 4)
