"""Networks from the Hugging Face hub or a local folder. Describing one does not import torch."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from acclimate.backbones.base import Backbone, Encoder, Recipe
from acclimate.errors import InputError, cause

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_PREPROCESSOR = "preprocessor_config.json"


class Pretrained(Backbone):
    architecture = "transformers"

    def __init__(self, recipe: Recipe, location: str, *, known_vit: bool = False) -> None:
        """A `known_vit` is one that `lean.py` runs, and that is known to keep its accuracy in int8."""
        self.recipe, self._location, self._known_vit = recipe, location, known_vit

    @contextmanager
    def encoder(self, device: str, n_images: int) -> Iterator[Encoder]:
        from acclimate.backbones import hardware, lean, network

        place, precision = hardware.choose(device, self.recipe.precision, int8_safe=self._known_vit)
        if self._known_vit:
            module = lean.load_vit(*model_files(self._location, self.recipe.revision), self.recipe.size)
            module = hardware.packed(module) if (place.type, precision) == ("cpu", "float32") else module
        else:
            module = self.trainable()
        with network.running(module, self.recipe, place, precision, n_images, thread_safe=True) as encoder:
            yield encoder

    def trainable(self) -> Any:
        from acclimate.backbones.towers import load_image_tower

        return load_image_tower(self._location, self.recipe.revision if self.recipe.kind == "hub" else None)


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """The copy already on this machine, else a download."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        known = try_to_load_from_cache(repository, name, revision=revision)
        return Path(known if isinstance(known, str) else hf_hub_download(repository, name, revision=revision))
    except Exception as error:  # The hub client raises its own, its HTTP library's and the system's errors.
        raise download_error(repository, error) from error


def model_files(repository: str, revision: str) -> tuple[Path, Path]:
    return hub_file(repository, "config.json", revision), hub_file(repository, "model.safetensors", revision)


def from_hub(repository: str, precision: str) -> Pretrained:
    """Any hub model, at the commit already on this machine, else at its newest."""
    path = hub_file(repository, _PREPROCESSOR)
    return Pretrained(_read_recipe("hub", repository, path.parent.name, path, precision), repository)


def from_folder(folder: Path, precision: str) -> Pretrained:
    """A folder written by `save_pretrained`. Its revision is a hash of its configuration and weights."""
    weights = sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))
    if not (weights and (folder / "config.json").is_file() and (folder / _PREPROCESSOR).is_file()):
        raise InputError(
            f"The backbone folder {folder} needs config.json, {_PREPROCESSOR} and a weights file. "
            "Write it with save_pretrained() of both the model and its image processor."
        )
    revision = hashlib.sha256()
    for path in [folder / "config.json", *weights]:
        with path.open("rb") as file:
            revision.update(hashlib.file_digest(file, "sha256").digest())
    location = str(folder.resolve())
    recipe = _read_recipe("folder", location, revision.hexdigest(), folder / _PREPROCESSOR, precision)
    return Pretrained(recipe, location)


def download_error(location: str, error: Exception) -> InputError:
    return InputError(
        f"Cannot load the backbone {location!r}: {cause(error)}. Check the name (see `acclimate backbones`) "
        "and the connection to huggingface.co, or pass a local folder as --backbone."
    )


def _read_recipe(kind: str, name: str, revision: str, path: Path, precision: str) -> Recipe:
    try:
        settings: dict[str, Any] = json.loads(path.read_bytes())
        cropped = settings.get("do_center_crop", True) and settings.get("crop_size")
        size = cropped or settings["size"]
        side = int(size if isinstance(size, int) else size.get("height") or size["shortest_edge"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} gives no input size. Use a backbone made for images.") from error
    mean, std = settings.get("image_mean") or IMAGENET_MEAN, settings.get("image_std") or IMAGENET_STD
    if not settings.get("do_normalize", True):
        mean, std = (0.0,) * 3, (1.0,) * 3
    return Recipe(kind, name, revision, side, list(mean), list(std), precision)
