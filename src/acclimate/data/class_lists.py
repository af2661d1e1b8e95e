"""The classes that a user names, with any descriptions: from text, a file, a list or a mapping."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.data.columns import column_key, find_column
from acclimate.data.domain import UNKNOWN, Domain, as_labels, as_text, merge_spellings, spelled_as
from acclimate.data.tables import read_table
from acclimate.data.text_tables import read_text
from acclimate.errors import InputError, explained, some
from acclimate.storage.limits import check_class_count

_SEPARATOR = re.compile(r"\t|[:;,](?!\d)| [-\u2013\u2014] ")
_NAME_COLUMNS = "name", "classname", "class", "classes", "label", "category"
_LIKE_A_FILE = re.compile(r"[^,]*\.(txt|csv|tsv|names|md|json|ya?ml|xlsx?)", re.IGNORECASE)


@dataclass(frozen=True)
class ClassList:
    descriptions: dict[str, str]  # by name, and "" for none
    integers: bool = False  # whether the names came as such

    def spelled_as(self, classes: Iterable[str]) -> "ClassList":
        names = spelled_as(list(self.descriptions), classes)
        return ClassList(dict(zip(names, self.descriptions.values(), strict=True)), self.integers)


def read_classes(given: Any, encoding: str | None = None) -> ClassList:
    if given is None:
        return ClassList({})
    if isinstance(given, os.PathLike) or (isinstance(given, str) and _is_file(given)):
        name, pairs = str(given), _read_file(Path(given), encoding)
    else:
        name, pairs = "classes", _pairs(given)
    names = Domain(name, [], as_labels([pair[0] for pair in pairs]))
    if not all(names.labels):
        raise InputError(f"{name} has a class with no name. Give each one a name.")
    if not pairs:
        raise InputError(f'{name} names no class. Give a list such as "cat,dog,fox", or a file with one on each line.')
    merge_spellings(names)
    if twice := [label for label, count in Counter(names.labels).items() if count > 1]:
        raise InputError(f"{name} has {some(twice)} more than once. Give each class once.")
    if UNKNOWN in spelled_as(names.labels, ()):
        raise InputError(f"{name} has a class named {UNKNOWN}, which is the label of rejected items. Leave it out.")
    check_class_count(name, len(pairs))
    descriptions = [" ".join(text.split()) for text in as_labels([pair[1] for pair in pairs])]
    integers = all(isinstance(pair[0], int) and not isinstance(pair[0], bool) for pair in pairs)
    return ClassList(dict(zip(names.labels, descriptions, strict=True)), integers)


def _pairs(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, str):
        if _LIKE_A_FILE.fullmatch(given):
            raise InputError(f"There is no file {given}. Check the path of --classes.")
        return [(name, "") for name in next(csv.reader([" ".join(given.split())], skipinitialspace=True)) if name]
    if isinstance(given, Mapping):
        return list(given.items())
    names = [*given] if isinstance(given, Iterable) else [None]
    names = [name.item() if isinstance(name, np.generic) else name for name in names]
    if not all(isinstance(name, str | int | float) for name in names):
        raise InputError(f"classes is {given!r}. Give a list of names, a mapping from name to description, or a file.")
    return [(name, "") for name in names]


def _is_file(text: str) -> bool:
    with suppress(OSError, ValueError):  # A list of names may be too long for a path.
        return Path(text).is_file()
    return False


def _read_file(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    if path.suffix.lower() == ".xlsx":
        return _read_headed(path, encoding)
    if path.suffix.lower() in (".json", ".yaml", ".yml", ".xls"):
        raise InputError(f"Cannot read classes from {path}. Save it as text or CSV, with one class on each line.")
    with explained(f"read {path}"):
        try:
            text = read_text(path, encoding)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not {encoding or 'UTF-8'} text. Give its encoding with --encoding.") from None
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;")]
    rows = ({*map(column_key, re.split("[\t,;|]", line))} for line in lines)
    if any("description" in cells and not cells.isdisjoint(_NAME_COLUMNS) for cells in rows):
        return _read_headed(path, encoding)
    lines = [line for line in lines if not re.match(r"#( |$)|```", line)]
    if len(lines) > 2 and column_key(lines[0].strip('",;')) in _NAME_COLUMNS:
        lines = lines[1:]
    if len(lines) == 1 and lines[0].count(",") and not re.search("[:\t]", lines[0]):  # The list, as it would be typed.
        return _pairs(lines[0] + ",")
    return [_split(line) for line in lines]


def _read_headed(path: Path, encoding: str | None) -> list[tuple[str, str]]:
    with explained(f"read {path}"):
        table = read_table(path, encoding)
    if not (names := find_column(table, _NAME_COLUMNS)):
        raise InputError(f"{path} has no column of names. Give it the header name,description.")
    column = find_column(table, ("description",))
    pairs = zip(as_text(table[names]), as_text(table[column]) if column else [""] * len(table), strict=True)
    return [pair for pair in pairs if not pair[0].startswith("```")]


def _split(line: str) -> tuple[str, str]:
    """At the first separator that is not within quotes."""
    if quoted := re.match(r'"((?:[^"]|"")*)"\s*[\t:;,]?', line):
        name, rest = quoted[1].replace('""', '"'), line[quoted.end() :]
    else:
        name, _, rest = line.partition("\t") if "\t" in line else _SEPARATOR.sub("\t", line, 1).partition("\t")
    return name, rest.strip(' \t,;"')
