"""Delimited text and Excel sheets, as people save them. A sheet is read as the text that it would be saved as."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
import webencodings

from acclimate.data.columns import ID_COLUMNS, LABEL_COLUMNS, column_key, is_text_column
from acclimate.data.domain import as_text
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.errors import InputError, some
from acclimate.storage.limits import check_archive_size, check_unpacked_size

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_SAMPLE_LINES = 60
_LISTED = re.compile(rf"([^\t]+(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})) +([^\s,;|]+)", re.IGNORECASE)
_FORMULA = re.compile(r"'*\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def is_formula(cell: str) -> bool:
    return bool(_FORMULA.match(cell)) and not NUMBER.fullmatch(cell)


def read_text(path: Path, encoding: str | None) -> str:
    check_unpacked_size(path, path.stat().st_size)
    return as_unicode(path.read_bytes(), encoding)


def as_unicode(content: bytes, encoding: str | None) -> str:
    """A byte-order mark outranks `encoding`, and the default is UTF-8."""
    codec = webencodings.Encoding(encoding or "utf-8", codecs.lookup(encoding or "utf-8"))
    return webencodings.decode(content, codec, errors="strict")[0]


def read_delimited(path: Path, encoding: str | None) -> pd.DataFrame:
    return _parse(path, read_text(path, encoding).encode())


def read_workbook(path: Path, pick: str) -> pd.DataFrame:
    import openpyxl

    check_archive_size(path)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        shown = [
            sheet for sheet in book.worksheets if (sheet.title == pick if pick else sheet.sheet_state == "visible")
        ]
        starts = {sheet: _sheet_rows(sheet, _SAMPLE_LINES) for sheet in shown}
        filled = [sheet for sheet in shown if starts[sheet]]
        headed = [sheet for sheet in filled if any(_known_names(row) for row in starts[sheet] if len(row) > 1)]
        if len(chosen := headed or filled or shown[:1]) != 1:
            raise InputError(
                f"{path} has the sheets {some(book.sheetnames, 20)}. Pick one by giving the file as {path}::SHEET."
            )
        text = io.StringIO()
        for row in _sheet_rows(chosen[0]):
            check_unpacked_size(path, text.tell() + sum(map(len, row)))  # Cells may share one long text.
            csv.writer(text).writerow(row)
    return _parse(path, text.getvalue().encode(), ",")


def _sheet_rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    def shown(cell: Any) -> str:
        if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
            return str(cell.value).zfill(len(cell.number_format))
        return "" if cell.value is None else str(cell.value)

    sheet.reset_dimensions()  # The size that a file states is often wrong.
    return list(islice(filter(any, ([shown(cell) for cell in row] for row in sheet.iter_rows())), most))


def _parse(path: Path, content: bytes, separator: str = "") -> pd.DataFrame:
    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")

    sample = list(islice(lines(), _SAMPLE_LINES))
    if any(map(str.strip, sample)) and all(_LISTED.fullmatch(line.strip()) for line in sample if line.strip()):
        return _read_list(path, [line.strip() for line in lines() if line.strip()])
    separator = separator or max(";\t|,", key=lambda candidate: _regularity(sample, candidate))
    rows = [[cell.strip() for cell in row] for row in csv.reader(sample, delimiter=separator, skipinitialspace=True)]
    if not any(map(any, rows)):
        raise InputError(f"{path} is empty. Give a table with a header and rows.")
    start, names = _find_header(rows)
    header = names or rows[start]
    if twice := [key for key, count in Counter(map(column_key, header)).items() if count > 1 and is_text_column(key)]:
        raise InputError(f"{path} has more than one column named {some(twice)}. Keep one.")
    table = pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        skiprows=start,
        names=names,
        dtype={i: str for i, name in enumerate(header) if is_text_column(name) or (i == 0 and not name)},
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        low_memory=False,
    )
    if not isinstance(table.index, pd.RangeIndex):  # pandas takes surplus cells for an index
        raise InputError(f"{path} has rows with more cells than its header. Name every column.")
    values = (cell for row in rows[start:] for name, cell in zip(header, row, strict=False) if not is_text_column(name))
    # A table that has both marks uses one of them for thousands, so its commas are left for an error to name.
    has_points = any("." in cell and NUMBER.fullmatch(cell) for cell in values)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        cells = as_text(table[name])
        if is_text_column(name):
            cells = [c[1:] if c.startswith("'") and is_formula(c[1:]) else c for c in cells]
        elif not has_points and (separator != "," or not _may_be_thousands(cells)):
            cells = [cell.replace(",", ".") if NUMBER.fullmatch(cell) else cell for cell in cells]  # decimal commas
        table[name] = [cell or None for cell in cells]
    table = table.dropna(how="all")
    unnamed = [name for name in table if names or str(name).startswith("Unnamed:")]
    table = table.drop(columns=[name for name in unnamed if table[name].isna().all()])
    if names is None and table.size:  # Joined files repeat their header.
        first = table.columns[0]
        again = table[table[first] == str(first).strip()]
        table = table.drop(index=again.index[(again == [str(name).strip() for name in table]).all(axis=1)])
    return table.reset_index(drop=True)


def _may_be_thousands(cells: list[str]) -> bool:
    return all(re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in cells if "," in cell)


def _read_list(path: Path, lines: list[str]) -> pd.DataFrame:
    """Lines of an image's path, a space and its label, as research data sets list their splits."""
    matches = [_LISTED.fullmatch(line) for line in lines]
    if None in matches:
        raise InputError(f"{path} has the line {lines[matches.index(None)]!r}. Write a path, a space and a label.")
    return pd.DataFrame([found.groups() for found in matches if found], columns=["path", "label"])


def _regularity(lines: list[str], separator: str) -> tuple[bool, int]:
    """Whether this separator finds a header, and how many lines it splits into the same number of cells."""
    rows = [row for row in csv.reader(lines, delimiter=separator) if len(row) > 1]
    return any(_known_names(row) >= 2 for row in rows), max(Counter(map(len, rows)).values(), default=0)


def _known_names(row: list[str]) -> int:
    return sum(column_key(cell) in ID_COLUMNS + LABEL_COLUMNS for cell in row)


def _find_header(rows: list[list[str]]) -> tuple[int, list[str] | None]:
    """The table's first row, below any title, and names for its columns if that row is already data."""
    filled = [sum(map(bool, row)) for row in rows]
    least = max(min(2, max(filled)), max(filled) - 1)
    for index, row in enumerate(rows):
        if any(Path(cell).suffix.lower() in IMAGE_SUFFIXES for cell in row[:1]) and not any(row[2:]):
            return index, ["path", "label", *map(str, range(len(row) - 2))][: max(map(len, rows[index:]))]
        if _known_names(row) >= 2 or (_known_names(row) and filled[index] + (not row[0]) >= least):
            return index, None
    start = next(index for index, count in enumerate(filled) if count >= least)
    cells, positions = [cell for cell in rows[start] if cell], [str(i) for i in range(len(rows[start]))]
    # pandas numbers the columns that have no names. Only a few numbers may be a shuffle of those by chance.
    numbered = (sorted(cells, key=lambda c: (len(c), c)) if len(cells) > 4 else cells) == positions[: len(cells)]
    return start, positions if all(map(NUMBER.fullmatch, cells)) and not numbered else None
