"""Folders of images, and the classes that their subfolders name."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from acclimate.data.domain import Domain, as_labels, merge_spellings, spelled_as
from acclimate.data.images import IMAGE_SUFFIXES, holds_image
from acclimate.errors import InputError, some
from acclimate.storage.outputs import BENCH_LOG, is_ours

_SYSTEM_NAMES = {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "__pycache__"}
_SPLIT = re.compile(r"(seg[ _-])?(train(ing|val)?|test(ing)?|val(id|idation)?)([ _-]?(\d{4}|set|data|images))?", re.I)


class FilesBelow(Sequence[Path]):
    """Paths that are made as they are needed: a million of them would take ten times the memory of their names."""

    def __init__(self, root: Path, names: list[str]) -> None:
        self._root, self._names = root, names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        names = self._names[index]
        return FilesBelow(self._root, names) if isinstance(index, slice) else self._root / names


def read_folder(root: Path) -> Domain:
    ids: list[str] = []
    others: list[str] = []
    for name, is_image in _walk(root, "", frozenset()):
        (ids if is_image else others).append(name)
    if not ids:
        raise InputError(f"The folder {root} holds no images. Point to one with JPEG, PNG or similar files.")
    ids.sort()
    label_of = _classes_of(_below_splits(ids))
    labels = [label_of[_folder(name)] for name in ids]
    domain = Domain(str(root), ids, labels, FilesBelow(root, ids), is_folder=True)
    merge_spellings(domain)
    if others:
        domain.notes.append(f"Files in {root} that are not images were passed over: {some(sorted(others), 3)}.")
    return domain


def labels_among(ids: list[str], classes: Collection[str]) -> list[str]:
    """Labels from the folder level that names the most known classes; none if no level names one.

    A target may be sorted by date or by camera, and such folder names are not labels.
    """
    folders, known = _below_splits(ids), set(classes)
    levels = [spelled_as(_names_at(folders, depth), classes) for depth in range(max(map(len, folders.values())))]
    best = max(levels, key=lambda names: len(known.intersection(names)), default=[])
    label_of = dict(zip(folders, best, strict=True)) if known.intersection(best) else {}
    return [label_of.get(_folder(name), "") for name in ids]


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _below_splits(ids: list[str]) -> dict[str, list[str]]:
    """The names along each folder's path, without those of splits.

    A "train" is a vehicle if it stands among other classes: beside no other split, and holding none of its neighbours.
    """
    paths = {folder: tuple(filter(None, folder.split("/"))) for folder in map(_folder, ids)}
    inside: dict[tuple[str, ...], set[str]] = {}
    for parts in paths.values():
        for depth, name in enumerate(parts):
            inside.setdefault(parts[:depth], set()).add(name)

    def is_split(above: tuple[str, ...], name: str) -> bool:
        if name.lower() != "train":
            return bool(_SPLIT.fullmatch(name))
        others, held = inside[above] - {name}, inside.get((*above, name), set())
        return any(map(_SPLIT.fullmatch, others)) or bool(others & held) or (not others and bool(held))

    splits = {(above, name) for above, names in inside.items() for name in names if is_split(above, name)}
    return {
        folder: [name for depth, name in enumerate(parts) if (parts[:depth], name) not in splits]
        for folder, parts in paths.items()
    }


def _classes_of(folders: dict[str, list[str]]) -> dict[str, str]:
    """The first level of subfolders, below any single wrapper folder."""
    depth = 0
    while len(set(_names_at(folders, depth)) - {""}) == 1 and max(map(len, folders.values())) > depth + 1:
        depth += 1
    return dict(zip(folders, _names_at(folders, depth), strict=True))


def _names_at(folders: dict[str, list[str]], depth: int) -> list[str]:
    return as_labels([parts[depth] if depth < len(parts) else "" for parts in folders.values()])


def _walk(folder: Path, prefix: str, ancestors: frozenset[Path]) -> Iterator[tuple[str, bool]]:
    """Each file's name, and whether it is an image. Follows links, except those that lead back to a folder above."""
    real = folder.resolve()
    if any(above.is_relative_to(real) for above in ancestors):
        return
    below, tables, pictures = [], set(), []
    try:
        with os.scandir(folder) as listing:
            for entry in listing:
                stem, _, ending = entry.name.rpartition(".")
                if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES:
                    continue
                if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
                    below.append(entry.name)
                elif ending == "png":
                    pictures.append(stem)
                elif stem and f".{ending.lower()}" in IMAGE_SUFFIXES:
                    yield prefix + entry.name, True
                elif is_ours(Path(entry)):
                    tables.add(entry.name if entry.name == BENCH_LOG else stem)
                elif not re.fullmatch(r"to-label(-\d+)?\.csv", entry.name):
                    yield prefix + entry.name, holds_image(Path(entry))
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for stem in pictures:  # Our own pictures lie beside our tables.
        if not ((stem in tables or BENCH_LOG in tables) and is_ours(folder / f"{stem}.png")):
            yield f"{prefix}{stem}.png", True
    for name in below:
        yield from _walk(folder / name, f"{prefix}{name}/", ancestors | {real})
