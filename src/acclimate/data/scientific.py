"""The formats of X-rays, microscopes and satellites, read for what they say about themselves."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np

from acclimate.data.pixels import Raster, UnreadableImage, with_opacity
from acclimate.runtime.extras import needs_extra
from acclimate.storage.limits import MOST_PIXELS, check_unpacked_size

_BAND_AXES = "SCQ"  # tifffile's samples, channels, and axes of unstated meaning
_NO_DATA_TAG, _ORIENTATION_TAG = 42113, 274


def check_pixels(*sides: int) -> None:
    if math.prod(sides) > MOST_PIXELS:
        raise UnreadableImage(f"{' x '.join(map(str, sides))} pixels, and the limit is {MOST_PIXELS:,}")


def read_tiff(file: BinaryIO) -> Raster | None:
    """None for palettes, inks and packed bits, which Pillow turns into colours."""
    import tifffile
    from tifffile import EXTRASAMPLE, PHOTOMETRIC

    with tifffile.TiffFile(file) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        colours = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.RGB: 3}.get(
            PHOTOMETRIC(page.photometric)
        )
        if colours is None or np.min(page.bitspersample) < 8:
            return None
        check_pixels(page.imagelength, page.imagewidth)
        band_axis = next((series.axes.rindex(axis) for axis in _BAND_AXES if axis in series.axes), None)
        values, axes = _first_pages(series, band_axis), series.axes
        no_data, orientation = page.tags.valueof(_NO_DATA_TAG), page.tags.valueof(_ORIENTATION_TAG)
    if not {"Y", "X"} <= set(axes):  # A side of one pixel has no axis.
        values, axes = values.reshape(-1, page.imagelength, page.imagewidth, page.samplesperpixel), "IYXS"
        band_axis = 3
    kept = [axes.index("Y"), axes.index("X"), *([] if band_axis is None else [band_axis])]
    planes = np.moveaxis(values, kept, range(-len(kept), 0))
    planes = planes.reshape(-1, page.imagelength, page.imagewidth, 1 if band_axis is None else values.shape[band_axis])
    raster = Raster(planes[0])
    for band, meaning in enumerate(page.extrasamples, colours):
        if meaning != EXTRASAMPLE.UNSPECIFIED and raster.opacity is None:
            raster = with_opacity(planes[0], band, premultiplied=meaning == EXTRASAMPLE.ASSOCALPHA)
    with suppress(TypeError, ValueError):  # Odd metadata is no reason to lose the pixels.
        raster = replace(raster, no_data=float(no_data))
    inverted = page.photometric == PHOTOMETRIC.MINISWHITE
    return replace(raster, inverted=inverted, orientation=orientation or 1, n_planes=series.size // planes[0].size)


def _first_pages(series: Any, band_axis: int | None) -> np.ndarray:
    """Only the pages of a stack's first plane are read. The result has all the series' axes."""
    n_leading = len(series.shape) - len(series.keyframe.shape)
    if n_leading < 1 or math.prod(series.shape[:n_leading]) != len(series):
        check_unpacked_size("it", series.nbytes)
        return series.asarray()
    first = tuple(slice(None if axis == band_axis else 1) for axis in range(n_leading))
    numbers = np.arange(len(series)).reshape(series.shape[:n_leading])[first]
    check_unpacked_size("it", numbers.size * series.keyframe.nbytes)
    pages = [series[number].asarray() for number in numbers.ravel().tolist()]
    return np.reshape(pages, (*numbers.shape, *series.shape[n_leading:]))


def read_deep_colour(content: bytes, kind: str, *, has_alpha: bool) -> Raster:
    """A PNG or JPEG 2000 picture, of whose colours Pillow would keep only the top 8 bits."""
    import imagecodecs

    values = np.atleast_3d(imagecodecs.png_decode(content) if kind == "PNG" else imagecodecs.jpeg2k_decode(content))
    return with_opacity(values, values.shape[2] - 1) if has_alpha else Raster(values)


def read_dicom(file: BinaryIO) -> Raster:
    """The first frame, through the file's own rescale, window and inversion."""
    try:
        from pydicom import dcmread, pixels
    except ImportError:
        raise UnreadableImage(needs_extra("dicom", "a DICOM file").removesuffix(".")) from None

    header = dcmread(file)
    if "Rows" not in header:
        raise UnreadableImage("a DICOM file that holds no picture")
    check_pixels(header.Rows, header.Columns)
    stored, meaning = pixels.pixel_array(header, index=0), header.get("PhotometricInterpretation")
    values = pixels.apply_color_lut(stored, header) if meaning == "PALETTE COLOR" else stored
    if header.BitsAllocated == 1:
        values = values.astype(bool)
    elif values.ndim == 2:
        values = _through_window(pixels.apply_modality_lut(stored, header), header)
        if (padding := header.get("PixelPaddingValue")) is not None and values.dtype != np.uint8:
            values = np.where(stored == padding, np.nan, values)
    n_frames = int(header.get("NumberOfFrames") or 1)
    return Raster(np.atleast_3d(values), inverted=meaning == "MONOCHROME1", n_planes=n_frames)


def _through_window(values: np.ndarray, header: Any) -> np.ndarray:
    from pydicom.pixels import apply_voi_lut

    if header.get("VOILUTSequence"):
        values = np.rint(values).astype(np.int64)  # They index a table.
    elif header.get("WindowCenter") is None or header.get("WindowWidth") is None:
        return values
    with suppress(ValueError), np.errstate(over="ignore"):  # A window that makes no sense is passed over.
        black, white = apply_voi_lut(np.array([-(2**30), 2**30]), header).astype(float)
        return np.rint(255 * (apply_voi_lut(values, header) - black) / (white - black)).clip(0, 255).astype(np.uint8)
    return values
