"""Vectors on disk, keyed by how they were made and by the image's content. No fault in the cache stops a run."""

import os
import sqlite3
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from acclimate.errors import cause
from acclimate.storage import cache

Result = TypeVar("Result")
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class FeatureCache:
    def __init__(self, path: Path) -> None:
        self._path, self._limit = path, cache.size_limit()
        self._connection: sqlite3.Connection | None = None
        self._failed: set[str] = set()

    def get(self, digests: Iterable[bytes]) -> dict[bytes, np.ndarray]:
        """An entry that fails its checksum counts as missing, and so is made again."""
        wanted = list(digests)

        def read(connection: sqlite3.Connection) -> dict[bytes, np.ndarray]:
            query = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE digest = ?"
            connection.execute("BEGIN")
            rows = ((digest, *row) for digest in wanted for row in connection.execute(query, (digest,)))
            return {d: np.frombuffer(v, "<f4") for d, v, check in rows if v is not None and check == _checksum(d, v)}

        return self._attempt("read", read) or {}

    def put(self, entries: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """One transaction a batch, so an interrupted run keeps all that it finished. The oldest entries make room."""
        packed = ((digest, vector.astype("<f4").tobytes()) for digest, vector in entries)
        rows = [(digest, vector, _checksum(digest, vector)) for digest, vector in packed]

        def write(connection: sqlite3.Connection) -> None:
            connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
            used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, "
            oldest = "DELETE FROM vectors WHERE rowid IN (SELECT rowid FROM vectors ORDER BY rowid LIMIT 16)"
            while connection.execute(used + "pragma_page_size").fetchone()[0] > self._limit:
                if not connection.execute(oldest).rowcount:
                    break

        self._attempt("written", write)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _attempt(self, verb: str, work: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """A damaged file is begun again. After any other failure, such as a full disk, the run does without."""
        for last in () if verb in self._failed else (False, True):
            try:
                self._connection = self._connection or self._connect()
                with self._connection:
                    return work(self._connection)
            except (sqlite3.Error, OSError, UnicodeError) as error:
                self.close()
                if isinstance(error, UnicodeError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                    cache.remove(self._path)
                if last:
                    self._failed.add(verb)
                    warnings.warn(f"The cache {self._path} could not be {verb}: {cause(error)}.", stacklevel=2)
        return None

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._connection = connection = sqlite3.connect(self._path, timeout=60)
        connection.execute("PRAGMA synchronous = OFF")  # Whatever a power cut spoils is noticed, and made again.
        if not connection.execute("PRAGMA table_info(vectors)").fetchall():
            connection.execute("PRAGMA auto_vacuum = FULL")
            connection.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB, checksum)")
        with suppress(OSError):
            os.utime(self._path)  # Reading counts as use.
        return connection


@contextmanager
def open_cache(key: str) -> Iterator[FeatureCache]:
    store = FeatureCache(cache.cache_folder() / "features" / f"{key[:32]}.sqlite")
    try:
        yield store
    finally:
        store.close()
        cache.trim()


def _checksum(digest: bytes, vector: bytes) -> int:
    return zlib.crc32(vector, zlib.crc32(digest))
