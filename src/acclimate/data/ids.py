"""Match the names that people type to items and to files."""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path, PureWindowsPath

from acclimate.data.domain import as_labels, plain_number, printable_name
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.errors import InputError, some

_SAMPLED = 200  # paths tried, to tell where a table's paths start


def by_id(
    pairs: list[tuple[str, str]], ids: list[str], name: str, owner: str, unmatched: list[str] | None = None
) -> list[str]:
    """Line labels up with `ids`. A labelled id that matches no single item is an error, unless `unmatched` takes it."""
    ids = [item.replace("\\", "/") for item in as_labels(ids)]  # as in the tables that name them
    matchers = [_matcher(ids, str, str), _matcher(ids, _folded, _folded), _matcher(ids, _without_extension, _folded)]
    matchers += [_matcher(ids, _folded, _as_uploaded)]
    labels, strangers = [""] * len(ids), [] if unmatched is None else unmatched
    for item, label in ((unicodedata.normalize("NFC", item), label) for item, label in pairs if label):
        rows = next(filter(None, (match(item) for match in matchers)), [])
        if len({ids[row] for row in rows}) != 1:
            strangers.append(item)
            continue
        for row in rows:
            if labels[row] not in ("", label):
                raise InputError(f"{name} labels {item!r} both {labels[row]!r} and {label!r}. Keep one.")
            labels[row] = label
    if strangers and unmatched is None:
        raise InputError(
            f"{name} has ids that match no single item of {owner}: {some(strangers)}. "
            f"Write them as in predictions.csv, for example {ids[0]!r}."
        )
    return labels


def find_files(names: list[str], starts: list[Path], tried: list[Path]) -> list[Path] | None:
    """The files that a table lists, from the first start that has the most; None if none has any.

    Letter case and accents may differ from the disk's, an extension may be left out, and an absolute path may be
    another machine's. The folders `tried` count only if one of them alone has more.
    """

    @cache
    def listing(folder: Path) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for entry in os.listdir(folder) if os.path.isdir(folder) and os.access(folder, os.R_OK) else []:  # noqa: PTH112, PTH208
            for key in {_folded(printable_name(entry)), _without_extension(printable_name(entry))}:
                found.setdefault(key, []).append(entry)
        return found

    def find(start: Path, name: str) -> Path | None:
        if os.path.isfile(start / name):  # noqa: PTH113  (Path raises if a name is too long)
            return start / name
        for ending in _endings(name) if PureWindowsPath(name).root else [name]:
            path = start
            for part in ending.split("/"):
                entries = listing(path).get(_folded(part)) or listing(path).get(_as_uploaded(part), [])
                if len(entries) != 1:
                    break
                path /= entries[0]
            else:
                return path if path.is_file() else None
        return None

    sample = names[:: 1 + len(names) // _SAMPLED]

    @cache
    def count(start: Path) -> int:
        return sum(find(start, name) is not None for name in sample)

    best = max(starts, key=count)
    if count(best) < len(sample) and tried and (most := max(map(count, tried))) > count(best):
        best, *rivals = (folder for folder in tried if count(folder) == most)
        if rivals:
            raise InputError(f"Both {best} and {rivals[0]} hold files such as {names[0]}. Add the folder to each name.")
    return [find(best, name) or best / name for name in names] if count(best) else None


def _matcher(ids: list[str], key: Callable[[str], str], spell: Callable[[str], str]) -> Callable[[str], list[int]]:
    """Compares the `key` of each item's id with a typed one as `spell` gives it. Either may be the other's ending."""

    @cache
    def index(whole: bool) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, item in enumerate(map(key, ids)):
            for ending in [item] if whole else _endings(item):
                rows.setdefault(ending, []).append(row)
        return rows

    def match(item: str) -> list[int]:
        endings = _endings(spell(item))
        return next(filter(None, map(index(True).get, endings)), None) or index(False).get(endings[0], [])

    return match


def _folded(name: str) -> str:
    """Also as a spreadsheet leaves a number, with no zeros in front."""
    return plain_number(unicodedata.normalize("NFC", name).casefold())


def _as_uploaded(name: str) -> str:
    """Label Studio puts eight random characters before the name of a file that it is given."""
    return _folded(re.sub(r"^[0-9a-f]{8}-", "", name))


def _without_extension(name: str) -> str:
    stem, _, ending = name.rpartition(".")
    return _folded(stem if f".{ending.lower()}" in IMAGE_SUFFIXES else name)


def _endings(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
