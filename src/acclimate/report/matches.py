"""A picture of queries beside their nearest gallery images."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps, PngImagePlugin

from acclimate.data.images import ImageItem, decode
from acclimate.numerics.rows import evenly_spaced

_QUERIES, _MATCHES = 12, 5
_SIDE, _GAP, _FRAME, _HEADING = 128, 8, 4, 28
_RIGHT, _WRONG = "#0a7d4b", "#d1451f"
_SIGNATURE = "acclimate"


def draw_matches(
    queries: Sequence[ImageItem], gallery: Sequence[ImageItem], ranked: np.ndarray, correct: np.ndarray
) -> bytes:
    """Evenly spaced queries. `correct` is 1, 0 or NaN for unknown; a frame's colour and a word both show it."""
    shown = evenly_spaced(np.arange(len(queries)), _QUERIES)
    n_matches, pitch = min(_MATCHES, ranked.shape[1]), _SIDE + _GAP
    page = Image.new("RGB", ((n_matches + 1) * pitch + 3 * _GAP, _HEADING + len(shown) * pitch), "white")
    pen = ImageDraw.Draw(page)
    lefts = [_GAP, *(3 * _GAP + pitch * rank for rank in range(1, n_matches + 1))]
    for rank, left in enumerate(lefts):
        pen.text((left, 6), f"Match {rank}" if rank else "Query", fill="black", font_size=14)
    for line, query in enumerate(shown):
        top = _HEADING + line * pitch
        images = [queries[query], *(gallery[item] for item in ranked[query, :n_matches])]
        for left, image, verdict in zip(lefts, images, [np.nan, *correct[query]], strict=False):
            page.paste(ImageOps.pad(decode(image, _SIDE), (_SIDE, _SIDE), color="white"), (left, top))
            if not np.isnan(verdict):
                colour, word = (_RIGHT, "same") if verdict else (_WRONG, "other")
                pen.rectangle((left, top, left + _SIDE - 1, top + _SIDE - 1), outline=colour, width=_FRAME)
                pen.rectangle((left, top, left + 44, top + 18), fill=colour)
                pen.text((left + 5, top + 1), word, fill="white", font_size=13)
    buffer, notes = io.BytesIO(), PngImagePlugin.PngInfo()
    notes.add_text("Software", _SIGNATURE)
    page.save(buffer, "PNG", pnginfo=notes)
    return buffer.getvalue()
