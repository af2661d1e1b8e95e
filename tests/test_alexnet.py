"""AlexNet's layout, with random weights under the published file's names."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

import acclimate

SHAPES = {"features.0": (64, 3, 11, 11), "features.3": (192, 64, 5, 5), "features.6": (384, 192, 3, 3)}
SHAPES |= {"features.8": (256, 384, 3, 3), "features.10": (256, 256, 3, 3)}
SHAPES |= {"classifier.1": (4096, 9216), "classifier.4": (4096, 4096), "classifier.6": (1000, 4096)}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    rng, state = torch.Generator().manual_seed(0), {}
    for name, shape in SHAPES.items():
        state[f"{name}.weight"] = (torch.rand(shape, generator=rng) - 0.5) * (24 / np.prod(shape[1:])) ** 0.5
        state[f"{name}.bias"] = torch.rand(shape[0], generator=rng) / 10
    path = tmp_path_factory.mktemp("torch") / "hub/checkpoints/alexnet-owt-7be5be79.pth"
    path.parent.mkdir(parents=True)
    torch.save(state, path)
    yield state, path
    path.unlink()


def fc7(state, x):
    def layer(name):
        return state[f"{name}.weight"], state[f"{name}.bias"]

    x = F.max_pool2d(F.conv2d(x, *layer("features.0"), stride=4, padding=2).relu(), 3, 2)
    x = F.max_pool2d(F.conv2d(x, *layer("features.3"), padding=2).relu(), 3, 2)
    for name in ("features.6", "features.8", "features.10"):
        x = F.conv2d(x, *layer(name), padding=1).relu()
    x = F.linear(F.max_pool2d(x, 3, 2).flatten(1), *layer("classifier.1")).relu()
    return F.linear(x, *layer("classifier.4")).relu()


def test_its_features_are_fc7(weights, monkeypatch):
    state, path = weights
    monkeypatch.setenv("TORCH_HOME", str(path.parents[2]))  # where a download would lie
    pixels = np.random.default_rng(0).integers(0, 256, (224, 224, 3), dtype=np.uint8)
    scaled = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = fc7(state, torch.tensor(scaled, dtype=torch.float32).permute(2, 0, 1)[None]).numpy()
    for backbone in ("alexnet", path):
        found = acclimate.embed([Image.fromarray(pixels)], backbone=backbone, precision="float32").X
        np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("options", [{"method": "sa"}, {"method": "dan", "finetune": True, "params": {"steps": 2}}])
def test_its_models_open_again(weights, folders, tmp_path, options):
    source, target = ([*sorted(folder.glob("*/*[01].png"))] for folder in folders)
    labels = [path.parent.name for path in source]
    result = acclimate.adapt((source, labels), target, backbone=weights[1], precision="float32", **options)
    result.model.save(tmp_path / "model.acclimate")
    assert acclimate.load(tmp_path / "model.acclimate").predict(target).tolist() == result.predictions["label"].tolist()
    (tmp_path / "model.acclimate").unlink()


def test_another_file_is_refused(folders, tmp_path, cli):
    torch.save({"features.0.weight": torch.zeros(1)}, tmp_path / "other.pth")
    (tmp_path / "text.pth").write_text("no weights")
    for name in ("other.pth", "text.pth"):
        run = cli("embed", folders[0], "--backbone", tmp_path / name, "--out", tmp_path / "x.npz")
        assert run.code == 2 and "torchvision's AlexNet" in run.err
