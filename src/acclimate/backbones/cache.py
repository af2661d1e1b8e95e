"""Vectors on disk, keyed by how they were made and by the image's content."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import platformdirs

from acclimate.errors import InputError, cause


def cache_folder() -> Path:
    return Path(os.environ.get("ACCLIMATE_CACHE") or platformdirs.user_cache_dir("acclimate"))


class FeatureCache:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB)")

    def get(self, digest: bytes) -> np.ndarray | None:
        found = self._connection.execute("SELECT vector FROM vectors WHERE digest = ?", (digest,)).fetchall()
        return np.frombuffer(found[0][0], dtype="<f4") if found else None

    def put(self, entries: Iterable[tuple[bytes, np.ndarray]]) -> None:
        """One transaction a batch, so an interrupted run keeps all that it finished."""
        rows = [(digest, vector.astype("<f4").tobytes()) for digest, vector in entries]
        with self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", rows)


@contextmanager
def open_cache(key: str) -> Iterator[FeatureCache]:
    path = cache_folder() / "features" / f"{key[:32]}.sqlite"
    fix = "Delete it, set ACCLIMATE_CACHE to another folder, or pass --no-cache."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the cache folder {path.parent}: {error.strerror}. {fix}") from error
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            yield FeatureCache(connection)
    except sqlite3.Error as error:
        raise InputError(f"Cannot use the feature cache {path}: {cause(error)}. {fix}") from error
