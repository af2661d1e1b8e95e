"""One image, from a file or from memory, as upright 8-bit RGB."""

import hashlib
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from acclimate.errors import cause
from acclimate.runtime.extras import needs_extra
from acclimate.storage.limits import MOST_PIXELS

ImageItem = Path | Image.Image | np.ndarray

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".heic", ".heif", ".hif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)
# Pillow knows more, but some of those start other programs. The first few are unmistakable under any name; camera
# raw files pass for TIFF, and text may pass for PPM.
_UNMISTAKABLE = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")
_FORMATS = (*_UNMISTAKABLE, "TIFF", "JPEG2000", "PPM")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_STARTS = (b"ftyphe", b"ftypmif1", b"ftypmsf1")  # from the fifth byte on
_LARGE, _HUGE = 4_000_000, 60_000_000  # pixels
_PIXEL_LIMIT_LOCK = threading.RLock()


class UnreadableImage(Exception):
    """The message is the reason, without the file's path."""


class _NeedsHeif(UnreadableImage):
    pass


def holds_image(path: Path) -> bool:
    """For a file whose name does not say."""
    try:
        with _opened(path, _UNMISTAKABLE if path.suffix else _FORMATS):
            return True
    except Exception as error:
        return isinstance(error, _NeedsHeif)


def content_digest(item: ImageItem) -> bytes:
    """A hash that changes exactly when the picture may have."""
    if not isinstance(item, Path):
        image = decode(item)
        return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()
    with _as_unreadable():
        _check_is_file(item)
        with item.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def decode(item: ImageItem, at_least: int | None = None) -> Image.Image:
    """A large picture may come back smaller, but with `at_least` pixels on both sides."""
    with _as_unreadable():
        if isinstance(item, np.ndarray):
            return _as_rgb(_from_array(item))
        if isinstance(item, Image.Image):
            return _as_rgb(ImageOps.exif_transpose(item))
        try:
            with _opened(item, _FORMATS) as image:
                _check_pixels(*image.size)
                if at_least:
                    image.draft(None, (at_least, at_least))
                # Huge pictures take turns, which bounds the memory that they need.
                with _our_pixel_limit() if math.prod(image.size) > _HUGE else nullcontext():
                    ImageOps.exif_transpose(image, in_place=True)
                    return _reduced(_as_rgb(image), at_least)
        except Image.UnidentifiedImageError:
            return _reduced(_as_rgb(_from_array(_read_scientific_tiff(item))), at_least)


def channels_last(pixels: np.ndarray) -> np.ndarray:
    """Accept torch's channels-first layout too, and drop a single channel."""
    if pixels.shape[-1] not in (1, 3, 4) and pixels.shape[-3] in (1, 3, 4):
        pixels = np.moveaxis(pixels, -3, -1)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def eight_bit(pixels: np.ndarray) -> np.ndarray:
    """Scale, never clip. White is the first of 1, 255, 4095 and 65535 that is enough; other ranges are stretched."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite(high - low):
        raise ValueError("it has NaN or infinite pixels")
    overshoot = 0.1 * (pixels.dtype.kind == "f")  # Resampling leaves floats a little outside their range.
    white = next((white for white in (1, 255, 4095, 65535) if high <= white * (1 + overshoot)), None)
    if white and low >= -overshoot * white:
        low, high = 0, white
    scaled = (pixels.astype(np.float32) - low) * (255 / ((high - low) or 1))
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except UnreadableImage:
        raise
    except Exception as error:  # A damaged file can fail anywhere inside a dozen decoders.
        raise UnreadableImage(getattr(error, "strerror", None) or cause(error)) from error


@contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """Pillow's own limit is below today's cameras, and is one setting for the whole process."""
    with _PIXEL_LIMIT_LOCK:
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


@contextmanager
def _opened(path: Path, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    _check_is_file(path)
    with path.open("rb") as file:
        start = file.peek()  # A slow disk is waited for here, where other threads need not.
        heif = start[4:].startswith(_HEIF_STARTS)
        try:
            with _our_pixel_limit():
                image = Image.open(file, formats=(*formats, "HEIF") if heif and _reads_heif() else formats)
        except Image.UnidentifiedImageError:
            if heif and not _reads_heif():
                raise _NeedsHeif(needs_extra("heif", "a HEIC file").removesuffix(".")) from None
            raise
        with image:
            yield image


@cache
def _reads_heif() -> bool:
    try:
        import pillow_heif
    except ImportError:
        return False
    pillow_heif.register_heif_opener()
    return True


def _check_is_file(path: Path) -> None:
    if not path.is_file():  # Reading a pipe would wait for ever.
        raise UnreadableImage("not a file" if path.exists() else "no such file")


def _check_pixels(*sides: int) -> None:
    if math.prod(sides) > MOST_PIXELS:
        raise UnreadableImage(f"{' x '.join(map(str, sides))} pixels, and the limit is {MOST_PIXELS:,}")


def _read_scientific_tiff(path: Path) -> np.ndarray:
    """Pillow reads no colour in floats."""
    with path.open("rb") as file:
        if file.read(4) not in _TIFF_STARTS:
            raise UnreadableImage("not an image in a known format")
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        _check_pixels(*tiff.pages.first.shape)
        return tiff.pages.first.asarray()


def _from_array(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(eight_bit(channels_last(pixels) if pixels.ndim == 3 else pixels))


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _reduced(image: Image.Image, at_least: int | None) -> Image.Image:
    """Averaging squares first is many times quicker than resampling alone, and looks the same from three times up."""
    if not at_least or math.prod(image.size) <= _LARGE:
        return image
    return image.reduce(max(1, min(image.size) // (3 * at_least)))
