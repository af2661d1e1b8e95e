"""The cache folder: what acclimate keeps there, and how it stays within its size limit."""

import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from acclimate.storage.limits import setting

# The folder may be one that holds a user's files too.
_OURS = {
    "features": re.compile(r"([0-9a-f]{32}|names-[0-9a-f]{26})\.sqlite(-journal)?"),
    "graphs": re.compile(r"\.?[0-9a-f]{32}\.graph(\.[0-9a-f]{8}\.part)?"),
    "checkpoints": re.compile(r"\.?[0-9a-f]{32}\.safetensors(\.[0-9a-f]{8}\.part)?"),
}


def cache_folder() -> Path:
    return Path(os.environ.get("ACCLIMATE_CACHE") or platformdirs.user_cache_dir("acclimate"))


def size_limit() -> float:
    return 1e9 * setting("ACCLIMATE_CACHE_GB")


def cached_files() -> dict[Path, os.stat_result]:
    """The least recently used is first."""
    found = {}
    for kind, pattern in _OURS.items():
        with suppress(OSError):  # The folder may be absent or closed.
            for path in filter(lambda path: pattern.fullmatch(path.name), (cache_folder() / kind).iterdir()):
                with suppress(OSError):  # Another run may be trimming too.
                    found[path] = path.stat()
    return dict(sorted(found.items(), key=lambda entry: entry[1].st_mtime))


def trim(limit: float | None = None) -> None:
    """Remove the least recently used files until the rest fit. A journal goes only with its database, or after it."""
    files = cached_files()
    excess = sum(facts.st_size for facts in files.values()) - (size_limit() if limit is None else limit)
    for path, facts in files.items():
        if (excess > 0 or limit == 0) and Path(str(path).removesuffix("-journal")) not in files.keys() - {path}:
            remove(path)
            excess -= facts.st_size


def remove(path: Path) -> None:
    for one in (path, Path(f"{path}-journal")):
        with suppress(OSError):
            one.unlink()
