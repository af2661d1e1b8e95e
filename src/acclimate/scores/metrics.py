"""Scores of predictions against the truth."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from acclimate.data.classes import natural_order
from acclimate.data.domain import UNKNOWN


def score_labels(truth: Sequence[str], predicted: Sequence[str], classes: Collection[str]) -> dict[str, Any]:
    """Accuracy, recall of each class and confusion; and the open-set measures if the truth has unknowns.

    A true class outside `classes` counts as unknown. OS* is the mean recall of the known classes, UNK the
    recall of unknown, OS the mean of all the recalls, and HOS the harmonic mean of OS* and UNK.
    """
    known = set(classes)
    truth = [label if label in known else UNKNOWN for label in truth]
    names = sorted({*truth, *predicted}, key=natural_order)
    position = {name: i for i, name in enumerate(names)}
    confusion = np.zeros((len(names), len(names)), dtype=int)
    np.add.at(confusion, ([position[name] for name in truth], [position[name] for name in predicted]), 1)
    totals = confusion.sum(axis=1)
    recall = {name: float(confusion[i, i] / totals[i]) for name, i in position.items() if totals[i]}
    scores: dict[str, Any] = {
        "n_scored": len(truth),
        "accuracy": float(np.trace(confusion) / len(truth)),
        "mean_class_accuracy": float(np.mean(list(recall.values()))),
        "per_class_accuracy": recall,
        "confusion": {"labels": names, "counts": confusion.tolist()},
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
