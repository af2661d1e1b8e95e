"""Tables in any format, and CSV files that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.data.columns import ID_COLUMNS, LABEL_COLUMNS, find_column
from acclimate.data.domain import as_labels, as_text
from acclimate.data.text_tables import is_formula, read_delimited, read_workbook
from acclimate.errors import InputError, cause, some
from acclimate.storage.limits import check_unpacked_size

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".parquet")


def without_pick(path: Path) -> tuple[Path, str]:
    """`book.xlsx::Sheet2` and `data.mat::fts,gnd` pick from a file that holds several things."""
    name, marked, pick = path.name.partition("::")
    return (path.with_name(name), pick) if name and marked and not path.exists() else (path, "")


def read_table(given: Path) -> pd.DataFrame:
    """Id and label columns come back as text, exactly as typed."""
    path, pick = without_pick(given)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if suffix not in TABLE_SUFFIXES:
        raise InputError(f"Cannot read {path} as a table. Save it as one of {', '.join(TABLE_SUFFIXES)}.")
    if pick and not suffix.startswith(".xls"):
        raise InputError(f"{path} has no sheets to pick from. Leave out ::{pick}.")
    try:
        if suffix.startswith(".xls"):
            table = read_workbook(path, pick)
        else:
            table = _read_parquet(path) if suffix == ".parquet" else read_delimited(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8, or as xlsx.") from error
    except InputError:
        raise
    except Exception as error:  # A damaged file can fail anywhere inside pandas, Arrow, zipfile or the XML parser.
        raise InputError(f"Cannot read the table {path}: {cause(error)}. Save it again.") from error
    return with_plain_header(table, str(path))


def with_plain_header(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Column names as text, with a named index among them."""
    if isinstance(table.index.name, str) and table.index.name not in table:
        has_ids = find_column(table, ID_COLUMNS) or find_column(table.index.to_frame(), ID_COLUMNS + LABEL_COLUMNS)
        table = table.reset_index(drop=bool(find_column(table, ID_COLUMNS)), names=None if has_ids else "id")
    table = table.rename(columns=lambda column: str(column).strip())
    if table.columns.has_duplicates:
        raise InputError(f"{name} has more than one column named {some(table.columns[table.columns.duplicated()])}.")
    return table


def read_ids(column: Any) -> list[str]:
    return [name.replace("\\", "/").removeprefix("./") for name in as_text(column)]


def read_label_table(path: Path) -> list[tuple[str, str]]:
    return label_pairs(read_table(path), str(path))


def label_pairs(table: pd.DataFrame, name: str) -> list[tuple[str, str]]:
    ids, labels = find_column(table, ID_COLUMNS), find_column(table, LABEL_COLUMNS)
    if ids is None or labels is None:
        raise InputError(f"{name} has the columns {some(table.columns)}. It needs the header id,label.")
    return list(zip(read_ids(table[ids]), as_labels(table[labels]), strict=True))


def as_csv(table: pd.DataFrame, *, header: bool = True) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell

    texts = {name: table[name].map(guard) for name in table.select_dtypes(exclude=["number", "bool", "boolean"])}
    guarded = table.assign(**texts).rename(columns=guard)
    # With this line ending, a cell that holds a lone carriage return is quoted too.
    rows = guarded.to_csv(index=False, header=header, lineterminator="\r\n").split('"')
    rows[::2] = [unquoted.replace("\r\n", "\n") for unquoted in rows[::2]]
    return '"'.join(rows).encode(errors="backslashreplace")


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    facts = parquet.read_metadata(path)
    groups = [facts.row_group(i) for i in range(facts.num_row_groups)]
    check_unpacked_size(path, 4 * sum(group.column(i).num_values for group in groups for i in range(group.num_columns)))
    table = pd.read_parquet(path)
    return table.dropna(how="all") if table.shape[1] > 1 else table
