"""Exported files, run by ONNX Runtime and by ONNX's own reference, against the models that they came from."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator
from PIL import Image
from samples import few_labels, picture, shifted_blobs
from sklearn.tree import DecisionTreeClassifier
from tiny_networks import save_tiny

import acclimate
from acclimate.features import exporting
from acclimate.features.engine.graph import INPUT, Graph
from acclimate.features.engine.resizing import resized
from acclimate.features.engine.session import open_model
from acclimate.features.plain import Plain
from acclimate.features.table import BACKBONES
from acclimate.model import tracing
from acclimate.model.parts import Part

pytestmark = pytest.mark.filterwarnings("ignore:The file classifies")
FIXTURES = sorted(Path(__file__).parent.glob("fixtures/format-*/*.acclimate"))
OUTPUTS = ["label", "probabilities", "confidence", "review"]


def exported(model, folder, **options):
    return onnx.load(acclimate.export(model, folder / "model.onnx", **options))


def answers(written, items, session=None):
    session = session or open_model(written)
    if written.graph.input[0].name == "rows":
        return session.run(OUTPUTS, {"rows": np.asarray(items, np.float32)})
    return map(np.stack, zip(*(session.run(OUTPUTS, {"image": np.asarray(item)}) for item in items), strict=True))


def assert_same(written, model, items, tolerance=2e-4, session=None):
    """Apart from the items whose labels the user gave, which the file does not know."""
    table = model.predict_table(items)
    own = ~table["given"].to_numpy()
    label, probabilities, confidence, review = (answer[own] for answer in answers(written, items, session))
    classes = json.loads({entry.key: entry.value for entry in written.metadata_props}["classes"])
    assert [classes[index] for index in label] == table["label"][own].tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(items)[own], atol=tolerance)
    np.testing.assert_allclose(confidence, table["confidence"][own], atol=tolerance)
    assert review.tolist() == table["review"][own].tolist()


def assert_portable(written):
    onnx.checker.check_model(written, full_check=True)
    assert [(opset.domain, opset.version) for opset in written.opset_import] == [("", 18)]
    inferred = onnx.shape_inference.infer_shapes(written).graph
    types = {value.type.tensor_type.elem_type for value in inferred.value_info}
    assert onnx.TensorProto.DOUBLE not in types | {tensor.data_type for tensor in inferred.initializer}


def pictures(count=6):
    rng = np.random.default_rng(3)
    return [picture(rng.integers(0, 200, 3), rng, size=rng.integers(5, 90, 2)) for _ in range(count)]


@cache
def resizer(size, portable):
    graph = Graph(np.uint8, ("height", "width", 3), portable=portable)
    output = graph.rename(resized(graph, INPUT, size, 3), "small")
    session = open_model(graph.whole({output: (np.uint8, (size, size, 3))}))
    return lambda pixels: session.run(None, {INPUT: pixels})[0]


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([7, 32]))
def test_resizing_is_pillows(height, width, size):
    pixels = np.random.default_rng(0).choice(np.array([0, 3, 128, 255], np.uint8), (height, width, 3))
    image = Image.fromarray(pixels)
    np.testing.assert_array_equal(resizer(size, False)(pixels), Plain("any", size, None).fit_size(image))
    width_first = image.resize((size, height), Image.Resampling.BICUBIC).resize((size, size), Image.Resampling.BICUBIC)
    assert np.abs(resizer(size, True)(pixels) - np.asarray(width_first, int)).max() <= 2


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_exports_or_is_refused_by_name(path, tmp_path):
    model, items = acclimate.load(path), np.array(json.loads(path.with_suffix(".json").read_text())["items"])
    if refused := {"lmllc": "dictionary-coder", "tclr": "collaborative"}.get(path.stem):
        with pytest.raises(acclimate.InputError, match=f"{path.stem} cannot be exported: its '{refused}' part"):
            exported(model, tmp_path)
        assert not list(tmp_path.iterdir())
        return
    if items.ndim > 2:
        items = [Image.fromarray(item.clip(0, 255).astype(np.uint8)).convert("RGB") for item in items]
    assert_same(exported(model, tmp_path), model, items)


def test_only_the_coders_have_no_onnx_form():
    assert {kind for kind, part in Part.kinds.items() if not part.traceable} == {"dictionary-coder", "collaborative"}


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(
    "method, params",
    [
        ("auto", {"unknown": "yes"}),
        ("auto", {"unknown": "no"}),
        ("coral", {"classifier": "svm"}),
        ("tca", {"kernel": "rbf"}),
        ("gfk", {}),
        ("fda", {}),
        ("mmf", {}),
        ("two-stream", {"steps": 60}),
    ],
)
def test_rows_get_the_models_answers(method, params, portable, tmp_path):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=5, noise=1.5)
    labels = few_labels(np.where(yt < 4, yt, -1), 2) if method == "mmf" else None
    model = acclimate.adapt((Xs[ys < 4], ys[ys < 4]), Xt, method=method, params=params, labels=labels).model
    rng = np.random.default_rng(0)
    rows = np.vstack([Xt[::5], Xt + rng.normal(size=Xt.shape), 30 * Xt[:3], 0 * Xt[:1]]).astype(np.float32)
    table, written = model.predict_table(rows), exported(model, tmp_path, portable=portable)
    assert table["novel"].any() and 0 < table["review"].mean() < 1
    assert ("unknown" in set(table["label"])) == (params.get("unknown") == "yes")
    assert_same(written, model, rows, 2e-3 if portable else 2e-4)
    if portable:
        assert_portable(written)
        with np.errstate(all="ignore"):
            assert_same(written, model, rows, 2e-3, ReferenceEvaluator(written))


def test_named_columns_are_in_the_metadata(tmp_path):
    Xs, ys, Xt, _ = shifted_blobs(width=2)
    source, target = (pd.DataFrame(X, columns=["weight", "höhe"]) for X in (Xs, Xt))
    written = exported(acclimate.adapt((source, ys), target).model, tmp_path)
    facts = {entry.key: json.loads(entry.value) for entry in written.metadata_props}
    assert facts == {"classes": [0, 1, 2], "feature_names": ["weight", "höhe"]}


@pytest.mark.parametrize("bands", [None, "2", "3,1", "3,2,1"])
def test_pictures_of_any_size_get_the_models_answers(folders, tmp_path, bands):
    model = acclimate.adapt(*folders, backbone="pixels", bands=bands, report=False).model
    items = [*pictures(), *map(Image.open, folders[1].glob("*/*0.png"))]
    assert_same(exported(model, tmp_path), model, items)


@pytest.mark.parametrize("kind, name", [("siglip", "siglip-base"), ("dinov2", "dinov2-small")])
def test_the_engines_networks_export_in_both_forms(kind, name, folders, tmp_path, monkeypatch):
    entry = replace(BACKBONES[name], size=16, reads_text=False)
    save_tiny(
        tmp_path / f"models--{entry.location.replace('/', '--')}/snapshots/{entry.revision}", kind, hidden_size=64
    )
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setitem(BACKBONES, name, entry)
    result = acclimate.adapt(*folders, backbone=name, method="source-only", out=tmp_path / "run", report=False)
    path, items = tmp_path / "run/model.acclimate", [*pictures(), *map(Image.open, folders[1].glob("*/*0.png"))]
    written = exported(path, tmp_path)
    assert "MatMulIntegerToFloat" in {node.op_type for node in written.graph.node}
    assert_same(written, acclimate.load(path), items)
    assert_portable(written := exported(result.model, tmp_path, portable=True))
    exact = acclimate.load(path, precision="float32")
    assert_same(written, exact, items, 0.01)
    assert_same(written, exact, items[-1:], 0.01, ReferenceEvaluator(written))


def test_a_torch_module_exports_and_leaves_no_path_in_the_file(folders, tmp_path):
    torch.manual_seed(0)
    backbone = acclimate.TorchBackbone(torch.nn.Conv2d(3, 8, 5), size=12, mean=[0.2, 0.3, 0.4], std=[1, 2, 3])
    acclimate.adapt(*folders, backbone=backbone, out=tmp_path / "run", report=False)
    with pytest.raises(acclimate.InputError, match="Give it again"):
        exported(path := tmp_path / "run/model.acclimate", tmp_path)
    written = exported(path, tmp_path, backbone=backbone, portable=True)
    assert_portable(written)
    assert_same(written, acclimate.load(path, backbone=backbone), pictures(), 0.01)
    assert b".py" not in written.SerializeToString()


def test_deep_pixels_come_with_their_scale(tmp_path):
    stack = np.random.default_rng(0).integers(0, 2000, (12, 8, 8)) + np.repeat([0, 2000], 6)[:, None, None]
    model = acclimate.adapt(
        (stack.astype(np.uint16), [0] * 6 + [1] * 6), stack.astype(np.uint16), backbone="pixels"
    ).model
    with pytest.warns(UserWarning, match="uint16 pixels so that 0 becomes 0 and 4095 becomes 255"):
        label, *_ = answers(
            exported(model, tmp_path), np.rint(stack / 4095 * 255).astype(np.uint8)[..., None].repeat(3, 3)
        )
    assert label.tolist() == model.predict(stack.astype(np.uint16)).tolist()


def test_what_cannot_export_is_named(folders, tmp_path):
    Xs, ys, Xt, _ = shifted_blobs()
    own = acclimate.adapt((Xs, ys), Xt, method="coral", params={"classifier": DecisionTreeClassifier()}).model
    with pytest.raises(acclimate.InputError, match="own classifier object"):
        exported(own, tmp_path)
    with pytest.raises(acclimate.InputError, match="backbone pixel-sketch cannot"):
        exported(acclimate.adapt(*folders, backbone="pixel-sketch").model, tmp_path)


@pytest.mark.parametrize("fault", ["pixels", "arithmetic"])
def test_a_file_that_fails_its_check_replaces_nothing(fault, folders, tmp_path, monkeypatch):
    model = acclimate.adapt(*folders, backbone="pixels", report=False).model
    before = acclimate.export(model, out := tmp_path / "out/model.onnx").read_bytes()
    if fault == "pixels":
        flipped = lambda graph, *rest: graph.op("Transpose", resized(graph, *rest), perm=[1, 0, 2])  # noqa: E731
        monkeypatch.setattr(exporting, "resized", flipped)
    else:
        monkeypatch.setitem(tracing._OPERATORS, np.exp, "Sigmoid")
    with pytest.raises(acclimate.InputError, match="failed its check"):
        acclimate.export(model, out)
    assert list(out.parent.iterdir()) == [out] and out.read_bytes() == before


def test_the_command_replaces_only_its_own_files(cli, tmp_path):
    model, out = FIXTURES[0], tmp_path / "model.onnx"
    assert [cli("export", model, "--out", out, *more).code for more in ([], ["--portable"], [])] == [0, 0, 0]
    theirs = onnx.load(out)
    theirs.producer_name = "pytorch"
    onnx.save(theirs, out)
    assert "would be lost" in cli("export", model, "--out", out).err and onnx.load(out) == theirs
    assert "does not end in .onnx" in cli("export", model, "--out", tmp_path / "model").err


def test_a_branch_on_the_values_cannot_be_traced_unnoticed():
    X = tracing.Symbol(Graph(np.float32, ("n", 2)), INPUT, np.ones((1, 2)))
    for untraceable in (len, bool, np.asarray, np.sort, np.cos, lambda X: X[0], lambda X: np.zeros((1, 2)).__iadd__(X)):
        with pytest.raises(TypeError):
            untraceable(X)
