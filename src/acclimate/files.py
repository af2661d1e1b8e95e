"""Writing files so that a failure leaves the earlier ones whole."""

import os
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from acclimate.errors import InputError


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Write everything beside its place first; only then rename each into place, in the order given."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise InputError(f"{path} is a folder. Give a file name.")
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
            with staged[path].open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for path, part in staged.items():
            part.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        for part in staged.values():
            with suppress(OSError):
                part.unlink()
