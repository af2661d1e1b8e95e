"""One image, from a file or from memory, as upright 8-bit RGB."""

import hashlib
import io
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from acclimate.data.pixels import PixelRule, Raster, UnreadableImage, as_raster
from acclimate.data.repair import repaired
from acclimate.data.scientific import check_pixels, read_deep_colour, read_dicom, read_tiff
from acclimate.errors import cause
from acclimate.runtime.extras import needs_extra

# A file, its bytes, its pixels, or a function that fetches one of those.
Source = Path | bytes | Image.Image | np.ndarray | Callable[[], Any]


@dataclass(frozen=True, eq=False)
class Ruled:
    """A picture that is read by its domain's rule."""

    source: Source
    rule: PixelRule


ImageItem = Source | Ruled

EIGHT_BIT_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".avif", ".heic", ".heif", ".hif"}
)
IMAGE_SUFFIXES = EIGHT_BIT_SUFFIXES | {
    ".png",
    ".tif",
    ".tiff",
    ".jp2",
    ".ppm",
    ".pgm",
    ".pbm",
    ".pnm",
    ".dcm",
    ".dicom",
}
# Pillow knows more, but some of those start other programs. The first few are unmistakable under any name; camera
# raw files pass for TIFF, and text may pass for PPM.
_UNMISTAKABLE = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")
_FORMATS = (*_UNMISTAKABLE, "TIFF", "JPEG2000", "PPM")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEIF_STARTS = (b"ftyphe", b"ftypmif1", b"ftypmsf1")  # from the fifth byte on
_LARGE, _HUGE = 4_000_000, 60_000_000  # pixels
_PIXEL_LIMIT_LOCK = threading.RLock()
_START = 132  # bytes that tell a format
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class _NeedsHeif(UnreadableImage):
    pass


def holds_image(path: Path) -> bool:
    """For a file whose name does not say."""
    try:
        with _file_of(path) as file:
            start = _start_of(file)
            if _is_dicom(start) or (start.startswith(_TIFF_STARTS) and not path.suffix):
                return path.name.upper() != "DICOMDIR"
            with _opened(file, _UNMISTAKABLE if path.suffix else _FORMATS):
                return True
    except Exception as error:
        return isinstance(error, _NeedsHeif)


def content_digest(item: ImageItem) -> bytes:
    """A hash that changes exactly when the picture may have."""
    if isinstance(item, Ruled):
        return hashlib.sha256(source_digest(item) + repr(replace(item.rule, grey_stack=False)).encode()).digest()
    return source_digest(item)


def source_digest(item: ImageItem) -> bytes:
    """A hash of the picture as it is stored, whatever rule it is read by."""
    with _as_unreadable():
        source = _fetched(item)
        if isinstance(source, Path | bytes):
            with _file_of(source) as file:
                return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]
        picture = _read(source)
        pixels = picture.values if isinstance(picture, Raster) else np.asarray(picture)
        opacity = picture.opacity.tobytes() if isinstance(picture, Raster) and picture.opacity is not None else b""
        return hashlib.sha256(f"{pixels.shape} {pixels.dtype}".encode() + pixels.tobytes() + opacity).digest()


def decode(item: ImageItem, at_least: int | None = None) -> Image.Image:
    """A large picture may come back smaller, but with `at_least` pixels on both sides."""
    rule = item.rule if isinstance(item, Ruled) else PixelRule()
    with _as_unreadable():
        source = _fetched(item)
        picture = _read(source, at_least)
        if rule.bands and isinstance(picture, Image.Image):
            picture = Raster(np.asarray(picture))
        if isinstance(picture, Raster):
            picture = _upright(picture.as_image(rule), picture.orientation)
        return _reduced(picture, at_least) if isinstance(source, Path | bytes) else picture


def read_raster(item: ImageItem) -> Raster | None:
    """Its samples before any rule; None if it is unreadable, or its header shows an ordinary 8-bit picture."""
    with suppress(UnreadableImage), _as_unreadable():
        source = _fetched(item)
        if isinstance(source, Path | bytes):
            with _file_of(source) as file:
                start = _start_of(file)
            if start.startswith(b"\xff\xd8") or (start.startswith(b"\x89PNG") and not _is_deep_png(start)):
                return None
        return picture if isinstance(picture := _read(source), Raster) else None
    return None


