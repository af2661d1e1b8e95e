"""The engine beside OpenVINO and Optimum's stock int8, on one core and one image at a time.

python benchmarks/engine_peers.py FOLDER BACKBONE ...

Optimum needs an older transformers than acclimate does, so give it an environment of its own:
pip install torch pillow openvino nncf "optimum-onnx[onnxruntime]" threadpoolctl platformdirs && pip install --no-deps .
"""

import os

os.environ |= {"CI": "true", "ORT_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}  # The first two stop usage reports.

import statistics
import sys
import time
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import nncf
import numpy as np
import onnxruntime
import openvino
import torch
from measuring import heading, show
from optimum.onnxruntime import AutoQuantizationConfig, ORTQuantizer
from transformers import AutoModel

from acclimate.features.table import BACKBONES, make_backbone
from acclimate.numerics.rows import unit_rows

N_TIMED, N_CALIBRATING = 24, 64


class Pooled(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = getattr(model, "vision_model", model)

    def forward(self, pixels):
        return self.model(pixels).pooler_output


def in_openvino(network, calibration):
    """Its default, which is bfloat16 where the processor has that; and its two ways to int8."""
    example = torch.from_numpy(calibration[0])
    model = openvino.convert_model(network, example_input=example, input=list(example.shape))
    static = {"model_type": nncf.ModelType.TRANSFORMER, "subset_size": len(calibration)}
    forms = {
        "OpenVINO, default": lambda: model,
        "OpenVINO, int8 weights": lambda: nncf.compress_weights(model.clone()),
        "OpenVINO, static int8": lambda: nncf.quantize(model.clone(), nncf.Dataset(calibration), **static),
    }
    for name, form in forms.items():
        compiled = openvino.compile_model(form(), "CPU", {"INFERENCE_NUM_THREADS": 1})
        yield name, lambda _, pixels, compiled=compiled: compiled(pixels)[0]


def in_optimum(network, example):
    with TemporaryDirectory() as folder:
        torch.onnx.export(network, torch.from_numpy(example), f"{folder}/model.onnx", input_names=["x"], dynamo=False)
        network.model.config.save_pretrained(folder)
        settings = AutoQuantizationConfig.avx512_vnni(is_static=False, operators_to_quantize=["MatMul"])
        ORTQuantizer.from_pretrained(folder).quantize(settings, folder)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(f"{folder}/model_quantized.onnx", options)
    yield "Optimum, dynamic int8", lambda _, pixels: session.run(None, {"x": pixels})[0]


def in_the_engine(name):
    for label, precision in (("acclimate, float32", "float32"), ("acclimate, int8", "auto")):
        with make_backbone(name, precision).encoder("cpu", 1) as encoder:
            yield label, lambda image, _, encoder=encoder: encoder.encode([image])


@torch.no_grad()
def compare(name, paths):
    entry, images = BACKBONES[name], list(map(make_backbone(name).read, paths))
    arrays = [((np.asarray(image) / 255 - entry.mean) / entry.std).transpose(2, 0, 1)[None] for image in images]
    arrays = [np.ascontiguousarray(array, np.float32) for array in arrays]
    network = Pooled(AutoModel.from_pretrained(entry.location, revision=entry.revision)).eval()
    plain = [("transformers, float32", lambda _, pixels: network(torch.from_numpy(pixels)).numpy())]
    exact = None
    for label, run in chain(
        plain, in_the_engine(name), in_openvino(network, arrays[N_TIMED:]), in_optimum(network, arrays[0])
    ):
        vectors, times = [], []
        for image, pixels in zip(images[:N_TIMED], arrays, strict=False):
            started = time.process_time()
            vectors.append(np.array(run(image, pixels)).ravel())
            times.append(time.process_time() - started)
        exact = vectors if exact is None else exact
        cosines = np.vecdot(unit_rows(np.array(vectors)), unit_rows(np.array(exact)))
        show(f"`{name}`", label, 1000 * statistics.median(times), f"{cosines.mean():.4f}", f"{cosines.min():.4f}")


found = sorted(Path(sys.argv[1]).rglob("*.jpg"))
chosen = [found[place] for place in np.random.default_rng(0).permutation(len(found))[: N_TIMED + N_CALIBRATING]]
heading("Backbone", "Runtime", "ms an image", "Mean cosine", "Least cosine")
for backbone in sys.argv[2:]:
    compare(backbone, chosen)
