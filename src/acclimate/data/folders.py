"""The image files in a folder."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acclimate.data import trees
from acclimate.data.domain import Domain, merge_spellings, printable_name
from acclimate.data.images import IMAGE_SUFFIXES, holds_image
from acclimate.errors import InputError, some
from acclimate.storage.outputs import BENCH_LOG, is_ours

_SYSTEM_NAMES = {
    "__macosx",
    "thumbs.db",
    "ehthumbs.db",
    "desktop.ini",
    "@eadir",
    "$recycle.bin",
    "__pycache__",
    "lost+found",
    "system volume information",
}
LABEL_TABLES = ("metadata.csv", "metadata.jsonl", "_classes.csv")  # as Hugging Face and Roboflow name them


class FilesBelow(Sequence[Path]):
    """Paths that are made as they are needed: a million of them would take ten times the memory of their names."""

    def __init__(self, root: Path, names: list[str]) -> None:
        self._root, self._names = root, names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        names = self._names[index]
        return FilesBelow(self._root, names) if isinstance(index, slice) else self._root / names


def read_folder(root: Path, name: str, without: Path | None = None) -> tuple[Domain, list[Path]]:
    """Its images, except those in the folder `without`; and any tables of their labels that lie among them."""
    files: list[str] = []
    others: list[str] = []
    inner = without.resolve() if without and without.resolve() != root.resolve() and without.is_dir() else None
    passed: list[Path] = []
    for file, is_image in _walk(root, "", frozenset(), inner, passed):
        (files if is_image else others).append(file)
    if not files:
        raise InputError(f"The folder {name} holds no images. Point to one with JPEG, PNG or similar files.")
    files.sort()
    ids = [printable_name(file) for file in files]
    labels, doubts = trees.classes_in(ids)
    domain = Domain(name, ids, labels, FilesBelow(root, files), is_folder=True)
    merge_spellings(domain)
    domain.notes += [f"In {name}, {doubt}" for doubt in doubts]
    domain.notes += [f"The target lies inside {name}, and was left out of it."] * bool(passed)
    label_tables = [file for file in others if file.rpartition("/")[2].lower() in LABEL_TABLES]
    if others := sorted(map(printable_name, set(others) - set(label_tables))):
        domain.notes.append(f"Files in {name} that are not images were passed over: {some(others, 3)}.")
    return domain, [root / file for file in label_tables]


def _walk(
    folder: Path, prefix: str, ancestors: frozenset[Path], without: Path | None, passed: list[Path]
) -> Iterator[tuple[str, bool]]:
    """Each file's name, and whether it is an image. Follows links, except those that lead back to a folder above."""
    real = folder.resolve()
    passed += [folder] * (real == without)
    if real == without or any(above.is_relative_to(real) for above in ancestors):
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
                elif not re.fullmatch(r"(to-label|audit|review-labels)(-\d+)?\.csv", entry.name):
                    yield prefix + entry.name, holds_image(Path(entry))
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for stem in pictures:  # Our own pictures lie beside our tables.
        if not ((stem in tables or BENCH_LOG in tables) and is_ours(folder / f"{stem}.png")):
            yield f"{prefix}{stem}.png", True
    for name in below:
        yield from _walk(folder / name, f"{prefix}{name}/", ancestors | {real}, without, passed)
