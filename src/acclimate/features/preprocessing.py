"""What a transformers image processor does to pixels, read from its saved settings without loading transformers."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.errors import InputError, cause

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# An image processor saved alone writes the first. One saved inside a processor is a section of the second.
SETTINGS_FILES = "preprocessor_config.json", "processor_config.json"
_SIDES = "height", "shortest_edge", "longest_edge", "max_height"


def read_preprocessing(paths: list[Path]) -> dict[str, Any]:
    """The `size`, `mean`, `std` and `bgr` of a recipe. As in transformers, a processor's section comes first."""
    try:
        files = [json.loads(path.read_bytes()) for path in paths]
        settings = next((file["image_processor"] for file in files if "image_processor" in file), files[0])
        mean, std = _normalisation(settings)
        return {"size": _side(settings), "mean": mean, "std": std, "bgr": bool(settings.get("do_flip_channel_order"))}
    except (ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise InputError(f"Cannot use {paths[0]}: {cause(error)}. Use a backbone made for images.") from error


def height_first(height: Any, width: Any, size: int) -> Any:
    """Which side is resized first. The order changes the rounding, and Pillow's own varies; this is that of 13.0."""
    return (height > size) & (height - size > 2 * (width - size))


def _side(settings: dict[str, Any]) -> int:
    size = (settings.get("do_center_crop", True) and settings.get("crop_size")) or settings.get("size")
    if isinstance(size, dict):
        size = next(filter(None, map(size.get, _SIDES)), None)
    side = size[0] if isinstance(size, list) and size else size
    if not isinstance(side, int | float) or side < 1:
        raise ValueError("it gives no input size")
    return int(side)


def _normalisation(settings: dict[str, Any]) -> tuple[list[float], list[float]]:
    """Its rescaling and normalising as one step, for pixels from 0 to 1."""

    def channels(name: str, default: tuple[float, ...]) -> np.ndarray:
        return np.broadcast_to(np.array(default if settings.get(name) is None else settings[name], float), 3)

    given_mean, given_std = channels("image_mean", IMAGENET_MEAN), channels("image_std", IMAGENET_STD)
    kind = settings.get("image_processor_type") or settings.get("feature_extractor_type") or ""
    normalises = settings.get("do_normalize", not kind.startswith("MobileViT"))  # It saves a mean that it never uses.
    mean, std = (given_mean, given_std) if normalises else (np.zeros(3), np.ones(3))
    white = 255.0
    if settings.get("do_rescale", True):
        white *= settings.get("rescale_factor") or 1 / 255
        mean = mean + bool(settings.get("rescale_offset"))
    if settings.get("include_top"):  # EfficientNet's processor divides once more.
        std = std * given_std
    if not math.isclose(white, 1):
        mean, std = mean / white, std / white
    if not (np.isfinite([mean, std]).all() and std.all()):
        raise ValueError("its image_mean and image_std must be finite, and image_std not 0")
    order = -1 if settings.get("do_flip_channel_order") else 1
    return mean[::order].tolist(), std[::order].tolist()
