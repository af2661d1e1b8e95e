"""The file that `embed` writes, a window of images at a time."""

import json
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
from numpy.lib import format as npy

from acclimate.backbones.base import Recipe
from acclimate.data.arrays import MADE_BY
from acclimate.files import write_files
from acclimate.numerics.rows import blocks
from acclimate.workflow.features import Features


@dataclass
class Written:
    ids: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    width: int = 0
    n_cached: int = 0


def write_features(parts: Iterable[Features], recipe: Callable[[], Recipe], out: Path) -> Written:
    """`recipe` is asked at the end, since learning a codebook changes it."""
    written = Written()

    def write(file: BinaryIO) -> None:
        # An array's header holds its length, which unreadable images leave open until the end.
        with tempfile.TemporaryFile(dir=out.parent) as rows, zipfile.ZipFile(file, "w") as archive:
            for part in parts:
                rows.write(part.X.astype("<f4").tobytes())
                written.ids += (part.domain.ids[item] for item in part.kept)
                written.labels += (part.domain.labels[item] for item in part.kept)
                written.skipped += ((part.domain.ids[item], reason) for item, reason in part.skipped.items())
                written.width, written.n_cached = part.X.shape[1], written.n_cached + part.n_cached
            rows.seek(0)
            with _array(archive, "X", "<f4", len(written.ids), written.width) as member:
                shutil.copyfileobj(rows, member, 2**22)
            _write_texts(archive, "ids", written.ids)
            if any(written.labels):
                _write_texts(archive, "y", written.labels)
            with archive.open(f"{MADE_BY}.npy", "w") as member:
                npy.write_array(member, np.array(json.dumps(asdict(recipe()))))

    write_files({out: write})
    return written


def _array(archive: zipfile.ZipFile, name: str, dtype: str, *shape: int) -> IO[bytes]:
    member = archive.open(f"{name}.npy", "w", force_zip64=True)
    npy.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": shape})
    return member


def _write_texts(archive: zipfile.ZipFile, name: str, texts: list[str]) -> None:
    longest = max(map(len, texts)) or 1
    with _array(archive, name, f"<U{longest}", len(texts)) as member:
        for rows in blocks(len(texts), longest):
            member.write(np.array(texts[rows], f"<U{longest}").tobytes())
