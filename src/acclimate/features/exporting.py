"""A backbone inside an ONNX graph: from a picture of any size to its one row of features."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from acclimate.errors import InputError, cause
from acclimate.features.base import Backbone, Network
from acclimate.features.engine.graph import Graph
from acclimate.features.engine.networks import image_vector
from acclimate.features.engine.resizing import resized
from acclimate.features.pretrained import KnownTransformer
from acclimate.features.table import BACKBONES
from acclimate.runtime.extras import require

_GREY, _GREY_ONE = np.array([[19595], [38470], [7471]], np.float32), np.float32(2**16)  # as Pillow converts


def runs_in_int8(backbone: Backbone) -> bool:
    return isinstance(backbone, KnownTransformer) and backbone.recipe.precision in ("auto", "int8")


def features_of(graph: Graph, image: str, backbone: Backbone) -> str:
    """`image` has height x width x 3 bytes. What follows mirrors `Backbone.read`, and then the backbone's encoder."""
    recipe = backbone.recipe
    if not isinstance(backbone, Network) and recipe.name != "pixels":
        raise InputError(
            f"The backbone {recipe.name} cannot be written as ONNX. Use a network or pixels; or fit the model on "
            "a table of its features, and the ONNX file will take those rows."
        )
    if isinstance(backbone, Network) and backbone.architecture == "lenet":
        pixels = graph.op("Tile", resized(graph, _grey(graph, image), recipe.size, 1), np.array([1, 1, 3]))
    else:
        pixels = resized(graph, image, recipe.size, 3)
    if recipe.bgr:
        pixels = graph.op("Gather", pixels, np.array([2, 1, 0]), axis=2)
    if isinstance(backbone, KnownTransformer):
        return image_vector(graph, pixels, BACKBONES[recipe.name].location, recipe, int8=runs_in_int8(backbone))
    if isinstance(backbone, Network):
        return graph.include(_from_torch(backbone, graph.opset), graph.reshape(pixels, 1, recipe.size, recipe.size, 3))
    return graph.reshape(graph.op("Div", graph.cast(pixels, np.float32), np.float32(255)), 1, -1)


def _grey(graph: Graph, image: str) -> str:
    sums = graph.op("Add", graph.op("MatMul", graph.cast(image, np.float32), _GREY), _GREY_ONE / 2)
    return graph.cast(graph.op("Floor", graph.op("Div", sums, _GREY_ONE)), np.uint8)


def _from_torch(backbone: Network, opset: int) -> Any:
    """An ONNX model from 1 x size x size x 3 bytes to a row of features, in float32."""
    recipe, subject = backbone.recipe, f"Exporting the backbone {backbone.recipe.short_name}"
    torch = require("torch", subject)
    require("onnxscript", subject)
    from acclimate.numerics.tensors import normalised, pooled

    class FromBytes(torch.nn.Module):  # type: ignore[name-defined]
        def __init__(self, module: Any) -> None:
            super().__init__()
            self.module = module

        def forward(self, pixels: Any) -> Any:
            return pooled(self.module(normalised(pixels, recipe.mean, recipe.std))).float()

    module = FromBytes(backbone.trainable().float()).eval()
    pixels = torch.zeros(1, recipe.size, recipe.size, 3, dtype=torch.uint8)
    try:
        with _quiet():
            return torch.onnx.export(module, (pixels,), opset_version=opset, dynamo=True, verbose=False).model_proto
    except torch.onnx.OnnxExporterError as error:
        raise InputError(
            f"PyTorch cannot write the backbone {recipe.short_name} as ONNX: {cause(error.__cause__ or error)}. "
            "Use another backbone, or serve the model from Python."
        ) from error


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on its own insides, and on libraries that it does not need here."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
