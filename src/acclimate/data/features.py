"""Feature files: NumPy and MATLAB arrays, and tables with a column for each feature."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.domain import Domain, make_domain
from acclimate.data.tables import ID_COLUMNS, LABEL_COLUMNS, column_key, find_column, read_ids
from acclimate.errors import InputError, cause, some

ARRAY_SUFFIXES = (".npz", ".npy", ".mat")
_FEATURE_KEYS = ("x", "features", "fts", "feas", "fea", "embeddings", "data")
_LABEL_KEYS = ("y", "labels", "label", "gnd")
_ROLE_ENDINGS = {"source": ("s", "src", "source"), "target": ("t", "tar", "tgt", "target")}


def read_arrays(path: Path, role: str) -> Domain:
    """`role` picks the source's or the target's arrays from a file that holds both."""
    arrays = load_arrays(path)
    by_key = {column_key(name): value for name, value in arrays.items()}

    def first(keys: tuple[str, ...], ending: str) -> Any:
        return next((by_key[key + ending] for key in keys if key + ending in by_key), None)

    ending = next((e for e in (*_ROLE_ENDINGS[role], "") if first(_FEATURE_KEYS, e) is not None), "")
    items, labels = first(_FEATURE_KEYS, ending), first(_LABEL_KEYS, ending)
    if items is None:
        matrices = [value for value in arrays.values() if sum(n > 1 for n in np.shape(value)) >= 2]
        if len(matrices) != 1:
            found = some((f"{name} {np.shape(value)}" for name, value in arrays.items()), 8) or "no arrays"
            raise InputError(f"{path} holds {found}. Name the features X and the labels y.")
        items = matrices[0]
    shape = np.shape(items)
    if labels is not None and len(shape) == 2 and shape[0] != np.size(labels) == shape[1]:
        items = items.T  # MATLAB programs often keep samples in columns.
    domain = make_domain(str(path), items, labels, first(("ids", "id"), ending))
    if "acclimatebackbone" in by_key:
        domain.made_by = str(by_key["acclimatebackbone"])
    return domain


def feature_columns(table: pd.DataFrame) -> list[str]:
    label = find_column(table, LABEL_COLUMNS)
    return [name for name in table.columns if name != label and column_key(name) not in ID_COLUMNS]


def from_feature_table(name: str, table: pd.DataFrame) -> Domain:
    labels, ids = find_column(table, LABEL_COLUMNS), find_column(table, ID_COLUMNS)
    if ids and column_key(table[ids].iloc[-1]) in ("total", "sum", "grandtotal", "average", "mean"):
        raise InputError(f"{name} ends with a row named {table[ids].iloc[-1]!r}, which is not an item. Remove it.")
    # With no label column, a column of text may be the labels under another name, so it is an error below.
    remarks = [column for column in feature_columns(table) if labels and _is_text(table[column])]
    columns = [column for column in feature_columns(table) if column not in remarks]
    if not columns:
        raise InputError(f"{name} has no feature columns. Give image paths in a column named path.")
    values = table[columns]
    if len(columns) == 1 and len(table) and np.ndim(values.iloc[0, 0]) == 1:
        try:
            features, names = np.stack(values[columns[0]].to_list()), None  # one column of vectors
        except ValueError as error:
            raise InputError(f"{name} has vectors of different lengths in {columns[0]!r}.") from error
    else:
        for column in values.select_dtypes(exclude=["number", "bool"]):
            numbers = pd.to_numeric(values[column], errors="coerce")
            if numbers.isna().any():
                row = int(np.argmax(numbers.isna()))
                raise InputError(
                    f"{name} has {values[column].iloc[row]!r} in the column {column!r}, row {row} (counting "
                    "from 0), where a number belongs. Correct it, or name the column id or label."
                )
            values = values.assign(**{column: numbers})
        features = values.to_numpy(dtype=np.float32 if (values.dtypes == np.float32).all() else np.float64)
        names = None if columns == [str(i) for i in range(len(columns))] else columns
    domain = make_domain(
        name,
        features,
        None if labels is None else table[labels],
        None if ids is None else read_ids(table[ids]),
    )
    domain.feature_names = names
    if remarks:
        domain.notes.append(f"Columns of text in {name} were passed over: {some(remarks)}.")
    return domain


def as_npz(features: np.ndarray, ids: list[str], labels: list[str], made_by: str) -> bytes:
    arrays: dict[str, Any] = {"X": features, "ids": ids, "acclimate_backbone": made_by}
    if any(labels):
        arrays["y"] = labels
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and all(isinstance(c, str) and not re.search(r"\d", c) for c in column.dropna())


def load_arrays(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".mat":
            from pymatreader import read_mat

            return {name: value for name, value in read_mat(path).items() if not name.startswith("__")}
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # A damaged file can fail anywhere inside zipfile, NumPy, SciPy or HDF5.
        reason = "it is damaged or holds pickled objects" if "pickle" in str(error) else cause(error)
        raise InputError(f"Cannot read {path}: {reason}. Save it again with plain arrays.") from error
