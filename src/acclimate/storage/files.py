"""Writing files so that a failure or a kill leaves the earlier ones whole."""

import glob
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from acclimate.errors import InputError, cause

Content = bytes | Callable[[BinaryIO], object]  # the function writes to the open file
_ABANDONED_AFTER = 24 * 3600  # seconds; a newer part may belong to a run that is still going


def write_files(contents: Mapping[Path, Content]) -> None:
    with staged(contents) as parts:
        put_in_place(parts)


@contextmanager
def staged(contents: Mapping[Path, Content]) -> Iterator[dict[Path, Path]]:
    """Write everything beside its place, and yield where each part lies. What is not put in place is removed."""
    parts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give a file name.")
            parts[path] = _part_for(_real(path))
            with parts[path].open("xb") as file:
                file.write(content) if isinstance(content, bytes) else content(file)
                file.flush()
                os.fsync(file.fileno())
        yield parts
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or cause(error)}. Choose another place.") from error
    finally:
        for part in parts.values():
            _remove(part)


def put_in_place(parts: Mapping[Path, Path]) -> None:
    """Several renames cannot be one step, so the earlier files are kept together in a folder until the last is done."""
    places = {_real(path): part for path, part in parts.items()}
    first = next(iter(places))
    if busy := [path for path in places if is_held_open(path)]:
        spare = Path(tempfile.mkdtemp(prefix="unsaved-", dir=first.parent))
        for path, part in places.items():
            shutil.move(part, spare / path.name)
        raise InputError(f"{busy[0]} is open in another program, or is read-only. The new files are in {spare}.")
    kept = first.with_name(f".{first.name}.earlier")
    if len(places) > 1 and not kept.exists():  # One that a killed run left is the last whole set.
        _copy_together(filter(Path.is_file, places), kept)
    for path, part in places.items():
        part.replace(path)
    _remove(kept)


def is_held_open(path: Path) -> bool:
    """Windows lets nothing replace a file that Excel has open."""
    try:
        path.open("r+b").close()
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def _real(path: Path) -> Path:
    return path.resolve() if path.is_symlink() else path


def _part_for(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    for old in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.part"):
        with suppress(OSError):
            if time.time() - old.stat().st_mtime > _ABANDONED_AFTER:
                _remove(old)
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")


def _copy_together(paths: Iterable[Path], folder: Path) -> None:
    part = _part_for(folder)
    try:
        part.mkdir()
        for path in paths:
            shutil.copy(path, part)
        part.rename(folder)
    finally:
        _remove(part)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():  # Renamed first, so that a half-emptied folder is never taken for a whole one.
            shutil.rmtree(path.rename(_part_for(path)))
        else:
            path.unlink()
