"""Score a predictions file against the truth."""

from pathlib import Path
from typing import Any

from acclimate.data import tables
from acclimate.data.domain import UNKNOWN, Domain, spelled_as
from acclimate.data.read import by_id, read_domain, true_labels
from acclimate.errors import InputError
from acclimate.evaluation.metrics import score_labels
from acclimate.model.file import read_model


def evaluate_files(predictions: Path, truth: Path, model: Path | None = None) -> dict[str, Any]:
    """Items are matched by id. The model tells which true classes are unknown to the source."""
    pairs = tables.read_label_table(predictions)
    ids, predicted = [item for item, _ in pairs], [label for _, label in pairs]
    guessed = set(predicted) - {"", UNKNOWN}
    classes = _model_classes(model, predictions, guessed)

    domain = _read_truth(truth)
    known = classes or guessed
    actual = true_labels(domain, known) if known else domain.labels
    if not any(actual):
        raise InputError(f"{truth} names none of the predicted classes. Give class folders or a table of id,label.")
    if domain.ids != ids:
        actual = by_id(list(zip(domain.ids, actual, strict=True)), ids, str(truth), str(predictions), strict=False)
    rows = [row for row in range(len(ids)) if actual[row] and predicted[row]]
    if not rows:
        raise InputError(
            f"{predictions} and {truth} share no labelled id; they start with {ids[:1]} and {domain.ids[:1]}. "
            "Give the same folder or file that was classified."
        )

    notes = []
    if n_left := len(ids) - len(rows):
        notes.append(f"{n_left} of the predictions are not scored: they lack a label or a true label.")
    if (n_absent := sum(map(bool, domain.labels)) - sum(map(bool, actual))) > 0:
        notes.append(f"{n_absent} of the items in {truth} have no prediction.")
    if classes is None:
        classes = guessed if UNKNOWN in predicted else set(actual)
        if UNKNOWN in predicted:
            notes.append("True classes that are never predicted count as unknown. Pass --model to be exact.")
    scores = score_labels([actual[row] for row in rows], spelled_as([predicted[row] for row in rows], classes), classes)
    return scores | {"notes": notes}


def _model_classes(model: Path | None, predictions: Path, guessed: set[str]) -> set[str] | None:
    """From the given model, or from the one beside the predictions if it could have made them."""
    path = model or predictions.with_name("model.acclimate")
    if not (model or path.is_file()):
        return None
    classes = {str(label) for label in read_model(path).classes}
    return classes if model or guessed <= classes else None


def _read_truth(path: Path) -> Domain:
    if path.is_file() and path.suffix.lower() in tables.TABLE_SUFFIXES:
        table = tables.read_table(path)
        if tables.find_column(table, tables.ID_COLUMNS) is None:
            table = table.assign(id=range(len(table)))
        pairs = tables.label_pairs(table, str(path))
        return Domain(str(path), [item for item, _ in pairs], [label for _, label in pairs])
    return read_domain(path)
