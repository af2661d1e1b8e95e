"""Zip and tar files, unpacked into a temporary folder."""

import shutil
import stat
import tarfile
import zipfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import IO

from acclimate.errors import InputError, cause
from acclimate.storage.limits import check_unpacked_size

ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_LEAST_FILE_SIZE = 4096  # what even an empty file takes on a disk
_Member = tuple[str, int, IO[bytes] | None]  # its name, size and content; a link has none


def unpack(path: Path) -> TemporaryDirectory[str]:
    """The folder goes when the result does. Only plain files are written, so no link can lead out of it."""
    folder, total = TemporaryDirectory(prefix="acclimate-"), 0
    try:
        with closing(_zip_files(path) if path.suffix.lower() == ".zip" else _tar_files(path)) as files:
            for name, size, content in files:
                parts = PureWindowsPath(name)  # which takes both kinds of slash
                if content is None or parts.anchor or ".." in parts.parts:
                    raise InputError(f"{path} holds {name!r}, which is a link or leads outside it. Pack it without.")
                check_unpacked_size(path, total := total + max(size, _LEAST_FILE_SIZE))
                (place := Path(folder.name, *parts.parts)).parent.mkdir(parents=True, exist_ok=True)
                with content, place.open("xb") as file:
                    shutil.copyfileobj(content, file)
    except Exception as error:  # A damaged archive can fail inside any of several decompressors.
        folder.cleanup()
        if isinstance(error, InputError):
            raise
        reason = getattr(error, "strerror", None) or cause(error)
        raise InputError(f"Cannot unpack {path}: {reason}. Unpack it yourself, and give the folder.") from error
    return folder


def _zip_files(path: Path) -> Generator[_Member, None, None]:
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if not member.filename.endswith(("/", "\\")):
                is_link = stat.S_ISLNK(member.external_attr >> 16)
                yield member.filename, member.file_size, None if is_link else archive.open(member)


def _tar_files(path: Path) -> Generator[_Member, None, None]:
    with tarfile.open(path) as archive:
        for member in archive:
            if not member.isdir():  # A hard link is read as the earlier member that it names.
                yield (
                    member.name,
                    member.size,
                    archive.extractfile(member) if member.isfile() or member.islnk() else None,
                )
