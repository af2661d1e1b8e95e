"""One pixel rule for all the pictures of a domain, so that their brightness stays comparable."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.data.domain import Domain
from acclimate.data.images import EIGHT_BIT_SUFFIXES, ImageItem, Ruled, read_raster
from acclimate.data.pixels import BYTE_SCALES, PixelRule, Window, window_for
from acclimate.errors import InputError

_MEASURED = 64  # pictures
_LOOKED_AT = 4096  # names, to find those among ordinary photos


class _RuledImages(Sequence[ImageItem]):
    def __init__(self, sources: Sequence[Any], rule: PixelRule) -> None:
        self._sources, self._rule = sources, rule

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        source = self._sources[index]
        if isinstance(index, slice):
            return _RuledImages(source, self._rule)
        return Ruled(source.absolute() if isinstance(source, Path) else source, self._rule)


def parse_bands(bands: Any) -> list[int]:
    """From "4,3,2", a number or a list of numbers."""
    words = [] if bands is None else bands.split(",") if isinstance(bands, str) else np.ravel(bands).tolist()
    numbers = [int(word) if str(word).strip().isdecimal() else 0 for word in words]
    if len(numbers) > 3 or 0 in numbers:
        raise InputError(f"bands is {bands!r}; give one to three band numbers, counted from 1, such as 4,3,2.")
    return numbers


def apply_pixel_rule(domain: Domain, rule: PixelRule, *, fitted: bool) -> None:
    """Measure a window for each pixel type that `rule` has none for. `fitted` says that it is a model's rule."""
    if not domain.images or isinstance(domain.images[0], Ruled):
        return
    items = [item for item in _spread(domain.images, _LOOKED_AT) if not _is_photo(item)]
    levels: dict[str, list[np.ndarray]] = {}
    n_bands = n_planes = 0
    for raster in filter(None, map(read_raster, _spread(items, _MEASURED))):
        n_bands, n_planes = max(n_bands, raster.values.shape[2]), max(n_planes, raster.n_planes)
        if raster.pixel_type != "uint8" and max(rule.bands, default=0) <= raster.values.shape[2]:
            levels.setdefault(raster.pixel_type, []).append(raster.levels(rule.bands))
    measured = {
        kind: _window(np.concatenate(parts), kind, rule, fitted)
        for kind, parts in levels.items()
        if not rule.each_alone
    }
    rule = replace(
        rule,
        windows=rule.windows | measured,
        grey_stack=domain.pixel_rule.grey_stack,
        each_alone=rule.each_alone and bool(levels),
    )
    domain.pixel_rule = rule
    if rule.changes_pixels:
        domain.images = _RuledImages(domain.images, rule)

    for kind, (black, white) in rule.windows.items():
        domain.notes.append(f"In {domain.name}, {kind} pixels run from black at {black:.6g} to white at {white:.6g}.")
    if n_bands > 3 and not rule.bands:
        domain.notes.append(f"Pictures in {domain.name} have {n_bands} bands. The first three were used; see --bands.")
    if n_planes > 1:
        domain.notes.append(f"Files in {domain.name} hold up to {n_planes} planes or frames. The first was used.")


def _window(levels: np.ndarray, kind: str, rule: PixelRule, fitted: bool) -> Window:
    stored = rule.windows.get(kind)
    # A model of ordinary pictures may be given a single dull one as floats.
    like_bytes = fitted and not stored and all(window in BYTE_SCALES for window in rule.windows.values())
    own = window_for(levels, np.dtype(kind), like_bytes=like_bytes)
    # Floats from 0 to 1 and from 0 to 255 are both usual in one program.
    either = kind.startswith("float") and stored in BYTE_SCALES and own in BYTE_SCALES and np.ptp(levels) > 0
    return own if either else stored or own


def _spread(items: Sequence[Any], count: int) -> list[Any]:
    return [items[row] for row in np.unique(np.linspace(0, len(items) - 1, min(count, len(items))).astype(int))]


def _is_photo(item: ImageItem) -> bool:
    return isinstance(item, Path) and item.suffix.lower() in EIGHT_BIT_SUFFIXES
