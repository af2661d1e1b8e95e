"""Predictions as CSV, JSON lines or parquet, written a part at a time."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from acclimate.data.archives import ARCHIVE_ENDINGS
from acclimate.data.arrays import ARRAY_SUFFIXES
from acclimate.data.tables import TABLE_SUFFIXES, as_csv
from acclimate.errors import InputError

TableWriter = Callable[[Iterable[pd.DataFrame], BinaryIO, list[Any]], None]  # The list has the model's classes.

_LABELS = re.compile(r"label(_\d+)?|second")
_OTHER_FORMATS = (*TABLE_SUFFIXES, *ARRAY_SUFFIXES, *ARCHIVE_ENDINGS, ".xls", ".gz", ".feather", ".arrow", ".html")


def writer_for(path: Path | None) -> TableWriter:
    """By the name's ending. One that names no format gets CSV."""
    writers = {".csv": _csv, ".txt": _csv, ".jsonl": _json_lines, ".ndjson": _json_lines, ".parquet": _parquet}
    suffix = path.suffix.lower() if path else ".csv"
    if path and suffix not in writers and path.name.lower().endswith(_OTHER_FORMATS):
        raise InputError(f"Cannot write predictions as {suffix}. Give --out a name in .csv, .jsonl or .parquet.")
    return writers.get(suffix, _csv)


def _csv(tables: Iterable[pd.DataFrame], file: BinaryIO, classes: list[Any]) -> None:
    for place, table in enumerate(tables):
        left = memoryview(as_csv(table, header=not place))
        while left:  # Unbuffered output may take only a part.
            left = left[file.write(left) :]


def _json_lines(tables: Iterable[pd.DataFrame], file: BinaryIO, classes: list[Any]) -> None:
    for table in tables:
        records = _with_nulls(table).to_dict("records")
        file.writelines(json.dumps(record, allow_nan=False).encode() + b"\n" for record in records)


def _parquet(tables: Iterable[pd.DataFrame], file: BinaryIO, classes: list[Any]) -> None:
    """Labels are whole numbers if every class is one, and otherwise text."""
    import pyarrow
    from pyarrow import parquet

    label_type = "Int64" if all(isinstance(label, int) for label in classes) else "string"
    with ExitStack() as stack:
        writer = None
        for table in tables:
            types = table.dtypes.to_dict() | dict.fromkeys(filter(_LABELS.fullmatch, table), label_type)
            part = pyarrow.Table.from_pandas(_with_nulls(table).astype(types), preserve_index=False)
            if writer is None:
                writer = stack.enter_context(parquet.ParquetWriter(file, part.schema, store_schema=False))
                writer.add_key_value_metadata({"acclimate": "predictions"})
            writer.write_table(part)


def _with_nulls(table: pd.DataFrame) -> pd.DataFrame:
    missing, labels = table.isna(), list(filter(_LABELS.fullmatch, table))
    missing[labels] |= table[labels] == ""
    return table.astype(object).mask(missing, None)
