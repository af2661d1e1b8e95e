"""Pictures small enough to embed in the page."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from acclimate.data.images import ImageItem, UnreadableImage, decode

_SIDE = 88


def shrunk(item: ImageItem, side: int) -> Image.Image:
    """With at most `side` pixels each way."""
    image = decode(item, side)
    scale = side / max(image.size)
    size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
    return image if scale >= 1 else image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


@dataclass(frozen=True, eq=False)
class Item:
    id: str
    image: ImageItem | None
    caption: str

    @property
    def picture(self) -> str:
        """A data address; empty if the item is a row of features, or can no longer be read."""
        if self.image is None:
            return ""
        try:
            image = shrunk(self.image, _SIDE)
        except UnreadableImage:
            return ""
        buffer = io.BytesIO()
        image.save(buffer, "WEBP", quality=55 if max(image.size) > 32 else 95, method=1)
        return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