def place_of(item: ImageItem) -> str:
    """For a message."""
    return str(path_of(item) or "a picture")


def path_of(item: ImageItem) -> Path | None:
    source = item.source if isinstance(item, Ruled) else item
    return source if isinstance(source, Path) else None


def _fetched(item: ImageItem) -> Any:
    source = item.source if isinstance(item, Ruled) else item
    return source() if callable(source) else source


def _read(source: Any, at_least: int | None = None) -> Image.Image | Raster:
    """An upright RGB image, unless the samples need a rule."""
    if isinstance(source, np.ndarray):
        return as_raster(source)
    if isinstance(source, Image.Image):
        picture = _from_pillow(source)
        return source.copy() if picture is source else picture
    with _file_of(source) as file:
        try:
            return _from_file(file, at_least)
        except (OSError, SyntaxError, ValueError) as error:
            file.seek(0)
            if content := repaired(file.read()):
                with suppress(OSError, SyntaxError, ValueError):
                    return _from_file(io.BytesIO(content), at_least)
            if isinstance(error, Image.UnidentifiedImageError):
                raise UnreadableImage("not an image in a known format") from None
            raise


def _from_file(file: BinaryIO, at_least: int | None) -> Image.Image | Raster:
    start = _start_of(file)
    if _is_dicom(start):
        return read_dicom(file)
    if start.startswith(_TIFF_STARTS) and (raster := read_tiff(file)):
        return raster
    with _opened(file, _FORMATS) as image:
        check_pixels(*image.size)
        if image.mode in ("RGB", "RGBA", "LA") and (image.format == "JPEG2000" or _is_deep_png(start)):
            file.seek(0)
            return read_deep_colour(file.read(), str(image.format), has_alpha=image.mode != "RGB")
        if at_least:
            image.draft(None, (at_least, at_least))
        # Huge pictures take turns, which bounds the memory that they need.
        with _our_pixel_limit() if math.prod(image.size) > _HUGE else nullcontext():
            return _from_pillow(image)


def _from_pillow(image: Image.Image) -> Image.Image | Raster:
    image.load()
    orientation = 1
    with suppress(Exception):  # Odd metadata is no reason to lose the pixels.
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):
        return replace(as_raster(np.asarray(image)), orientation=orientation)
    if image.has_transparency_data:
        layer, image = image.convert("RGBA"), Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return _upright(image if image.mode == "RGB" else image.convert("RGB"), orientation)


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _start_of(file: BinaryIO) -> bytes:
    file.seek(0)
    start = file.read(_START)
    file.seek(0)
    return start


def _is_dicom(start: bytes) -> bool:
    return start[128:] == b"DICM"


def _is_deep_png(start: bytes) -> bool:
    return start.startswith(b"\x89PNG") and start[24:25] == b"\x10"


def _file_of(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not source.is_file():  # Reading a pipe would wait for ever.
        raise UnreadableImage("not a file" if source.exists() else "no such file")
    return source.open("rb")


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


def _opened(file: BinaryIO, formats: tuple[str, ...]) -> Image.Image:
    heif = _start_of(file)[4:].startswith(_HEIF_STARTS)
    try:
        with _our_pixel_limit():
            return Image.open(file, formats=(*formats, "HEIF") if heif and _reads_heif() else formats)
    except Image.UnidentifiedImageError:
        if heif and not _reads_heif():
            raise _NeedsHeif(needs_extra("heif", "a HEIC file").removesuffix(".")) from None
        raise


@cache
def _reads_heif() -> bool:
    try:
        import pillow_heif
    except ImportError:
        return False
    pillow_heif.register_heif_opener()
    return True


def _reduced(image: Image.Image, at_least: int | None) -> Image.Image:
    """Averaging squares first is many times quicker than resampling alone, and looks the same from three times up."""
    if not at_least or math.prod(image.size) <= _LARGE:
        return image
    return image.reduce(max(1, min(image.size) // (3 * at_least)))
