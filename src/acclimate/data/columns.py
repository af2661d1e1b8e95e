"""What a table's columns are, going by their names."""

import re

import pandas as pd

# Each in order of preference.
PATH_COLUMNS = ("path", "filepath", "file", "filename", "imagepath", "image", "imagename", "imagefile", "img")
ID_COLUMNS = ("id", "ids", "imageid", *PATH_COLUMNS, "sampleid", "itemid", "rowid", "index", "idx", "unnamed0")
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "y", "target")

_OTHER_ID = re.compile(r".*([\W_][iI][dD]|[a-z]I[dD])|Unnamed: 0\.\d+|level_0|__index_level_\d__")


def column_key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def find_column(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    columns = {column_key(column): column for column in reversed(table.columns)}
    return next((columns[name] for name in names if name in columns), None)


def is_text_column(name: object) -> bool:
    """Ids and labels, which are kept exactly as typed."""
    return column_key(name) in ID_COLUMNS + LABEL_COLUMNS


def feature_columns(table: pd.DataFrame) -> list[str]:
    """No id, and no second copy of the labels. Beside other labels, y is taken for a coordinate."""
    label = find_column(table, LABEL_COLUMNS)
    return [
        name
        for name in table.columns
        if name != label and (column_key(name) == "y" or not (is_text_column(name) or _OTHER_ID.fullmatch(name)))
    ]
