"""Pixels of any type and any number of bands, as 8-bit RGB."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from PIL import Image

Window = tuple[float, float]  # the values that become black and white

BYTE_SCALES: list[Window] = [(0, 1), (0, 255)]
# The full scales of usual sensors and types, narrowest first.
_FULL_SCALES: list[Window] = sorted(
    [(0, 2**bits - 1) for bits in (1, 8, 10, 12, 14, 16, 32)]
    + [(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32)]
    + [(-1, 1)],
    key=lambda scale: (scale[1] - scale[0], -scale[0]),
)
_LEAST_FILL = 1 / 3  # of a full scale; values that span less are stretched
_OVERSHOOT = 0.1  # Resampling leaves floats a little outside their scale.
_CLIPPED_SHARE = 0.001  # at each end
_NO_DATA_VALUES = (-9999, -32767, -32768)
_NO_DATA_GAP = 3  # times the span of all other values
_SITES = 48  # along each side of a picture


class UnreadableImage(Exception):
    """The message is the reason, without the file's path."""


@dataclass(frozen=True)
class PixelRule:
    """How all the pictures of one domain are brought to 8-bit RGB. A model stores it."""

    bands: list[int] = field(default_factory=list)  # counted from 1; none means the first three
    windows: dict[str, Window] = field(default_factory=dict)  # by pixel type
    grey_stack: bool = False  # whether the domain came as one array of grey pictures
    each_alone: bool = False  # as the pictures of a model of format 1 or 2 were scaled

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> Self:
        """From its fields, as JSON gives them back."""
        windows = {kind: (black, white) for kind, (black, white) in facts["windows"].items()}
        return cls(facts["bands"], windows, facts["grey_stack"], facts.get("each_alone", False))

    @property
    def changes_pixels(self) -> bool:
        return bool(self.bands or self.windows or self.each_alone)


