"""How large an input or a job may be. Each limit lies above real use, and is checked before the work starts."""

import os
import zipfile
from pathlib import Path

from acclimate.errors import InputError

MOST_PIXELS = 300_000_000  # The largest phone cameras give 200 million.
MOST_CLASSES = 20_000
_DEFAULTS = {"ACCLIMATE_MAX_INPUT_GB": 16, "ACCLIMATE_MAX_GB": 8, "ACCLIMATE_MAX_MINUTES": 10, "ACCLIMATE_CACHE_GB": 20}


def setting(variable: str) -> float:
    try:
        if (value := float(os.environ.get(variable) or _DEFAULTS[variable])) >= 0:
            return value
    except ValueError:
        pass
    raise InputError(f"{variable} is {os.environ[variable]!r}; set it to a number of at least 0.")


def check_unpacked_size(name: object, n_bytes: float) -> None:
    if n_bytes > 1e9 * (limit := setting("ACCLIMATE_MAX_INPUT_GB")):
        raise InputError(
            f"{name} would unpack to {n_bytes / 1e9:,.1f} GB, and the limit is {limit:g}. "
            "Split it, or raise ACCLIMATE_MAX_INPUT_GB."
        )


def check_archive_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))


def check_class_count(name: str, count: int) -> None:
    if count > MOST_CLASSES:
        raise InputError(
            f"{name} has {count:,} different labels, and the limit is {MOST_CLASSES:,} classes. "
            "Check that the labels are not ids or measurements."
        )
