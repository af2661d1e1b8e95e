"""Outputs that a person may edit. A hidden ledger beside them tells whether anyone has."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from acclimate.errors import InputError
from acclimate.storage.files import Content, put_in_place, staged, write_files

_LEDGER, _LOCK = ".acclimate-outputs.json", ".acclimate-outputs.lock"


def write_outputs(contents: Mapping[Path, Content]) -> None:
    """`write_files` for files of one folder, one run at a time, and never over an edit."""
    from filelock import FileLock

    folder = next(iter(contents)).parent
    with staged(contents) as parts, FileLock(folder / _LOCK):
        ledger = _ledger(folder)
        for path, part in parts.items():
            check_unedited(path)
            if path.suffix == ".csv" and _has_content(path) and path.name not in ledger:
                _keep_copy(path)  # Nothing tells whether it was edited.
            # With the old hash beside the new, a kill before the rename leaves nothing that looks edited.
            ledger[path.name] = [_digest(each) for each in (path, part) if each.is_file()]
        write_files({folder / _LEDGER: json.dumps(ledger).encode()})
        put_in_place(parts)


def check_unedited(path: Path) -> None:
    # A model is not edited, but `Model.save` may have replaced it.
    if path.suffix != ".acclimate" and is_as_written(path) is False:
        raise InputError(
            f"{path} was changed after acclimate wrote it, and those changes would be lost. "
            "Rename or remove it, or choose another --out."
        )


def is_as_written(path: Path) -> bool | None:
    """True also if there is nothing to lose; None if the ledger does not know the file."""
    if not _has_content(path):
        return True
    digest, known = _digest(path), _ledger(path.parent).get(path.name)
    return None if known is None else digest in known


def _ledger(folder: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / _LEDGER).read_bytes()))
    return {}


def _keep_copy(path: Path) -> None:
    shutil.copy(path, path.with_name(f"{path.stem}.earlier-{_digest(path)[:6]}{path.suffix}"))


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
