"""Scores of predictions against the truth."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from acclimate.data.classes import natural_order
from acclimate.data.domain import UNKNOWN

_MOST_IN_A_MATRIX = 200  # classes; its size is their square


def score_labels(truth: Sequence[str], predicted: Sequence[str], classes: Collection[str]) -> dict[str, Any]:
    """Accuracy, recall of each class and confusion; and the open-set measures if the truth has unknowns.

    A true class outside `classes` counts as unknown. OS* is the mean recall of the known classes, UNK the
    recall of unknown, OS the mean of all the recalls, and HOS the harmonic mean of OS* and UNK.
    """
    known = set(classes)
    truth = [label if label in known else UNKNOWN for label in truth]
    names = sorted({*truth, *predicted}, key=natural_order)
    position = {name: i for i, name in enumerate(names)}
    pairs, totals = Counter(zip(truth, predicted, strict=True)), Counter(truth)
    recall = {name: pairs[name, name] / totals[name] for name in names if totals[name]}
    matrix = [[pairs[true, guess] for guess in names] for true in names] if len(names) <= _MOST_IN_A_MATRIX else None
    cells = sorted([position[true], position[guess], count] for (true, guess), count in pairs.items())
    scores: dict[str, Any] = {
        "n_scored": len(truth),
        "accuracy": sum(pairs[name, name] for name in recall) / len(truth),
        "mean_class_accuracy": float(np.mean(list(recall.values()))),
        "per_class_accuracy": recall,
        "confusion": {"labels": names, "counts": matrix, "cells": cells},
    }
    if UNKNOWN in recall and len(recall) > 1:
        os_star = float(np.mean([value for name, value in recall.items() if name != UNKNOWN]))
        unk = recall[UNKNOWN]
        hos = 2 * os_star * unk / (os_star + unk) if os_star + unk else 0.0
        scores |= {"os": scores["mean_class_accuracy"], "os_star": os_star, "unk": unk, "hos": hos}
    return scores


def calibration_error(confidence: np.ndarray, correct: np.ndarray, n_bins: int = 10) -> float:
    """The expected calibration error: the gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(bins))
