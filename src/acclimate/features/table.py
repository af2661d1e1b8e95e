"""The table of backbones, and the way from a name or a stored recipe to a backbone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.errors import InputError, check_choice
from acclimate.features import alexnet, pretrained
from acclimate.features.base import Backbone
from acclimate.features.module import TorchBackbone
from acclimate.features.preprocessing import IMAGENET_MEAN, IMAGENET_STD
from acclimate.features.pretrained import KnownTransformer, Pretrained
from acclimate.model.recipe import Recipe

DEFAULT_BACKBONE = "siglip-base"
PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")


@dataclass(frozen=True)
class BackboneEntry:
    use: str
    width: int
    location: str  # a hub id, an address, or module:function below this package
    size: int = 224
    revision: str = ""
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    licence: str = ""
    runner: Callable[[Recipe, str, str], Backbone] = Pretrained
    reads_text: bool = False


BACKBONES = {
    "siglip-base": BackboneEntry(
        "The default: the most accurate on photos and drawings",
        768,
        "google/siglip-base-patch16-224",
        revision="7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        licence="Apache-2.0",
        runner=KnownTransformer,
        reads_text=True,
    ),
    "dinov2-small": BackboneEntry(
        "About twice as fast as the default",
        384,
        "facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        licence="Apache-2.0",
        runner=KnownTransformer,
    ),
    "dinov2-base": BackboneEntry(
        "A larger DINOv2, trained without text",
        768,
        "facebook/dinov2-base",
        revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        licence="Apache-2.0",
        runner=KnownTransformer,
    ),
    "resnet50": BackboneEntry(
        "ImageNet ResNet-50, to compare with the literature",
        2048,
        "microsoft/resnet-50",
        revision="34c2154c194f829b11125337b98c8f5f9965ff19",
        licence="Apache-2.0",
    ),
    "alexnet": BackboneEntry(
        "ImageNet AlexNet's fc7, as in two of the papers",
        4096,
        alexnet.ADDRESS,
        revision=alexnet.REVISION,
        runner=alexnet.AlexNet,
    ),
    "lenet": BackboneEntry("Small grey pictures; trained from nothing, by --finetune", 800, "tuned:UntrainedLeNet", 28),
    "pixels": BackboneEntry("Small, aligned pictures such as digits; no download", 3072, "plain:pixels", 32),
    "pixel-sketch": BackboneEntry("Distances between thumbnails, without the pictures", 384, "plain:pixel_sketch", 32),
    "surf": BackboneEntry("The papers' bag of SURF words; handcrafted extra", 800, "handcrafted:SurfWords", 300),
    "hog": BackboneEntry("Histograms of gradients; handcrafted extra", 1764, "handcrafted:hog", 128),
    "lbp": BackboneEntry("Local binary patterns; handcrafted extra", 944, "handcrafted:lbp", 128),
}


def make_backbone(backbone: Any, precision: str = "auto", *, finetune: bool = False) -> Backbone:
    """From a name in the table, a local folder, a file of AlexNet's weights, a hub id or a torch module."""
    check_choice("precision", precision, PRECISIONS)
    if isinstance(backbone, Backbone):
        return backbone
    if not isinstance(backbone, str | Path):
        # Nothing is known of how a user's module takes reduced precision, so it has to be asked for.
        return TorchBackbone(backbone, precision="float32" if precision == "auto" else precision)
    if isinstance(backbone, str) and (entry := BACKBONES.get(backbone.lower())):
        name = backbone.lower()
        if entry.revision:
            return _from_hub(Recipe("hub", name, entry.revision, entry.size, [*entry.mean], [*entry.std], precision))
        module, function = entry.location.split(":")
        made = getattr(import_module(f"acclimate.features.{module}"), function)()
        if made.from_scratch and not finetune:
            raise InputError(f"{name} has no pretrained weights. Train it with --finetune and a deep --method.")
        return made
    if Path(backbone).is_dir():
        return pretrained.from_folder(Path(backbone), precision)
    if Path(backbone).is_file() and Path(backbone).suffix.lower() in (".pth", ".pt"):
        return alexnet.from_file(Path(backbone), precision)
    if isinstance(backbone, str) and backbone.count("/") == 1 and backbone[0] not in "./":
        return pretrained.from_hub(backbone, precision)
    raise InputError(
        f"There is no backbone or folder named {str(backbone)!r}. "
        f"Use one of {', '.join(BACKBONES)}, a Hugging Face id such as owner/model, or a local folder."
    )


def restore_backbone(recipe: Recipe, codebook: np.ndarray | None, supplied: Any = None) -> Backbone:
    """The backbone that a recipe describes. `supplied` gives weights that the recipe cannot find."""
    backbone: Backbone
    if supplied is None and recipe.kind == "hub":
        return _from_hub(recipe)
    if recipe.kind in ("tuned", "model"):
        raise InputError("These features come from a model. Embed the images with that --model too.")
    if supplied is None and recipe.kind == "module":
        raise InputError(
            f"These features come from the torch module {recipe.name}, whose weights are not stored. "
            "Give it again: acclimate.load(path, backbone=module)."
        )
    if supplied is None and recipe.kind == "folder" and not Path(recipe.name).exists():
        raise InputError(f"The backbone folder {recipe.name} is gone. Give its new place as --backbone.")
    if recipe.kind == "module" and not isinstance(supplied, str | Path | Backbone):
        backbone = TorchBackbone(supplied, recipe.size, recipe.mean, recipe.std, recipe.precision)
    else:
        backbone = make_backbone(recipe.name if supplied is None else supplied, recipe.precision)
        if isinstance(backbone, Pretrained) and backbone is not supplied:
            # The weights are the folder's, but pictures must reach them as they did for the stored features.
            found = backbone.recipe
            backbone.recipe = replace(recipe, kind=found.kind, name=found.name, revision=found.revision)
    backbone.use_codebook(codebook)
    if not backbone.recipe.same_features(recipe):
        raise InputError(
            f"The backbone {backbone.recipe.name!r} (revision {backbone.recipe.revision[:12]}) has other "
            f"weights or preprocessing than {recipe.name!r} (revision {recipe.revision[:12]}), which made "
            "the stored features. Use that one, or run adapt again from the images."
        )
    return backbone


def _from_hub(recipe: Recipe) -> Backbone:
    if entry := BACKBONES.get(recipe.name):
        return entry.runner(recipe, entry.location, recipe.revision)
    return Pretrained(recipe, recipe.name, recipe.revision)
