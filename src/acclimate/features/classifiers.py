"""An image classifier of transformers: its classes, its last layer, and the backbone that feeds that layer."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from acclimate.errors import InputError, cause, check_choice
from acclimate.features import pretrained
from acclimate.features.hub import hub_file
from acclimate.features.pretrained import Pretrained
from acclimate.features.table import PRECISIONS
from acclimate.model.heads import LinearHead

_CONFIG = "config.json"
_ARCHITECTURE = "ForImageClassification"


@dataclass(frozen=True)
class ImageClassifier:
    labels: list[str]  # of the head's columns
    head: LinearHead
    backbone: Pretrained


def names_a_classifier(source: str) -> bool:
    """A folder that transformers saved, or owner/name where no folder `owner` suggests a mistyped path."""
    path = Path(source)
    if path.is_dir():
        return (path / _CONFIG).is_file() and bool(pretrained.weight_files(path))
    is_id = re.fullmatch(r"\w[\w-]*/\w[\w.-]*", source, re.ASCII) and not path.parent.exists()
    return bool(is_id) and not re.search(r"\.[a-zA-Z][a-zA-Z0-9]*$", source)


def load_classifier(location: str, precision: str) -> ImageClassifier:
    check_choice("precision", precision, PRECISIONS)
    if Path(location).is_dir():
        backbone, config = pretrained.from_folder(Path(location), precision), Path(location, _CONFIG)
    else:
        try:
            backbone = pretrained.from_hub(location, precision)
        except InputError as error:
            raise InputError(f"There is no file or folder {location}, so it was taken for a hub id. {error}") from error
        config = hub_file(location, _CONFIG, backbone.recipe.revision)
    _check_is_classifier(location, config)
    backbone.recipe = replace(backbone.recipe, classifier=True)
    tower = backbone.trainable()
    head, names = tower.head(), tower.model.config.id2label
    return ImageClassifier([str(names[column]) for column in range(len(head.bias))], head, backbone)


def _check_is_classifier(location: str, config: Path) -> None:
    """Before any weights are downloaded."""
    try:
        architectures = " ".join(json.loads(config.read_bytes()).get("architectures") or [_ARCHITECTURE])
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(f"Cannot use {config}: {cause(error)}. Save the classifier again.") from error
    if _ARCHITECTURE not in architectures:
        raise InputError(
            f"{location} is a {architectures}, which has no classes. "
            "Give an image classifier, or give this as --backbone with a source or --classes."
        )
