"""Score a predictions file against the truth."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.api.model import Model, as_model
from acclimate.data import tables
from acclimate.data.columns import ID_COLUMNS, find_column, image_columns
from acclimate.data.domain import UNKNOWN, Domain, as_labels, merge_spellings, spelled_as
from acclimate.data.ids import by_id
from acclimate.data.read import Reading, read_domain, true_labels
from acclimate.errors import InputError, explained, some
from acclimate.model.file import read_model
from acclimate.scores.metrics import score_labels
from acclimate.storage.outputs import MODEL

_TRUE = {"true", "1", "1.0", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda", "истина"}


def evaluate(
    predictions: Any, truth: Any, *, model: Model | str | os.PathLike[str] | None = None, encoding: str | None = None
) -> dict[str, Any]:
    """Score predictions against the truth, matching items by id.

    Parameters
    ----------
    predictions
        A table with `id` and `label` (a file or a DataFrame), a mapping or Series from id to label, or a list of
        labels. Items that the table's column `given` marks as labelled by you are not scored.
    truth
        The same; or class folders, or a feature file. A list is in the order of the predictions.
    model
        A model or its file, which tells which true classes are unknown to the source. The default is the
        model.acclimate beside a file of predictions.
    encoding
        That of a table of the truth which is not UTF-8, such as "cp1252".

    Returns
    -------
    dict
        `accuracy`, `mean_class_accuracy`, `per_class_accuracy`, `confusion`, `n_scored` and `notes`; and `os`,
        `os_star`, `unk` and `hos` if the truth has unknown classes. Scores are fractions.

    Examples
    --------
    >>> acclimate.evaluate({"a.jpg": "cat", "b.jpg": "cat"}, {"b.jpg": "dog", "a.jpg": "cat"})["accuracy"]
    0.5
    """
    table, given = _read_predictions(predictions)
    ids, predicted = table.ids, table.labels
    guessed = set(predicted) - {"", UNKNOWN}
    classes = _model_classes(model, predictions, guessed)
    if model is not None and classes and UNKNOWN in classes and "-1" not in classes:  # as `Model.predict` rejects
        predicted = [UNKNOWN if label == "-1" else label for label in predicted]

    domain = _read_truth(truth, ids, Reading.of(encoding=encoding))
    known = classes or guessed
    actual = true_labels(domain, known) if known else domain.labels
    if not any(actual):
        raise InputError(
            f"{domain.name} names none of the predicted classes. Give class folders or a table of id,label."
        )
    strangers: list[str] = []
    if domain.ids != ids:
        actual = by_id(list(zip(domain.ids, actual, strict=True)), ids, domain.name, table.name, strangers)
    rows = [row for row in range(len(ids)) if actual[row] and predicted[row]]
    n_left, n_given = len(ids) - len(rows), sum(ids[row] in given for row in rows)
    if rows and n_given == len(rows):
        raise InputError(f"Every item with a true label in {domain.name} was labelled by you, so none can be scored.")
    rows = [row for row in rows if ids[row] not in given]
    if not rows:
        raise InputError(
            f"{table.name} and {domain.name} share no labelled id; they start with {ids[:1]} and {domain.ids[:1]}. "
            "Give the same folder or file that was classified."
        )

    notes = list(domain.notes)
    if n_given:
        notes.append(f"{n_given} of the predictions are not scored: you gave their labels.")
    if n_left:
        notes.append(f"{n_left} of the predictions are not scored: they lack a label or a true label.")
    if strangers:
        notes.append(f"{len(strangers)} of the items in {domain.name} have no prediction: {some(strangers)}.")
    if classes is None:
        classes = guessed if UNKNOWN in predicted else set(actual)
        if UNKNOWN in predicted:
            notes.append("True classes that are never predicted count as unknown. Pass --model to be exact.")
    scores = score_labels([actual[row] for row in rows], spelled_as([predicted[row] for row in rows], classes), classes)
    return scores | {"notes": notes}


def _model_classes(model: Any, predictions: Any, guessed: set[str]) -> set[str] | None:
    """From the given model, or from the one beside the predictions if it could have made them."""
    if model is not None:
        return set(as_model(model).stored.class_names.tolist())
    if isinstance(predictions, str | os.PathLike) and (beside := Path(predictions).with_name(MODEL)).is_file():
        classes = set(read_model(beside).class_names.tolist())
        return classes if guessed <= classes else None
    return None


def _read_predictions(predictions: Any) -> tuple[Domain, set[str]]:
    """Also the ids of the items whose labels the user gave."""
    table, name = as_table(predictions, "predictions")
    own = table[is_marked(table, "given")]
    return _as_domain(table, name), set(_as_domain(own, name).ids if len(own) else [])


def is_marked(table: pd.DataFrame, name: str) -> pd.Series:
    """Where the column of this name, if there is one, says true. A spreadsheet may have translated the word."""
    if (column := find_column(table, (name,))) is None:
        return pd.Series(False, table.index)
    return table[column].astype(str).str.strip().str.casefold().isin(_TRUE)


def _read_truth(truth: Any, ids: list[str], reading: Reading) -> Domain:
    if isinstance(truth, str | os.PathLike):
        path = Path(truth)
        if os.path.isdir(path) or tables.without_pick(path)[0].suffix.lower() not in tables.TABLE_SUFFIXES:  # noqa: PTH112
            return read_domain(path, reading=reading)
    table, name = as_table(truth, "truth", ids, reading.encoding)
    if not (find_column(table, ID_COLUMNS) or image_columns(table)):
        table = table.assign(id=range(len(table)))
    merge_spellings(domain := _as_domain(table, name))
    return domain


def as_table(
    given: Any, name: str, ids: list[str] | None = None, encoding: str | None = None
) -> tuple[pd.DataFrame, str]:
    """With its name for messages. Labels that come with no ids are in the order of `ids`."""
    if isinstance(given, str | os.PathLike):
        with explained(f"read {Path(given)}"):
            return tables.read_table(Path(given), encoding), str(Path(given))
    if isinstance(given, pd.DataFrame):
        return tables.with_plain_header(given, name), name
    if isinstance(given, Mapping | pd.Series):
        return pd.DataFrame(given.items(), columns=["id", "label"], dtype=object), name
    if ids and len(given) != len(ids):
        raise InputError(f"There are {len(ids)} predictions but {len(given)} true labels. Give one for each.")
    return pd.DataFrame({"id": ids or range(len(given)), "label": as_labels(given)}), name


def _as_domain(table: pd.DataFrame, name: str) -> Domain:
    pairs = tables.label_pairs(table, name)
    return Domain(name, [item for item, _ in pairs], [label for _, label in pairs])
