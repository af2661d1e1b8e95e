"""Two folders of digits made from data that the dependencies ship: printed, and handwritten."""

from collections.abc import Iterator
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sklearn.datasets import load_digits

from acclimate.errors import InputError

_FONTS = [
    *("DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono", "DejaVuSansMono-Bold"),
    *("DejaVuSerif", "DejaVuSerif-Bold", "STIXGeneral", "STIXGeneralBol", "cmr10", "cmss10", "cmtt10"),
]
_TILTS = (-8, 0, 8)


def write_demo_folders(folder: Path) -> tuple[Path, Path]:
    """Returns the source and the target. Files that are already there are left alone."""
    source, target = folder / "printed", folder / "handwritten"
    try:
        for root, digits in ((source, _printed()), (target, _handwritten())):
            for digit, name, image in digits:
                path = root / str(digit) / f"{name}.png"
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    image.save(path)
    except OSError as error:
        raise InputError(f"Cannot write the demo's images to {folder}: {error.strerror}. Change --out.") from error
    return source, target


def _printed() -> Iterator[tuple[int, str, Image.Image]]:
    """Framed like the handwritten digits: full height, centred, and 8 pixels a side."""
    for name in _FONTS:
        font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), 64)
        for digit in range(10):
            page = Image.new("L", (128, 128))
            ImageDraw.Draw(page).text((64, 64), str(digit), fill=255, font=font, anchor="mm", stroke_width=1)
            for tilt in _TILTS:
                glyph = page.rotate(tilt, Image.Resampling.BILINEAR)
                glyph = glyph.crop(glyph.getbbox())
                square = Image.new("L", (max(glyph.size),) * 2)
                square.paste(glyph, ((square.width - glyph.width) // 2, 0))
                yield digit, f"{name}{tilt:+d}", square.resize((8, 8), Image.Resampling.BOX)


def _handwritten() -> Iterator[tuple[int, str, Image.Image]]:
    """The optical digits of Alpaydin and Kaynak, as scikit-learn ships them."""
    digits = load_digits()
    for row, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        yield digit, f"{row:04d}", Image.fromarray(np.rint(pixels * 255 / 16).astype(np.uint8))
