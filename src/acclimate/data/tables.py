"""Tables in any format, and CSV files that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.data import exports
from acclimate.data.columns import ID_COLUMNS, LABEL_COLUMNS, find_column, image_columns, label_column
from acclimate.data.domain import as_labels, as_text
from acclimate.data.text_tables import is_formula, read_delimited, read_text, read_workbook
from acclimate.errors import InputError, cause, some
from acclimate.storage.limits import check_unpacked_size

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".parquet", ".json", ".jsonl")


def without_pick(path: Path) -> tuple[Path, str]:
    """`book.xlsx::Sheet2` and `data.mat::fts,gnd` pick from a file that holds several things."""
    name, marked, pick = path.name.partition("::")
    return (path.with_name(name), pick) if name and marked and not path.exists() else (path, "")


def read_table(given: Path, encoding: str | None = None) -> pd.DataFrame:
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
        elif suffix.startswith(".json"):
            table = exports.from_json(read_text(path, None), str(path), lines=suffix == ".jsonl")
        else:
            table = _read_parquet(path) if suffix == ".parquet" else read_delimited(path, encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text. Name its encoding, such as --encoding cp1252 for Excel's CSV "
            "in Western Europe and the Americas, or save it as CSV UTF-8."
        ) from error
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged file can fail anywhere inside pandas, Arrow, zipfile or the XML parser.
        raise InputError(f"Cannot read the table {path}: {cause(error)}. Save it again.") from error
    return with_plain_header(table, str(path))


def with_plain_header(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Column names as text, with a named index among them; and other tools' labels in one column."""
    if isinstance(table.index.name, str) and table.index.name not in table:
        has_ids = find_column(table, ID_COLUMNS) or find_column(table.index.to_frame(), ID_COLUMNS + LABEL_COLUMNS)
        table = table.reset_index(drop=bool(find_column(table, ID_COLUMNS)), names=None if has_ids else "id")
    table = table.rename(columns=lambda column: str(column).strip())
    if table.columns.has_duplicates:
        raise InputError(f"{name} has more than one column named {some(table.columns[table.columns.duplicated()])}.")
    return exports.with_plain_labels(table, name)


def read_ids(column: Any) -> list[str]:
    return [name.replace("\\", "/").removeprefix("./") for name in as_text(column)]


def read_label_table(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    return label_pairs(read_table(path, encoding), str(path))


def label_pairs(table: pd.DataFrame, name: str) -> list[tuple[str, str]]:
    """File names identify the items, whatever else is called id."""
    ids, labels = next(iter(image_columns(table)), None) or find_column(table, ID_COLUMNS), label_column(table)
    if ids is None or labels is None:
        raise InputError(f"{name} has the columns {some(table.columns)}. It needs the header id,label.")
    return list(zip(read_ids(table[ids]), as_labels(table[labels]), strict=True))


def as_csv(table: pd.DataFrame, *, header: bool = True) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes."""

    def guard(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and is_formula(cell) else cell

    texts = {name: table[name].map(guard) for name in table.select_dtypes(exclude=["number", "bool", "boolean"])}
    texts |= {name: table[name].map({True: "true", False: "false"}) for name in table if table[name].dtype == bool}
    guarded = table.assign(**texts).rename(columns=guard)
    # With this line ending, a cell that holds a lone carriage return is quoted too.
    rows = guarded.to_csv(index=False, header=header, lineterminator="\r\n").split('"')
    rows[::2] = [unquoted.replace("\r\n", "\n") for unquoted in rows[::2]]
    return '"'.join(rows).encode(errors="backslashreplace")


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    facts = parquet.read_metadata(path)
    chunks = [facts.row_group(g).column(c) for g in range(facts.num_row_groups) for c in range(facts.num_columns)]
    size = sum(max(chunk.total_uncompressed_size, 4 * chunk.num_values) for chunk in chunks)
    check_unpacked_size(path, size)
    # A text that many rows share is stored once, but each row gets its own copy.
    if texts := sorted({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}):
        shared = parquet.read_table(path, read_dictionary=texts)
        check_unpacked_size(path, size + sum(_text_bytes(chunk) for column in shared for chunk in column.chunks))
    table = pd.read_parquet(path)
    if about := (facts.metadata or {}).get(b"huggingface"):
        table = exports.with_class_names(table, about)
    return table.dropna(how="all") if table.shape[1] > 1 else table


def _text_bytes(array: Any) -> int:
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        is_text = not types.is_primitive(array.dictionary.type)
        return (is_text and compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py()) or 0
    if types.is_struct(array.type):
        return sum(map(_text_bytes, array.flatten()))
    return _text_bytes(array.values) if types.is_nested(array.type) else 0
