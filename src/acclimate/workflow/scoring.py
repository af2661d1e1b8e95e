"""Score a predictions file against the truth."""

from pathlib import Path
from typing import Any

from acclimate.data import tables
from acclimate.data.columns import ID_COLUMNS, find_column
from acclimate.data.domain import UNKNOWN, Domain, merge_spellings, spelled_as
from acclimate.data.ids import by_id
from acclimate.data.read import read_domain, true_labels
from acclimate.errors import InputError, some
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
    strangers: list[str] = []
    if domain.ids != ids:
        actual = by_id(list(zip(domain.ids, actual, strict=True)), ids, str(truth), str(predictions), strangers)
    rows = [row for row in range(len(ids)) if actual[row] and predicted[row]]
    if not rows:
        raise InputError(
            f"{predictions} and {truth} share no labelled id; they start with {ids[:1]} and {domain.ids[:1]}. "
            "Give the same folder or file that was classified."
        )

    notes = list(domain.notes)
    if n_left := len(ids) - len(rows):
        notes.append(f"{n_left} of the predictions are not scored: they lack a label or a true label.")
    if strangers:
        notes.append(f"{len(strangers)} of the items in {truth} have no prediction: {some(strangers)}.")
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
    if not path.is_dir() and tables.without_pick(path)[0].suffix.lower() in tables.TABLE_SUFFIXES:
        table = tables.read_table(path)
        if find_column(table, ID_COLUMNS) is None:
            table = table.assign(id=range(len(table)))
        pairs = tables.label_pairs(table, str(path))
        domain = Domain(str(path), [item for item, _ in pairs], [label for _, label in pairs])
        merge_spellings(domain)
        return domain
    return read_domain(path)
