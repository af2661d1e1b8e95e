"""Folders of images, and the classes that their subfolders name."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from acclimate.data.domain import Domain, as_labels, make_domain, spelled_as
from acclimate.data.images import IMAGE_SUFFIXES
from acclimate.errors import InputError, some

_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin"}
_SPLIT_NAMES = {"train", "training", "test", "testing", "val", "valid", "validation"}


def read_folder(root: Path) -> Domain:
    files = {path.relative_to(root).as_posix(): path for path in _walk(root, frozenset())}
    ids = sorted(name for name, path in files.items() if path.suffix.lower() in IMAGE_SUFFIXES)
    if not ids:
        raise InputError(f"The folder {root} holds no images. Point to one with JPEG, PNG or similar files.")
    domain = make_domain(str(root), [files[name] for name in ids], _subfolder_labels(ids), ids)
    domain.is_folder = True
    if others := sorted(files.keys() - set(ids)):
        domain.notes.append(f"Files in {root} that are not images were passed over: {some(others, 3)}.")
    return domain


def labels_among(ids: list[str], classes: Collection[str]) -> list[str]:
    """Labels from the folder level that names the most known classes; none if no level names one.

    A target may be sorted by date or by camera, and such folder names are not labels.
    """
    folders = [name.split("/")[:-1] for name in ids]
    levels = [spelled_as(_names_at(folders, depth), classes) for depth in range(max(map(len, folders)))]
    known = set(classes)
    best = max(levels, key=lambda names: len(known.intersection(names)), default=[])
    return best if known.intersection(best) else [""] * len(ids)


def _subfolder_labels(ids: list[str]) -> list[str]:
    """The first level of subfolders, below any single wrapper folder or train/test split."""
    folders = [name.split("/")[:-1] for name in ids]
    depth = 0
    while True:
        names = {name.lower() for name in _names_at(folders, depth) if name}
        is_split = bool(names) and names <= _SPLIT_NAMES and names != {"train"}
        is_wrapper = len(names) == 1 and any(len(parts) > depth + 1 for parts in folders)
        if not (is_split or is_wrapper):
            return _names_at(folders, depth)
        depth += 1


def _names_at(folders: list[list[str]], depth: int) -> list[str]:
    return as_labels([parts[depth] if depth < len(parts) else "" for parts in folders])


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Follows links, except those that lead back to a folder above."""
    real = folder.resolve()
    if any(above.is_relative_to(real) for above in ancestors):
        return
    try:
        with os.scandir(folder) as listing:
            entries = list(listing)
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES:
            continue
        if Path(entry).is_dir():
            yield from _walk(Path(entry), ancestors | {real})
        else:
            yield Path(entry)
