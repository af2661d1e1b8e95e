"""Files whose pixels are whole, but whose wrapping a strict decoder refuses."""

import io
import struct

from PIL import Image

_PNG_START, _JPEG_START, _JPEG_END = b"\x89PNG\r\n\x1a\n", b"\xff\xd8", b"\xff\xd9"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")


def repaired(content: bytes) -> bytes | None:
    """None if the fault is of another kind, or some pixels are lost."""
    if content.startswith(_PNG_START):
        return _without_metadata(content)
    if content.startswith(_JPEG_START) and not content.endswith(_JPEG_END):
        # The decoder makes up what a cut file lacks. Only a whole one looks the same whatever follows it.
        plain, padded = (_pixels(content + filler + _JPEG_END) for filler in (b"", b"\x55" * 4096))
        return content + _JPEG_END if plain == padded else None
    return None


def _without_metadata(png: bytes) -> bytes:
    kept, at = [_PNG_START], len(_PNG_START)
    while at + 8 <= len(png):
        size, kind = struct.unpack_from(">I4s", png, at)
        if kind in _PNG_PIXEL_CHUNKS:
            kept.append(png[at : at + size + 12])
        at += size + 12
    return b"".join(kept)


def _pixels(jpeg: bytes) -> bytes:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return image.tobytes()