@dataclass(frozen=True)
class Raster:
    """A picture's samples, and what its file says of them."""

    values: np.ndarray  # height x width x bands
    opacity: np.ndarray | None = None  # height x width x 1, from 0 to 1
    inverted: bool = False  # whether low values are white
    no_data: float | None = None
    orientation: int = 1  # as in EXIF
    n_planes: int = 1  # of a stack in depth or time, whose first this is

    @property
    def pixel_type(self) -> str:
        return self.values.dtype.name

    def shown(self, bands: Sequence[int]) -> np.ndarray:
        """One band is grey, and two or three are red, green and blue."""
        count = self.values.shape[2]
        if bands and max(bands) > count:
            raise UnreadableImage(f"it has {count} band{'s' * (count > 1)}, and --bands asks for band {max(bands)}")
        return self.values[..., [band - 1 for band in bands]] if bands else self.values[..., :3]

    def levels(self, bands: Sequence[int]) -> np.ndarray:
        """A sample of its values. Each is the median of 3 x 3 pixels, which no hot pixel survives."""
        values = self.shown(bands)
        rows, columns = (np.unique(np.linspace(0, side - 1, _SITES).astype(int)) for side in values.shape[:2])
        steps = (-1, 0, 1) if min(values.shape[:2]) > _SITES / 4 else (0,)  # A tiny picture is all detail.
        around = [values.take(rows + i, 0, mode="wrap").take(columns + j, 1, mode="wrap") for i in steps for j in steps]
        medians = np.sort(around, axis=0)[len(around) // 2].ravel().astype(np.float64)
        return medians[np.isfinite(medians) & (medians != self.no_data)]

    def as_image(self, rule: PixelRule) -> Image.Image:
        """A picture of a type that the rule has no window for is measured alone."""
        values = self.shown(rule.bands)
        if values.dtype != np.uint8:
            window = _window_of_format_2(values) if rule.each_alone else rule.windows.get(self.pixel_type)
            low, high = window or window_for(self.levels(rule.bands), values.dtype)
            values = _as_bytes(np.where(values == self.no_data, low, values) if self.no_data else values, low, high)
        if self.inverted:
            values = 255 - values
        if values.shape[2] == 2:
            values = np.pad(values, ((0, 0), (0, 0), (0, 1)))
        if self.opacity is not None:
            values = np.rint(255 - (255 - values) * self.opacity).astype(np.uint8)
        return Image.fromarray(values if values.shape[2] == 3 else values[..., 0]).convert("RGB")


def window_for(levels: np.ndarray, dtype: np.dtype, *, like_bytes: bool = False) -> Window:
    """The narrowest full scale that holds the levels, if they fill a third of it; else just their own span.

    With `like_bytes`, levels from 0 to 1 or 0 to 255 are taken as such, however little they fill.
    """
    if not len(levels := _without_no_data(levels)):
        return 0, 1
    low, high = np.quantile(levels, [_CLIPPED_SHARE, 1 - _CLIPPED_SHARE]).tolist()
    for black, white in _FULL_SCALES:
        slack = (white - black) * _OVERSHOOT * (dtype.kind == "f")
        if black - slack <= low and high <= white + slack:
            fills = high - low >= _LEAST_FILL * (white - black)
            if fills or low == high or (like_bytes and (black, white) in BYTE_SCALES):
                return black, white
            break
    return low, high if high > low else low + 1


def as_raster(array: np.ndarray) -> Raster:
    """From an array with its bands first, last or absent."""
    values = array[..., None] if array.ndim == 2 else array
    first, _, last = values.shape
    if last not in (1, 3, 4) and (first in (1, 3, 4) or first < last):
        values = np.moveaxis(values, 0, 2)
    if values.shape[2] == 4:  # An array declares nothing, but only opacity is mostly all or none.
        fourth, opaque = values[..., 3:], 1 if values.dtype.kind == "f" else 255
        if fourth.max() == opaque and np.mean((fourth == 0) | (fourth == opaque)) > 0.5:
            return with_opacity(values, 3)
    return Raster(values)


def with_opacity(values: np.ndarray, band: int, *, premultiplied: bool = False) -> Raster:
    """Opacity is on its own full scale, which may be narrower than its type's."""
    alpha = values[..., band : band + 1].astype(np.float32)
    opaque = next((white for black, white in _FULL_SCALES if black == 0 and alpha.max() <= white), alpha.max())
    opacity, colours = (alpha / opaque).clip(0, 1), np.delete(values, band, axis=2)
    if premultiplied:
        most = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else np.inf
        colours = np.minimum(colours / np.maximum(opacity, 1e-6), most).astype(values.dtype)
    return Raster(colours, opacity)


def _without_no_data(levels: np.ndarray) -> np.ndarray:
    """Files seldom declare their no-data value. It is a customary one, or one far from all the others."""
    levels = levels[~np.isin(levels, _NO_DATA_VALUES)]
    if len(distinct := np.unique(levels)) > 3:
        reach = _NO_DATA_GAP * (distinct[-2] - distinct[1])
        return levels[(levels >= distinct[1] - reach) & (levels <= distinct[-2] + reach)]
    return levels


def _window_of_format_2(values: np.ndarray) -> Window | None:
    low, high = float(values.min()), float(values.max())
    slack = _OVERSHOOT * (values.dtype.kind == "f")
    white = next((white for white in (1, 255, 4095, 65535) if high <= white * (1 + slack)), None)
    if white and low >= -slack * white:
        return 0, white
    return (low, high) if np.isfinite(high - low) and high > low else None


def _as_bytes(values: np.ndarray, low: float, high: float) -> np.ndarray:
    scaled = values.astype(np.result_type(values.dtype, np.float32)).clip(low, high)
    scaled -= low
    scaled *= 255 / (high - low)
    return np.rint(np.nan_to_num(scaled, copy=False), out=scaled).astype(np.uint8)
