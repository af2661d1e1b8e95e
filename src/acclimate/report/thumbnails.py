"""Pictures small enough to embed in the page."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from acclimate.data.images import ImageItem, UnreadableImage, decode

SMALL, LARGE = 88, 256


@dataclass(frozen=True, eq=False)
class Item:
    id: str
    image: ImageItem | None
    caption: str
    side: int

    @property
    def picture(self) -> str:
        """A data address; empty if the item is a row of features, or can no longer be read."""
        if self.image is None:
            return ""
        try:
            image = decode(self.image, self.side)
        except UnreadableImage:
            return ""
        scale = self.side / max(image.size)
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        small = image if scale >= 1 else image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
        buffer = io.BytesIO()
        small.save(buffer, "WEBP", quality=55 if max(image.size) > 32 else 95, method=1)
        return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
