"""Tables with a column for each feature."""

import re

import numpy as np
import pandas as pd

from acclimate.data.columns import ID_COLUMNS, LABEL_COLUMNS, column_key, feature_columns, find_column
from acclimate.data.domain import Domain, make_domain
from acclimate.data.tables import read_ids
from acclimate.errors import InputError, some

_ROWS_TO_TELL_A_COUNTER = 10
_TOTALS = ("total", "sum", "grandtotal", "average", "mean")


def from_feature_table(name: str, table: pd.DataFrame) -> Domain:
    labels, ids = find_column(table, LABEL_COLUMNS), find_column(table, ID_COLUMNS)
    for column in table.select_dtypes(exclude=["number", "bool"]).columns[:2]:
        last = table[column].iloc[-1]
        if column_key(last) in _TOTALS and (
            column == ids or (table[column] == last).sum() == 1 < table[column].duplicated().sum()
        ):
            raise InputError(f"{name} ends with a row named {last!r}, which is not an item. Remove it.")
    columns = feature_columns(table)
    # With no label column, a column of text may be the labels under another name, so it is an error below.
    remarks = [column for column in columns if labels and _is_text(table[column])]
    remarks += [column for column in columns[:1] if _counts_rows(table[column])]
    columns = [column for column in columns if column not in remarks]
    if numbered := all(map(str.isdecimal, columns)):
        columns.sort(key=int)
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
        names = None if numbered and np.all(np.diff([*map(int, columns)]) == 1) else columns
    domain = make_domain(
        name,
        features,
        None if labels is None else table[labels],
        None if ids is None else read_ids(table[ids]),
    )
    domain.feature_names = names
    if remarks:
        domain.notes.append(f"Columns of text or row numbers in {name} were passed over: {some(remarks)}.")
    return domain


def _counts_rows(column: pd.Series) -> bool:
    is_long = len(column) >= _ROWS_TO_TELL_A_COUNTER and column.dtype.kind in "iuf"
    return is_long and column.iloc[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _is_text(column: pd.Series) -> bool:
    return column.dtype.kind == "O" and all(isinstance(c, str) and not re.search(r"\d", c) for c in column.dropna())
