"""The feature file that `embed` writes, and its record of how the features were made."""

import json
import zipfile
from dataclasses import asdict
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from acclimate.data.arrays import MADE_BY, PIXEL_RULE
from acclimate.data.domain import Domain
from acclimate.data.pixels import PixelRule
from acclimate.errors import InputError
from acclimate.model.recipe import Recipe

_ROWS_A_BLOCK = 64


def write_features(
    file: BinaryIO, X: np.ndarray, ids: list[str], y: np.ndarray | None, recipe: Recipe, rule: PixelRule
) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        _write_in_blocks(archive, "X", X, np.dtype("<f4"))
        _write_in_blocks(archive, "ids", ids, np.dtype(f"<U{max(map(len, ids)) or 1}"))
        if y is not None:
            _write_in_blocks(archive, "y", y, y.dtype)
        records = {PIXEL_RULE: asdict(rule)} if rule != PixelRule() else {}
        for name, record in (records | {MADE_BY: asdict(recipe)}).items():
            with archive.open(f"{name}.npy", "w") as member:
                npy.write_array(member, np.array(json.dumps(record)))


def _write_in_blocks(archive: zipfile.ZipFile, name: str, rows: np.ndarray | list[str], dtype: np.dtype) -> None:
    """So that the rows are never all in memory as one array."""
    shape = len(rows), *np.shape(rows[0])
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        npy.write_array_header_1_0(member, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for start in range(0, len(rows), _ROWS_A_BLOCK):
            member.write(np.array(rows[start : start + _ROWS_A_BLOCK], dtype).tobytes())


def recipe_of(domain: Domain) -> Recipe | None:
    """How a feature file was made, if `embed` wrote it."""
    try:
        return Recipe(**json.loads(domain.made_by)) if domain.made_by else None
    except (ValueError, TypeError) as error:
        raise InputError(f"{domain.name} has a damaged record of its backbone. Run embed again.") from error


def check_made_by(domain: Domain, recipe: Recipe | None, owner: str) -> None:
    own = recipe_of(domain)
    if own and recipe and not own.same_features(recipe):
        raise InputError(
            f"{domain.name} was embedded with {own.name} (revision {own.revision[:12]}), but {owner} uses "
            f"{recipe.name} (revision {recipe.revision[:12]}). Embed both with one backbone."
        )
