"""Networks from the Hugging Face hub or a local folder. Describing one does not import torch."""

import hashlib
from pathlib import Path
from typing import Any

from acclimate.errors import InputError
from acclimate.features.base import Network
from acclimate.features.engine.networks import ENGINE_VERSION, image_program
from acclimate.features.engine.session import LoadedProgram
from acclimate.features.hub import first_hub_file
from acclimate.features.preprocessing import SETTINGS_FILES, read_preprocessing
from acclimate.model.layers import Weights
from acclimate.model.recipe import Recipe
from acclimate.runtime.devices import accelerator
from acclimate.runtime.extras import require


class Tower(Network):
    """The image half of a transformers model."""

    architecture = "transformers"

    def weights_of(self, module: Any) -> Weights:
        from acclimate.features.towers import pack_tower

        config, tensors = pack_tower(module)
        return Weights(self.architecture, config, list(tensors), list(tensors.values()))


class Pretrained(Tower):
    """`location` is a hub id, to be taken at `commit`, or a folder."""

    def __init__(self, recipe: Recipe, location: str, commit: str | None = None) -> None:
        super().__init__(recipe)
        self._location, self._commit = location, commit

    def trainable(self) -> Any:
        require_transformers(f"Training or running {self.recipe.short_name} in PyTorch")
        from acclimate.features.towers import load_classifier_tower, load_image_tower

        load = load_classifier_tower if self.recipe.classifier else load_image_tower
        return load(self._location, self._commit, self.recipe)


class KnownTransformer(Pretrained):
    """One that the engine runs on a CPU, in int8 unless float32 is asked for."""

    def cache_key(self) -> str:
        return hashlib.sha256(f"{super().cache_key()} {ENGINE_VERSION}".encode()).hexdigest()

    def _load(self, device: str) -> Any:
        precision = self.recipe.precision
        if precision in ("bfloat16", "float16"):
            require_transformers(f"The precision {precision}")
        elif (device, precision) == ("auto", "int8") or accelerator(device) is None:
            return LoadedProgram(image_program(self._location, self.recipe, int8=precision != "float32"))
        return super()._load(device)


def require_transformers(subject: str) -> None:
    for module in ("torch", "transformers"):
        require(module, subject)


def from_hub(repository: str, precision: str) -> Pretrained:
    """Any hub model, at the commit already on this machine, else at its newest."""
    path = first_hub_file(repository, SETTINGS_FILES)
    return Pretrained(
        _read_recipe("hub", repository, path.parent.name, [path], precision), repository, path.parent.name
    )


def from_folder(folder: Path, precision: str) -> Pretrained:
    """A folder written by `save_pretrained`. Its revision is a hash of its configuration and weights."""
    weights = weight_files(folder)
    settings = [folder / name for name in SETTINGS_FILES if (folder / name).is_file()]
    if not (weights and settings and (folder / "config.json").is_file()):
        raise InputError(
            f"The backbone folder {folder} needs config.json, {SETTINGS_FILES[0]} and a weights file. "
            "Write it with save_pretrained() of both the model and its image processor."
        )
    revision = hashlib.sha256()
    for path in [folder / "config.json", *weights]:
        with path.open("rb") as file:
            revision.update(hashlib.file_digest(file, "sha256").digest())
    location = str(folder.resolve())
    recipe = _read_recipe("folder", location, revision.hexdigest(), settings, precision)
    return Pretrained(recipe, location)


def weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin"))


def _read_recipe(kind: str, name: str, revision: str, settings: list[Path], precision: str) -> Recipe:
    return Recipe(kind, name, revision, precision=precision, mean_token=True, **read_preprocessing(settings))
