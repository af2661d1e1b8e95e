"""Label tables as other tools write them, turned into plain ones with a `label` column."""

import json
import re
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd

from acclimate.data.columns import LABEL_COLUMNS, column_key, find_column, image_columns
from acclimate.errors import InputError, some

_STUDIO_OWN = {"id", "annotationid", "annotator", "createdat", "updatedat", "leadtime", "agreement"}
_STUDIO_LOCAL = re.compile(r".*/data/local-files/\?d=(.*)")
_STUDIO_UPLOAD = re.compile(r".*/data/upload/(?:\d+/)?(.*)")


def from_json(text: str, name: str, *, lines: bool) -> pd.DataFrame:
    """A list of records, or Label Studio's tasks."""
    records = [json.loads(line) for line in text.splitlines() if line.strip()] if lines else json.loads(text)
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records)):
        raise InputError(f"{name} is not a list of records. From Label Studio, export JSON, JSON-MIN or CSV.")
    flat = [_flat_task(record, name) if isinstance(record.get("data"), dict) else record for record in records]
    return pd.DataFrame(flat)


def with_plain_labels(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if not (images := image_columns(table)):
        return table
    table = table.assign(**{images[0]: table[images[0]].map(_studio_path, na_action="ignore")})
    named = table[images[0]].notna() | (table[label].notna() if (label := find_column(table, LABEL_COLUMNS)) else False)
    table = table[named].reset_index(drop=True)  # Totals and the like name no picture.
    if "annotationid" in map(column_key, table):
        table = _from_label_studio(table, images, name)
    return table if find_column(table, LABEL_COLUMNS) else _from_one_hot(table, images[0], name)


def with_class_names(table: pd.DataFrame, metadata: bytes) -> pd.DataFrame:
    """Hugging Face's parquet files number the classes, and keep their names in this metadata."""
    for column, feature in json.loads(metadata).get("info", {}).get("features", {}).items():
        if column in table and isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            table = table.assign(**{column: table[column].map(dict(enumerate(feature["names"])))})
    return table


def _flat_task(task: dict[str, Any], name: str) -> dict[str, Any]:
    kept = (annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled"))
    values = (result.get("value", {}) for annotation in kept for result in annotation.get("result", []))
    choices = sorted({choice for value in values for choice in value.get("choices", [])})
    if len(choices) > 1:
        raise InputError(f"In {name}, task {task.get('id')} has the labels {some(choices)}. Keep one.")
    return task["data"] | {"label": choices[0] if choices else None}


def _studio_path(cell: Any) -> Any:
    found = isinstance(cell, str) and (_STUDIO_LOCAL.fullmatch(cell) or _STUDIO_UPLOAD.fullmatch(cell))
    return unquote(found[1]) if found else cell


def _from_label_studio(table: pd.DataFrame, images: list[str], name: str) -> pd.DataFrame:
    """Its labels are in a column that the project named, and it has a row for each annotation."""
    others = [c for c in table if column_key(c) not in _STUDIO_OWN and c not in images]
    if not (column := find_column(table, LABEL_COLUMNS) or (others[0] if len(others) == 1 else None)):
        raise InputError(f"{name} has no clear column of classes among {some(table.columns, 12)}. Name it label.")
    plain = pd.DataFrame({"path": table[images[0]], "label": table[column]})
    for item, label in plain.itertuples(index=False):
        if isinstance(label, dict) or str(label).startswith(('{"choices"', "[{")):
            raise InputError(f"In {name}, {item} has {str(label)[:60]}, which is not one class. Keep one choice.")
    plain = plain[plain["label"].notna() | ~plain["path"].isin(plain["path"][plain["label"].notna()])].drop_duplicates()
    for item in plain["path"][plain["path"].duplicated()]:
        raise InputError(f"In {name}, {item} has the labels {some(plain['label'][plain['path'] == item])}. Keep one.")
    return plain


def _from_one_hot(table: pd.DataFrame, images: str, name: str) -> pd.DataFrame:
    """Roboflow has a column for each class, and one for pictures with none."""
    cells = table.drop(columns=images)
    marks = cells.apply(pd.to_numeric, errors="coerce").mask(cells.isna(), 0)
    marks = marks.loc[:, (marks.isin([0, 1]).mean() > 0.5) & cells.notna().any()]
    counts = marks.sum(axis=1)
    if marks.shape[1] < 2 or (counts == 1).mean() < 0.5 or cells.select_dtypes("number").shape[1] > marks.shape[1]:
        return table
    for row, column in zip(*np.nonzero(~marks.isin([0, 1])), strict=True):
        found = cells[marks.columns[column]][row]
        raise InputError(f"In {name}, {table[images][row]} has {found} for {marks.columns[column]}. Write 0 or 1.")
    for row in table.index[counts > 1]:
        classes = some(marks.columns[marks.loc[row] == 1])
        raise InputError(f"In {name}, {table[images][row]} has the classes {classes}. A picture can have only one.")
    labels = marks.idxmax(axis=1).where(counts == 1)
    return pd.DataFrame({"path": table[images], "label": labels.mask(labels.str.casefold() == "unlabeled")})
