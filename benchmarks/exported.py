"""Compare an exported file with `predict`, in its answers and its speed.

    python benchmarks/exported.py agreement SOURCE TARGET [SOURCE TARGET ...] --sample 60
    python benchmarks/exported.py speed SOURCE TARGET --sample 60

SOURCE and TARGET are folders of pictures. `auto` is fitted on their features, and the files are given a fixed random
sample of the target's pictures, at their own sizes, as Pillow opens them.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import heading, show
from PIL import Image

import acclimate
from acclimate.features.engine.session import onnx_runtime
from acclimate.runtime import machine
from acclimate.runtime.workers import ahead


def fitted(source, target, folder, sample):
    for name, images in (("source", source), ("target", target)):
        ids = acclimate.embed(images, out=folder / f"{name}.npz").ids
    acclimate.adapt(folder / "source.npz", folder / "target.npz", report=False).model.save(folder / "model.acclimate")
    return folder / "model.acclimate", [target / name for name in np.random.default_rng(0).permutation(ids)[:sample]]


def classifier(model, portable, threads=0):
    """With ONNX Runtime's own settings. Gives a picture's label, confidence and mark for review."""
    options = onnx_runtime().SessionOptions()
    options.intra_op_num_threads = threads
    path = acclimate.export(model, model.with_suffix(".onnx"), portable=portable)
    session = onnx_runtime().InferenceSession(path, options)
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])

    def classify(file):
        label, _, confidence, review = session.run(None, {"image": np.asarray(Image.open(file).convert("RGB"))})
        return classes[label], confidence, review

    return classify


def agreement(model, files, portable, precision):
    table = acclimate.load(model, precision=precision).predict_table(files)
    labels, confidences, marks = map(np.array, zip(*map(classifier(model, portable, threads=1), files), strict=True))
    same, sure = table["label"] == labels, table["confidence"] > 0.9
    gap = np.abs(table["confidence"] - confidences).max()
    return (
        f"{same.sum()} of {len(same)}",
        f"{same[sure].sum()} of {sure.sum()}",
        str(sum(table["review"] == marks)),
        f"{gap:.4f}",
    )


def speed(model, files):
    """Milliseconds a picture, from its file to its label: the best of five rounds, in which the ways take turns."""
    loaded, default, portable = acclimate.load(model, cache=False), classifier(model, False), classifier(model, True)
    single = classifier(model, False, threads=1)
    ways = {
        "Model.predict, a picture a call": lambda: [loaded.predict([file]) for file in files],
        "Model.predict, all in one call": lambda: loaded.predict(files),
        "The ONNX file, a picture a call": lambda: list(map(default, files)),
        "The ONNX file, a thread for each core": lambda: list(ahead(single, files, machine.cores())),
        "The portable file, a picture a call": lambda: list(map(portable, files)),
    }
    times = {name: [] for name in ways}
    for name, way in 5 * [*ways.items()]:
        started = time.perf_counter()
        way()
        times[name].append(1000 * (time.perf_counter() - started) / len(files))
    heading("Way", "ms a picture")
    for name in ways:
        show(name, min(times[name]))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("measure", choices=["agreement", "speed"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--sample", type=int, default=60)
    parser.add_argument("--portable", action="store_true")
    parser.add_argument("--precision", help="that of predict; by default the model's")
    options = parser.parse_args()
    if options.measure == "agreement":
        heading("Target", "Same label", "With confidence over 0.9", "Same mark for review", "Largest gap in confidence")
    for source, target in zip(options.folders[::2], options.folders[1::2], strict=True):
        with tempfile.TemporaryDirectory() as folder:
            model, files = fitted(source, target, Path(folder), options.sample)
            if options.measure == "speed":
                speed(model, files)
            else:
                show("/".join(target.parts[-2:]), *agreement(model, files, options.portable, options.precision))


if __name__ == "__main__":
    main()
