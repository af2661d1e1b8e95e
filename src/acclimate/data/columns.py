"""What a table's columns are, going by their names."""

import re

import pandas as pd

from acclimate.data.images import IMAGE_SUFFIXES

# Each in order of preference.
PATH_COLUMNS = ("path", "filepath", "file", "filename", "imagepath", "image", "imagename", "imagefile", "img")
ID_COLUMNS = ("id", "ids", "imageid", *PATH_COLUMNS, "sampleid", "itemid", "rowid", "index", "idx", "unnamed0")
LABEL_COLUMNS = ("label", "labels", "class", "classname", "category", "y", "target", "choice")
HASH_COLUMN = "hash"  # of the picture that a label is for

_SAMPLED = 200  # cells
_OTHER_ID = re.compile(r".*([\W_][iI][dD]|[a-z]I[dD])|Unnamed: 0\.\d+|level_0|__index_level_\d__")


def column_key(name: object) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def find_column(table: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    columns = {column_key(column): column for column in reversed(table.columns)}
    return next((columns[name] for name in names if name in columns), None)


def is_text_column(name: object) -> bool:
    """Ids and labels, which are kept exactly as typed."""
    return column_key(name) in (*ID_COLUMNS, *LABEL_COLUMNS, HASH_COLUMN)


def feature_columns(table: pd.DataFrame) -> list[str]:
    """No id, and no second copy of the labels. Beside other labels, y is taken for a coordinate."""
    label = find_column(table, LABEL_COLUMNS)
    return [
        name
        for name in table.columns
        if name != label and (column_key(name) == "y" or not (is_text_column(name) or _OTHER_ID.fullmatch(name)))
    ]


def image_columns(table: pd.DataFrame) -> list[str]:
    """Those that hold names of image files, whatever they are called. Usual names for such a column come first."""

    def names_images(column: str) -> bool:
        cells = table[column].dropna()
        cells = cells.iloc[:: 1 + len(cells) // _SAMPLED]
        return any(isinstance(cell, str) and cell.strip().lower().endswith(tuple(IMAGE_SUFFIXES)) for cell in cells)

    usual = [*PATH_COLUMNS, *ID_COLUMNS]
    found = [c for c in table.select_dtypes(exclude=["number", "bool"]) if column_key(c) not in LABEL_COLUMNS]
    return sorted(filter(names_images, found), key=lambda c: [*usual, column_key(c)].index(column_key(c)))


def label_column(table: pd.DataFrame) -> str | None:
    """Of a table of images, where a y beside an x is a place in the picture."""
    return find_column(table, tuple(n for n in LABEL_COLUMNS if n != "y" or not find_column(table, ("x",))))
