"""A model as one ONNX file."""

import json
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.api.export_check import FEATURES, check_export
from acclimate.api.model import Model, as_model
from acclimate.data.domain import UNKNOWN
from acclimate.errors import InputError
from acclimate.features.engine.graph import Graph, Shape
from acclimate.features.exporting import features_of, runs_in_int8
from acclimate.model.arrays import take
from acclimate.model.calibration import Calibration
from acclimate.model.file import StoredModel
from acclimate.model.tracing import Symbol
from acclimate.storage.files import put_in_place, staged
from acclimate.storage.outputs import check_output
from acclimate.version import __version__

_MOST_BYTES = 2**31 - 2**24  # Protocol buffers hold under 2 GiB, and the graph itself takes a little.


def export(
    model: Model | str | os.PathLike[str], out: str | os.PathLike[str], *, portable: bool = False, backbone: Any = None
) -> Path:
    """Write one ONNX file that does all that `predict` does, from resizing a picture to marking it for review.

    Its input is `image`, of height x width x 3 bytes; or `rows`, in float32, for a model of ready-made features. Its
    outputs are `label`, `probabilities`, `confidence` and `review`. `label` is an index into the JSON list `classes` in
    its metadata. The file is run and compared with the model before it is put in place. Returns its path.

    Parameters
    ----------
    model
        A model or its file.
    out
        A name that ends in .onnx. Only an earlier export is replaced.
    portable
        Whether to keep to standard operators and float32, for runtimes other than ONNX Runtime.
    backbone
        As for `load`: the torch module that the model was fitted with, or its local folder if that has moved.

    Examples
    --------
    >>> import onnxruntime
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> path = acclimate.export(acclimate.adapt((Xs, ys), Xt).model, "blobs.onnx")
    >>> onnxruntime.InferenceSession(path).run(["label"], {"rows": Xt[::20].astype("float32")})[0].tolist()
    [0, 1, 2]
    """
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise InputError(f"{out} does not end in .onnx. Give --out a name that does.")
    check_output(out, "onnx", *[] if isinstance(model, Model) else [Path(model)])
    loaded = as_model(model, backbone=backbone)
    _check_traceable(loaded.stored)
    int8 = not portable and loaded.stored.backbone is not None and runs_in_int8(loaded.backbone())
    loaded = loaded.on_the_cpu("int8" if int8 else "float32")
    with staged({out: _with_metadata(_whole(loaded, portable), loaded).SerializeToString()}) as parts:
        check_export(parts[out], loaded, _of_rows(loaded.stored, portable))
        put_in_place(parts)
    for note in _notes(loaded):
        warnings.warn(note, stacklevel=2)
    return out


def _check_traceable(stored: StoredModel) -> None:
    for part in (part for whole in [*stored.predictor.target_steps, stored.predictor.head] for part in whole.parts()):
        if not part.traceable:
            name = f"{part.kind!r} part" if part.kind else "own classifier object"
            raise InputError(
                f"This model of {stored.method} cannot be exported: its {name} has no ONNX form. "
                "Serve it from Python with acclimate.load, or run adapt with another method, such as auto."
            )


def _whole(model: Model, portable: bool) -> Any:
    stored = model.stored
    if stored.backbone is None:
        return _of_rows(stored, portable)
    graph = Graph(np.uint8, ("height", "width", 3), "image", portable=portable)
    features = graph.rename(
        features_of(graph, _shown(graph, "image", model.pixel_rule().bands), model.backbone()), FEATURES
    )
    return _with_answers(graph, features, stored, batch=())


def _of_rows(stored: StoredModel, portable: bool) -> Any:
    graph = Graph(np.float32, ("n_rows", stored.n_features), "rows", portable=portable)
    return _with_answers(graph, "rows", stored, batch=("n_rows",))


def _with_answers(graph: Graph, rows: str, stored: StoredModel, batch: Shape) -> Any:
    """With no `batch` axis there is one row, and the outputs are its own."""
    X: Any = Symbol(graph, rows, np.ones((1, stored.n_features), np.float32))
    logits = replace(stored.predictor, known=None).logits(X)
    best, calibration = logits.argmax(axis=1), stored.calibration or Calibration()
    rejected = take(stored.class_names == UNKNOWN, best)
    beliefs = calibration.beliefs(X, logits, stored.sharpness, np.zeros(1, bool), rejected)
    answers: dict[str, tuple[Any, type, Shape]] = {
        "label": (best, np.int64, batch),
        "probabilities": (beliefs.probabilities, np.float32, (*batch, len(stored.classes))),
        "confidence": (beliefs.confidences.max(axis=1), np.float32, batch),
        "review": (beliefs.review, np.bool_, batch),
    }
    for name, (answer, dtype, _) in answers.items():
        value = answer.astype(dtype).name
        graph.rename(value if batch else graph.op("Squeeze", value, np.array([0])), name)
    if graph.n_bytes > _MOST_BYTES:
        raise InputError(
            f"The model takes {graph.n_bytes / 1e9:.1f} GB, and one ONNX file holds 2.1. Use a smaller one."
        )
    return graph.whole({name: (dtype, shape) for name, (_, dtype, shape) in answers.items()})


def _shown(graph: Graph, image: str, bands: list[int]) -> str:
    """The model's bands of an RGB picture, as `Raster.as_image` shows them. Higher bands are the caller's to choose."""
    if not bands or max(bands) > 3:
        return image
    chosen = graph.op("Gather", image, np.array(bands * 3 if len(bands) == 1 else bands) - 1, axis=2)
    return graph.op("Pad", chosen, np.array([0, 0, 0, 0, 0, 1])) if len(bands) == 2 else chosen


def _with_metadata(whole: Any, model: Model) -> Any:
    stored = model.stored
    whole.producer_name, whole.producer_version = "acclimate", __version__
    facts: dict[str, Any] = {"classes": stored.classes}
    facts |= {"feature_names": stored.feature_names} if stored.feature_names and not stored.backbone else {}
    facts |= {"pixel_windows": windows} if (windows := model.pixel_rule().windows) else {}
    for key, value in facts.items():
        whole.metadata_props.add(key=key, value=json.dumps(value, default=np.generic.item))
    return whole


def _notes(model: Model) -> list[str]:
    """What `predict` does that the file cannot."""
    rule, known = model.pixel_rule(), model.stored.predictor.known
    notes = [
        f"The file takes bytes. Scale {kind} pixels so that {black:.6g} becomes 0 and {white:.6g} becomes 255."
        for kind, (black, white) in rule.windows.items()
    ]
    if max(rule.bands, default=0) > 3:
        notes.append(f"The file takes three bands. Give it the bands {rule.bands}, counted from 1, in that order.")
    if known:
        notes.append(f"The file classifies the {len(known.keys)} items that you labelled like any others.")
    return notes
