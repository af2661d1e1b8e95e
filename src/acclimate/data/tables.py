"""Tables as people save them, and CSV files that are safe to open in a spreadsheet."""

import csv
import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.data.domain import as_labels, as_text
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.errors import InputError, cause, some

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
# Each in order of preference.
PATH_COLUMNS = ("path", "filepath", "file", "filename", "imagepath", "image")
ID_COLUMNS = ("id", "ids", "imageid", *PATH_COLUMNS, "index", "unnamed0")
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "y", "target")

_SAMPLE_LINES = 60
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_LISTED = re.compile(rf"([^\t]+(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})) +([^\s,;|]+)", re.IGNORECASE)
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def read_table(path: Path) -> pd.DataFrame:
    """Id and label columns come back as text, exactly as typed."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise InputError(f"Cannot read {path} as a table. Save it as one of {', '.join(TABLE_SUFFIXES)}.")
    try:
        table = _read_parquet(path) if path.suffix.lower() == ".parquet" else _read_delimited(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except InputError:
        raise
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"Cannot read the table {path}: {cause(error)}. Save it again.") from error
    return table.rename(columns=lambda name: str(name).strip())


def column_key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def find_column(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    columns = {column_key(column): column for column in reversed(table.columns)}
    return next((columns[name] for name in names if name in columns), None)


def read_ids(column: Any) -> list[str]:
    return [name.replace("\\", "/").removeprefix("./") for name in as_text(column)]


def read_label_table(path: Path) -> list[tuple[str, str]]:
    return label_pairs(read_table(path), str(path))


def label_pairs(table: pd.DataFrame, name: str) -> list[tuple[str, str]]:
    ids, labels = find_column(table, ID_COLUMNS), find_column(table, LABEL_COLUMNS)
    if ids is None or labels is None:
        raise InputError(f"{name} has the columns {some(table.columns)}. It needs the header id,label.")
    return list(zip(read_ids(table[ids]), as_labels(table[labels]), strict=True))


def as_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _is_formula(cell) else cell

    return table.map(guard).to_csv(index=False, lineterminator="\n").encode(errors="backslashreplace")


def _is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not _NUMBER.fullmatch(cell)


def _read_parquet(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    return table.reset_index() if table.index.name and table.index.name not in table else table


def _read_delimited(path: Path) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig", newline="") as file:
        sample = list(islice(file, _SAMPLE_LINES))
    if any(map(str.strip, sample)) and all(_LISTED.fullmatch(line.strip()) for line in sample if line.strip()):
        return _read_list(path)
    separator = max(";\t|,", key=lambda candidate: _regularity(sample, candidate))
    rows = [[cell.strip() for cell in row] for row in csv.reader(sample, delimiter=separator)]
    if not any(map(any, rows)):
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    start, names = _find_header(rows)
    header = names or rows[start]
    text = {i: str for i, name in enumerate(header) if column_key(name) in ID_COLUMNS + LABEL_COLUMNS}
    table = pd.read_csv(
        path,
        sep=separator,
        encoding="utf-8-sig",
        skiprows=start,
        names=names,
        dtype=text,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        low_memory=False,
    )
    if not isinstance(table.index, pd.RangeIndex):  # pandas takes surplus cells for an index
        raise InputError(f"{path} has rows with more cells than its header. Name every column.")
    table = table.dropna(how="all")
    padding = [name for name in table if str(name).startswith("Unnamed:") and table[name].isna().all()]
    table = table.drop(columns=padding).reset_index(drop=True)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells = as_text(table[name])
        if column_key(name) in ID_COLUMNS + LABEL_COLUMNS:
            table[name] = [c[1:] if c.startswith("'") and _is_formula(c[1:]) else c for c in cells]
        elif separator != "," and not any("." in cell for cell in cells):
            table[name] = [cell.replace(",", ".") for cell in cells]  # decimal commas
    return table


def _read_list(path: Path) -> pd.DataFrame:
    """Lines of an image's path, a space and its label, as research data sets list their splits."""
    lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    matches = [_LISTED.fullmatch(line) for line in lines]
    if None in matches:
        raise InputError(f"{path} has the line {lines[matches.index(None)]!r}. Write a path, a space and a label.")
    return pd.DataFrame([found.groups() for found in matches if found], columns=["path", "label"])


def _regularity(lines: list[str], separator: str) -> int:
    """How many lines this separator splits into the same number of cells."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    return max(widths.values(), default=0)


def _find_header(rows: list[list[str]]) -> tuple[int, list[str] | None]:
    """The table's first row, below any title, and names for its columns if that row is already data."""
    filled = [sum(map(bool, row)) for row in rows]
    least = min(2, max(filled))
    for index, row in enumerate(rows):
        known = sum(column_key(cell) in ID_COLUMNS + LABEL_COLUMNS for cell in row)
        if known >= 2 or (known and filled[index] >= max(least, max(filled) - 1)):
            return index, None
    start = next(index for index, count in enumerate(filled) if count >= max(least, max(filled) - 1))
    row = rows[start]
    if Path(row[0]).suffix.lower() in IMAGE_SUFFIXES and len(row) <= 2:
        return start, ["path", "label"][: len(row)]
    cells, positions = [cell for cell in row if cell], [str(i) for i in range(len(row))]
    is_data = all(map(_NUMBER.fullmatch, cells)) and cells != positions[: len(cells)]
    return start, positions if is_data else None
