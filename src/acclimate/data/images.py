"""One image, from a file or from memory, as upright 8-bit RGB."""

import hashlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from acclimate.errors import cause

ImageItem = Path | Image.Image | np.ndarray

# HEIC is listed although Pillow needs a plugin for it, so that such files are reported, not passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"}
)


class UnreadableImage(Exception):
    """The message is the reason, without the file's path."""


def content_digest(item: ImageItem) -> bytes:
    """A hash that changes exactly when the picture may have."""
    try:
        if isinstance(item, Path):
            with item.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
    except OSError as error:
        raise UnreadableImage(error.strerror) from error
    image = decode(item)
    return hashlib.sha256(repr(image.size).encode() + image.tobytes()).digest()


def decode(item: ImageItem, at_least: int | None = None) -> Image.Image:
    """A JPEG is decoded at 1/2, 1/4 or 1/8 scale if both sides keep `at_least` pixels."""
    try:
        if isinstance(item, np.ndarray):
            return _as_rgb(Image.fromarray(eight_bit(channels_last(item) if item.ndim == 3 else item)))
        if isinstance(item, Image.Image):
            return _as_rgb(item)
        with Image.open(item) as image:
            if at_least:
                image.draft(None, (at_least, at_least))
            return _as_rgb(image)
    except Image.UnidentifiedImageError as error:
        raise UnreadableImage("not an image in a format that Pillow reads") from error
    except (OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError) as error:
        raise UnreadableImage(getattr(error, "strerror", None) or cause(error)) from error


def channels_last(pixels: np.ndarray) -> np.ndarray:
    """Accept torch's channels-first layout too, and drop a single channel."""
    if pixels.shape[-1] not in (1, 3, 4) and pixels.shape[-3] in (1, 3, 4):
        pixels = np.moveaxis(pixels, -3, -1)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def eight_bit(pixels: np.ndarray) -> np.ndarray:
    """Scale, never clip: 0..1, 0..255 and 0..65535 keep their meaning, and other ranges are stretched."""
    if pixels.dtype == np.uint8:
        return pixels
    low, high = float(pixels.min()), float(pixels.max())
    if not np.isfinite(high - low):
        raise ValueError("it has NaN or infinite pixels")
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        low, high = 0.0, 65535.0
    elif low >= 0 and high <= 65535:
        low, high = 0.0, next(white for white in (1.0, 255.0, 65535.0) if high <= white)
    scaled = (pixels.astype(np.float32) - low) * (255 / ((high - low) or 1))
    return np.rint(scaled).astype(np.uint8)


def _as_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(eight_bit(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
