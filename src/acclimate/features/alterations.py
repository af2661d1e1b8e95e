"""Alter a few pictures in ways that should not change their class, and embed them again."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from acclimate.data.images import ImageItem, content_digest
from acclimate.features.base import Backbone
from acclimate.features.embedding import embed_images
from acclimate.runtime.settings import Runtime

_MOST_ROUNDS = 4  # In a round, each alteration is applied to one picture of each domain.
_BICUBIC = Image.Resampling.BICUBIC


@dataclass(frozen=True)
class _Draw:
    """A picture, the source of its alteration's random choices, and a picture of the other domain."""

    rng: np.random.Generator
    other: Image.Image

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def one_of(self, *choices: float) -> float:
        return choices[self.rng.integers(len(choices))]


def _from_levels(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def _scaled(image: Image.Image, factor: float) -> Image.Image:
    return image.resize((max(1, round(factor * image.width)), max(1, round(factor * image.height))), _BICUBIC)


def _plain(image: Image.Image, level: float) -> Image.Image:
    return Image.new("RGB", image.size, (int(level),) * 3)


def _centred_on(ground: Image.Image, small: Image.Image) -> Image.Image:
    ground.paste(small, ((ground.width - small.width) // 2, (ground.height - small.height) // 2))
    return ground


def _crop(image: Image.Image, draw: _Draw) -> Image.Image:
    side = draw.between(0.5, 0.7)
    corner = (1 - side) * draw.rng.uniform(0.25, 0.75, 2)
    left, top, right, bottom = np.append(corner, corner + side) * np.tile(image.size, 2)
    return image.resize(image.size, _BICUBIC, (left, top, right, bottom))


def _border(image: Image.Image, draw: _Draw) -> Image.Image:
    small = _scaled(image, draw.between(0.45, 0.7))
    return _centred_on(_plain(image, draw.one_of(0, 128, 255)), small)


def _on_other_ground(image: Image.Image, draw: _Draw) -> Image.Image:
    ground = draw.other.resize(image.size).filter(ImageFilter.GaussianBlur(image.width / 50))
    return _centred_on(ground, _scaled(image, draw.between(0.6, 0.8)))


def _stretch(image: Image.Image, draw: _Draw) -> Image.Image:
    margins = (1 - draw.between(0.55, 0.75)) / 2 * draw.rng.permutation([0, 1]) * image.size
    left, top, right, bottom = np.append(margins, image.size - margins)
    return image.resize(image.size, _BICUBIC, (left, top, right, bottom))


def _nudge(image: Image.Image, draw: _Draw) -> Image.Image:
    across, down = draw.rng.uniform(-0.18, 0.18, 2) * image.size
    return image.rotate(draw.between(-8, 8), _BICUBIC, translate=(across, down))


def _quarter_turn(image: Image.Image, draw: _Draw) -> Image.Image:
    return image.rotate(draw.one_of(90, 270))


def _mirror_and_tilt(image: Image.Image, draw: _Draw) -> Image.Image:
    return ImageOps.mirror(image).rotate(draw.between(-25, 25), _BICUBIC)


def _cut_out(image: Image.Image, draw: _Draw) -> Image.Image:
    mask, margins = Image.new("L", image.size), draw.rng.uniform(0.02, 0.18, 2) * image.size
    ImageDraw.Draw(mask).ellipse([*margins, *(image.size - margins)], 255)
    return Image.composite(image, _plain(image, draw.one_of(0, 255)), mask)


def _tone(image: Image.Image, draw: _Draw) -> Image.Image:
    gamma = np.exp(draw.one_of(-1, 1) * draw.between(0.3, 0.8))
    table = 255 * np.linspace(0, 1, 256) ** gamma * draw.rng.uniform(0.65, 1.25, (3, 1))
    return image.point(table.clip(0, 255).astype(int).ravel().tolist())


def _grey(image: Image.Image, _: _Draw) -> Image.Image:
    return ImageOps.equalize(image.convert("L")).convert("RGB")


def _exposure(image: Image.Image, draw: _Draw) -> Image.Image:
    flat = ImageEnhance.Contrast(image).enhance(draw.between(0.4, 1))
    return ImageEnhance.Brightness(flat).enhance(draw.one_of(0.35, 1.9))


def _hue(image: Image.Image, draw: _Draw) -> Image.Image:
    (hue, *rest), turn = image.convert("HSV").split(), int(draw.between(40, 216))
    return Image.merge("HSV", [hue.point([(level + turn) % 256 for level in range(256)]), *rest]).convert("RGB")


def _negative(image: Image.Image, _: _Draw) -> Image.Image:
    return ImageOps.invert(image)


def _other_colours(image: Image.Image, draw: _Draw) -> Image.Image:
    """Each channel gets the histogram that it has in the other domain's picture."""
    own, wanted = (np.reshape(picture.histogram(), (3, 256)).cumsum(axis=1) for picture in (image, draw.other))
    table = [np.searchsorted(goal / goal[-1], seen / seen[-1]) for seen, goal in zip(own, wanted, strict=True)]
    return image.point(np.ravel(table).tolist())


def _other_texture(image: Image.Image, draw: _Draw) -> Image.Image:
    """The Fourier amplitudes move towards those of the other domain's picture, and the phases stay."""
    pair = image, draw.other.resize(image.size)
    own, other = (np.fft.rfft2(np.asarray(picture, np.float32), axes=(0, 1)) for picture in pair)
    amplitudes = np.abs(own) + draw.between(0.6, 1) * (np.abs(other) - np.abs(own))
    return _from_levels(np.fft.irfft2(amplitudes * np.exp(1j * np.angle(own)), image.size[::-1], axes=(0, 1)))


def _low_resolution(image: Image.Image, draw: _Draw) -> Image.Image:
    return _scaled(image, draw.between(0.11, 0.25)).resize(image.size, _BICUBIC)


def _noise(image: Image.Image, draw: _Draw) -> Image.Image:
    grain, file = draw.rng.normal(0, draw.between(8, 22), (image.height, image.width, 1)), io.BytesIO()
    _from_levels(np.asarray(image) + grain).save(file, "JPEG", quality=25)
    return Image.open(file).convert("RGB")


def _sharpen(image: Image.Image, _: _Draw) -> Image.Image:
    return ImageOps.autocontrast(image.filter(ImageFilter.UnsharpMask(image.width / 56, 250, 0)), 2)


def _outline(image: Image.Image, _: _Draw) -> Image.Image:
    lines = image.convert("L").filter(ImageFilter.GaussianBlur(image.width / 224)).filter(ImageFilter.CONTOUR)
    return ImageOps.autocontrast(lines, 1).convert("RGB")


def _several(image: Image.Image, draw: _Draw) -> Image.Image:
    for family in (_crop, _border, _quarter_turn), (_tone, _grey, _exposure), (_low_resolution, _noise, _sharpen):
        image = family[draw.rng.integers(len(family))](image, draw)
    return image


ALTERATIONS: list[Callable[[Image.Image, _Draw], Image.Image]] = [
    *(_crop, _border, _quarter_turn, _mirror_and_tilt, _cut_out),
    *(_tone, _grey, _exposure, _hue, _negative, _other_colours),
    *(_low_resolution, _noise, _sharpen, _outline, _several),
    *(_other_texture, _on_other_ground, _stretch, _nudge),
]
_WITH_PARTNER = _other_colours, _other_texture, _on_other_ground


def altered_rows(
    images: Sequence[ImageItem], n_source: int, backbone: Backbone, runtime: Runtime
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Which images were altered, by which alteration, and their new rows. `images` has the source's, then the target's.

    At most half as many are embedded as there are images, and never more than 160; so a small input gets None.
    """
    if not (rounds := min(_MOST_ROUNDS, len(images) // (4 * len(ALTERATIONS)))):
        return None
    # From the pictures and not from their rows, whose last digits differ between processors and precisions.
    keys = np.frombuffer(b"".join(content_digest(image)[:8] for image in images), np.uint64)
    domains = np.arange(n_source), np.arange(n_source, len(images))
    chosen, kinds, pictures = [], [], []
    for kind, alter in enumerate(ALTERATIONS):
        for own, other in domains, domains[::-1]:
            for item in _lowest(keys, own, kind + 1, rounds):
                partner = _lowest(keys, other, int(keys[item]), 1)[0] if alter in _WITH_PARTNER else item
                read = {at: backbone.read(images[at]).convert("RGB") for at in {item, partner}}
                pictures.append(alter(read[item], _Draw(np.random.default_rng([kind, int(keys[item])]), read[partner])))
                chosen.append(item)
                kinds.append(kind)
    vectors = embed_images(pictures, backbone, runtime)[0]
    made = [isinstance(vector, np.ndarray) for vector in vectors]
    rows = backbone.rows([vector for vector in vectors if isinstance(vector, np.ndarray)])
    return np.array(chosen)[made], np.array(kinds)[made], rows


def _lowest(keys: np.ndarray, among: np.ndarray, salt: int, count: int) -> np.ndarray:
    """The distinct items whose salted hashes are lowest. Their order plays no part, and nor does an item left unchosen.

    So a run on more or fewer of the same pictures finds most of its altered ones in the cache.
    """
    odd = np.random.default_rng(salt).integers(2**64, dtype=np.uint64) | np.uint64(1)
    return among[np.unique(keys[among] * odd, return_index=True)[1][:count]]
