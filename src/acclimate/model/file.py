"""The model file: safetensors, with a JSON description in its metadata. Opening one runs no code."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from acclimate.errors import InputError, cause, explained
from acclimate.model import collaborative, dictionary, heads, novelty, steps, widened  # noqa: F401  (importing them registers their kinds)
from acclimate.model.calibration import Beliefs, Calibration
from acclimate.model.layers import Dense, Weights
from acclimate.model.memory import Memory
from acclimate.model.parts import Part
from acclimate.model.predictor import Predictor
from acclimate.model.recipe import Recipe
from acclimate.model.shortcut import Shortcut
from acclimate.storage.files import write_files
from acclimate.storage.outputs import check_replaceable
from acclimate.version import __version__

FORMAT_VERSION = 4
_PACKED = ("predictor", "codebook", "weights", "source_weights", "calibration", "memory")
_REJECTED = "unknown"  # the class of rejected rows, in every format
_RECIPES = ("backbone", "extra_backbone")


@dataclass(frozen=True, eq=False)
class StoredModel:
    predictor: Predictor
    classes: list[Any]  # in the order of the predictor's scores
    n_features: int
    method: str
    params: dict[str, Any]
    feature_names: list[str] | None = None
    backbone: Recipe | None = None
    codebook: np.ndarray | None = None
    extra_backbone: Recipe | None = None  # its features follow the first backbone's
    weights: Weights | None = None  # of a fine-tuned backbone
    source_weights: Weights | None = None  # if the source has a fine-tuned backbone of its own
    sharpness: float = 1.0  # the factor on the logits that calibrates them for the target
    calibration: Calibration | None = None  # from format 3 on, for a model that `adapt` assessed
    pixel_rules: dict[str, dict[str, Any]] = field(default_factory=dict)  # by domain, from format 3 on
    memory: Memory | None = None  # from format 4 on, for a method that keeps one

    @property
    def class_names(self) -> np.ndarray:
        return np.array([str(label) for label in self.classes])

    @property
    def is_network(self) -> bool:
        return any(isinstance(step, Dense | Shortcut) for step in self.predictor.target_steps)

    def beliefs(self, X: np.ndarray, logits: np.ndarray) -> Beliefs:
        """What to make of the predictor's logits for the rows `X`."""
        known = self.predictor.known
        labelled = known.look_up(X) >= 0 if known else np.zeros(len(X), dtype=bool)
        rejected = self.class_names[logits.argmax(axis=1)] == _REJECTED
        return (self.calibration or Calibration()).beliefs(X, logits, self.sharpness, labelled, rejected)

    def digest(self) -> str:
        """A hash of what it computes from its backbone's features."""
        tensors: dict[str, np.ndarray] = {}
        header = json.loads(json.dumps(_pack(self.predictor, tensors, {}), default=np.generic.item))
        return _checksum(header, tensors)


def model_bytes(model: StoredModel, folder: Path) -> bytes:
    """The file's content. A local backbone is recorded relative to `folder`, where the file will lie."""
    tensors: dict[str, np.ndarray] = {}
    description = {f.name: getattr(model, f.name) for f in fields(model)}
    description |= {name: _pack(description[name], tensors, {}) for name in _PACKED}
    description |= {name: asdict(recipe.written_in(folder)) for name in _RECIPES if (recipe := description[name])}
    header = {"format_version": FORMAT_VERSION, "written_by": __version__, "model": description}
    header = json.loads(json.dumps(header, default=np.generic.item))
    header["sha256"] = _checksum(header, tensors)
    return safetensors.numpy.save(tensors, {"acclimate": json.dumps(header)})


def write_model(model: StoredModel, path: Path) -> None:
    check_replaceable(path, "model")
    write_files({path: model_bytes(model, path.parent)})


def read_model(path: Path) -> StoredModel:
    with explained(f"read {path}"):
        if not path.is_file():
            raise InputError(f"There is no model file {path}. Give the model.acclimate that adapt wrote.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})["acclimate"])
            if header["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {header['format_version']}, and this acclimate reads up to "
                    f"version {FORMAT_VERSION}. Upgrade acclimate."
                )
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("sha256") != _checksum(header, tensors):
            raise ValueError("its checksum does not match")
        description = header["model"]
        description |= {name: _unpack(description.get(name), tensors, path) for name in _PACKED}
        description |= {n: Recipe(**facts).read_from(path.parent) for n in _RECIPES if (facts := description[n])}
        return StoredModel(**description)
    except InputError:
        raise
    except Exception as error:  # The description may be any JSON at all.
        reason = f"it lacks {error}" if isinstance(error, KeyError) else cause(error)
        raise InputError(
            f"{path} is damaged or is not an acclimate model ({reason}). Copy it again, or run adapt again."
        ) from error


def _pack(value: Any, tensors: dict[str, np.ndarray], seen: dict[int, str]) -> Any:
    if isinstance(value, np.ndarray):
        if id(value) not in seen:  # The two domains' steps often share an array.
            seen[id(value)] = str(len(tensors))
            tensors[seen[id(value)]] = np.asarray(value, order="C")
        return {"tensor": seen[id(value)]}
    if isinstance(value, list):
        return [_pack(item, tensors, seen) for item in value]
    if isinstance(value, Part):
        if value.kind is None:
            raise InputError(
                "A model file holds no code, so it cannot store your own classifier object. Name a built-in "
                "classifier, or keep this estimator with joblib."
            )
        return {"kind": value.kind} | {f.name: _pack(getattr(value, f.name), tensors, seen) for f in fields(value)}
    return value


def _unpack(value: Any, tensors: dict[str, np.ndarray], path: Path) -> Any:
    if isinstance(value, list):
        return [_unpack(item, tensors, path) for item in value]
    if not isinstance(value, dict):
        return value
    if "tensor" in value:
        return tensors[value["tensor"]]
    kind = value.pop("kind")
    if kind not in Part.kinds:
        raise InputError(f"{path} holds a {kind!r} part, which a newer acclimate wrote. Upgrade acclimate.")
    return Part.kinds[kind](**{name: _unpack(item, tensors, path) for name, item in value.items()})


def _checksum(header: dict[str, Any], tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        digest.update(tensor.data)
    return digest.hexdigest()
