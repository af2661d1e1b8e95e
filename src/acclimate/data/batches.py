"""Several paths as one batch of items."""

import os
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from acclimate.data.archives import ARCHIVE_ENDINGS
from acclimate.data.arrays import ARRAY_SUFFIXES
from acclimate.data.domain import Domain, printable_name
from acclimate.data.images import path_of
from acclimate.data.tables import TABLE_SUFFIXES, without_pick
from acclimate.data.text_tables import as_unicode
from acclimate.errors import InputError


def paths_in(content: bytes, encoding: str | None = None) -> list[Path]:
    """From a list with a path on each line, or with a zero byte after each, as `find -print0` writes it."""
    try:
        text = as_unicode(content, encoding)
    except UnicodeDecodeError:
        text = os.fsdecode(content)
    lines = text.split("\0") if "\0" in text else text.replace("\r\n", "\n").split("\n")
    # Windows copies a path with quotes around it.
    names = [line if os.path.lexists(line) else line.strip().strip('"') for line in lines]
    if not any(names):
        raise InputError("Standard input lists no paths. Give one on each line, or name them after the model.")
    return [Path(name) for name in names if name]


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def are_paths(items: Any) -> bool:
    return isinstance(items, list | tuple) and bool(items) and all(map(is_path, items))


def inputs_among(paths: list[Path]) -> Iterator[Path | list[Path]]:
    """In order: each path that holds many items, and between them the lists of single pictures."""
    for hold_many, run in groupby(paths, _holds_many):
        together = list(run)
        yield from together if hold_many else [together]


def ids_under(path: Path, domain: Domain) -> list[str]:
    """Ids that no other input shares: the input's path before each, or the paths of the files that a table lists."""
    if not path.is_dir() and not domain.unpacked and domain.images and path_of(domain.images[0]):
        return [printable_name(file.as_posix()) for file in map(path_of, domain.images) if file]
    start = "" if path == Path() else printable_name(path.as_posix()).rstrip("/") + "/"
    return [start + item for item in domain.ids]


def _holds_many(path: Path) -> bool:
    """A path that is missing and has no suffix is taken for a mistyped folder, which is an error."""
    name = without_pick(path)[0].name.lower()
    is_folder = os.path.isdir(path) or not (path.suffix or os.path.lexists(path))  # noqa: PTH112  (Path raises if a name is too long)
    return is_folder or name.endswith(ARCHIVE_ENDINGS + ARRAY_SUFFIXES + TABLE_SUFFIXES)
