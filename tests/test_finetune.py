"""Training end to end, from image folders to a saved model."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from samples import write_strokes
from tiny_networks import save_tiny

import acclimate
from acclimate.features.table import make_backbone
from acclimate.methods.deep.stores import Augmentation
from acclimate.methods.table import METHODS

DEEP = [name for name, entry in METHODS.items() if entry.family == "deep"]
LENET = "--backbone", "lenet", "--finetune", "--param", "steps=60", "--param", "batch_size=8", "--param", "width=128"


@pytest.fixture
def strokes(tmp_path):
    return write_strokes(tmp_path / "source", seed=0), write_strokes(tmp_path / "target", seed=1, ink=170)


@pytest.mark.parametrize("name", DEEP)
def test_every_method_trains_lenet_and_predicts_from_its_file(name, strokes, cli, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.write_text("id,label\n" + "".join(f"{d.name}/0.png,{d.name}\n" for d in strokes[1].iterdir()))
    options = ["--labels", labels] * (name == "dsne")
    run = cli("adapt", *strokes, "--method", name, *LENET, *options, "--out", tmp_path / "run", "--no-report")
    assert run.code == 0 and "end to end" in run.out
    assert json.loads((tmp_path / "run/summary.json").read_text())["accuracy"] >= 0.9
    shutil.rmtree(strokes[0])
    again = cli("predict", tmp_path / "run/model.acclimate", strokes[1]).out
    assert again == (tmp_path / "run/predictions.csv").read_text()


@pytest.mark.parametrize("kind", ["vit", "resnet", "dinov2"])
def test_a_pretrained_backbone_is_trained_and_stored_whole(kind, folders, tmp_path):
    save_tiny(folder := tmp_path / "tiny", kind)
    result = acclimate.adapt(*folders, method="two-stream", params={"steps": 20}, backbone=folder, finetune=True)
    result.save(tmp_path / "run")
    start = make_backbone(folder).trainable()
    shutil.rmtree(folder)
    model = acclimate.load(tmp_path / "run/model.acclimate", cache=False)
    pd.testing.assert_frame_equal(model.predict_table(folders[1]), result.predictions, atol=1e-3)
    assert str(tmp_path).encode() not in (tmp_path / "run/model.acclimate").read_bytes()

    source, target = (model.backbone(role).trainable() for role in ("source", "target"))
    pixels = torch.ones(1, 3, *[model.stored.backbone.size] * 2)
    outputs = [network(pixels).detach() for network in (start, source, target)]
    assert not outputs[0].equal(outputs[1]) and not outputs[1].equal(outputs[2])
    assert torch.cosine_similarity(outputs[0].flatten(), outputs[2].flatten(), 0) > 0.9
    for (name, before), after in zip(start.named_buffers(), target.buffers(), strict=True):
        assert before.equal(after), name


def test_any_torch_module_is_trained_as_a_copy(folders, tmp_path):
    def make():
        return torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU(), torch.nn.Conv2d(8, 8, 3))

    module = make()
    module[0].requires_grad_(False)
    before = [parameter.clone() for parameter in module.parameters()]
    backbone = acclimate.TorchBackbone(module, size=16, precision="bfloat16")
    result = acclimate.adapt(*folders, method="dann", params={"steps": 20}, backbone=backbone, finetune=True)
    result.save(tmp_path / "run")
    assert all(map(torch.equal, before, module.parameters()))
    unchanged = [np.array_equal(a, b.detach()) for a, b in zip(result.estimator.weights_.tensors, before, strict=True)]
    assert unchanged == [True, True, False, False]
    path = tmp_path / "run/model.acclimate"
    assert acclimate.load(path, backbone=make()).predict(folders[1]).tolist() == result.predictions["label"].tolist()
    for given, message in ((None, "Give the module again"), (torch.nn.Linear(2, 2), "do not fit")):
        with pytest.raises(acclimate.InputError, match=message):
            acclimate.load(path, backbone=given).predict(folders[1])


@pytest.mark.parametrize("name", ["two-stream", "dann"])
def test_an_interrupted_command_resumes(name, strokes, cli, tmp_path, interrupt_training):
    command = "adapt", *strokes, "--method", name, *LENET, "--no-report", "--out"
    with interrupt_training(35) as steps:
        cli(*command, tmp_path / "resumed")
    assert "Resuming training" in cli(*command, tmp_path / "resumed").err and len(steps) == 60
    cli(*command, tmp_path / "unbroken")
    assert (tmp_path / "resumed/model.acclimate").read_bytes() == (tmp_path / "unbroken/model.acclimate").read_bytes()


def test_embedding_with_a_model_and_adapting_it_without_the_source(strokes, cli, tmp_path):
    cli("adapt", *strokes, "--method", "adda", *LENET, "--out", tmp_path / "run")
    model = tmp_path / "run/model.acclimate"
    for domain in ("source", "target"):
        cli("embed", strokes[1], "--model", model, "--domain", domain, "--out", tmp_path / f"{domain}.npz")
    source, target = (np.load(tmp_path / f"{domain}.npz") for domain in ("source", "target"))
    assert target["X"].shape == (24, 128) and not np.allclose(source["X"], target["X"])
    head = acclimate.load(model).stored.predictor.head
    assert np.mean(np.unique(target["y"])[head.scores(target["X"]).argmax(axis=1)] == target["y"]) >= 0.9
    assert "Give it the images" in cli("predict", model, tmp_path / "target.npz").err
    assert cli("adapt", tmp_path / "source.npz", tmp_path / "target.npz", "--out", tmp_path / "next").code == 0

    new = write_strokes(tmp_path / "new", seed=2, ink=120)
    result = acclimate.adapt(model, new, method="shot", params={"steps": 20, "batch_size": 8}, out=tmp_path / "free")
    before, after = acclimate.load(model), acclimate.load(tmp_path / "free/model.acclimate")
    assert result.summary["accuracy"] >= 0.9 and after.stored.backbone.revision != before.stored.backbone.revision
    assert after.predict(new).tolist() == result.predictions["label"].tolist()
    np.testing.assert_array_equal(after.embed(strokes[0], "source"), before.embed(strokes[0], "source"))


def test_labels_are_kept_and_unreadable_images_keep_their_row(strokes):
    (strokes[1] / "flat/broken.png").write_bytes(b"not an image")
    options = {"method": "dan", "params": {"steps": 10}, "backbone": "lenet", "finetune": True}
    table = acclimate.adapt(*strokes, labels={"flat/0.png": "upright"}, **options).predictions.set_index("id")
    assert table["label"]["flat/0.png"] == "upright" and "not an image" in table["note"]["flat/broken.png"]


@pytest.mark.parametrize(
    "options, message",
    [
        (("--finetune",), "needs a deep method"),
        (("--method", "dann", "--backbone", "lenet"), "--finetune"),
        (("--method", "dann", "--backbone", "pixels", "--finetune"), "no weights to train"),
        (("--method", "dann", *LENET, "--param", "steps=0"), "steps is 0"),
        (("--method", "dann", *LENET, "--param", "learning_rate=1e9"), "Training collapsed"),
    ],
)
def test_refusals(strokes, cli, tmp_path, options, message):
    run = cli("adapt", *strokes, *options, "--out", tmp_path / "run")
    assert run.code == 2 and message in run.err and not (tmp_path / "run").exists()


def test_augmentation_is_a_view_of_the_image():
    image = torch.tensor(np.asarray(Image.linear_gradient("L").rotate(90).resize((8, 8)))).float().expand(20, 1, 8, 8)
    rng = np.random.default_rng(0)
    torch.testing.assert_close(Augmentation((1, 1), 0, 0, 0, flip=False)(image, rng), image)
    flipped = Augmentation((1, 1), 0, 0, 0, flip=True)(image, rng)
    assert {(view.allclose(image[0]), view.allclose(image[0].flip(-1))) for view in flipped} == {(1, 0), (0, 1)}
    zoomed = Augmentation((0.5, 0.5), 0, 0, 0, flip=False)(image, rng)
    assert zoomed.std() / image.std() == pytest.approx(0.5, abs=0.02)
