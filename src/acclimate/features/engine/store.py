"""Built programs in the cache folder. No fault there stops a run, since a program can be built again."""

import hashlib
import mmap
import os
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from acclimate.errors import InputError
from acclimate.features.engine.graph import Program
from acclimate.storage import cache
from acclimate.storage.files import write_files

# A file is the weights, then the model, then this: where the model starts, and a checksum of both.
_ENDING = struct.Struct("<QI")


def kept(key: str, build: Callable[[], Program]) -> Program:
    """The program stored under `key`, which is built first if it is missing or damaged."""
    path = cache.cache_folder() / "graphs" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.graph"
    if program := _read(path):
        return program
    program = build()
    if len(program.weights) < cache.size_limit():
        with suppress(InputError):
            _write(path, program)
        cache.trim()
    return _read(path) or program  # The system can take back the pages of a file once they have been used.


def _read(path: Path) -> Program | None:
    try:
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start, checksum = _ENDING.unpack(mapped[-_ENDING.size :])
    except (OSError, ValueError, struct.error):
        return None
    model = mapped[start : -_ENDING.size]
    if checksum != _checksum(memoryview(mapped)[:start], model):
        return None
    with suppress(OSError):
        os.utime(path)  # Reading counts as use.
    return Program(model, mapped)


def _write(path: Path, program: Program) -> None:
    def write(file: BinaryIO) -> None:
        checksum = _checksum(memoryview(program.weights), program.model)
        file.writelines([program.weights, program.model, _ENDING.pack(len(program.weights), checksum)])

    for left_by_a_kill in path.parent.glob(f".{path.name}.*.part"):
        cache.remove(left_by_a_kill)  # If another run is still writing it, that run goes on from memory.
    write_files({path: write})


def _checksum(weights: memoryview, model: bytes) -> int:
    return zlib.crc32(model, zlib.crc32(weights, len(weights)))
