import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from samples import COLOURS
from tiny_networks import save_tiny

import acclimate
from acclimate.features.embedding import embed_images
from acclimate.features.plain import Plain
from acclimate.features.table import BACKBONES, make_backbone
from acclimate.numerics.rows import unit_rows
from acclimate.runtime.hardware import choose_device, choose_precision
from acclimate.runtime.settings import Runtime


def embed(images, backbone, **options):
    return np.stack(embed_images(images, backbone, Runtime(**options))[0])


def cosines(A, B):
    return np.sum(unit_rows(A.astype(float)) * unit_rows(B.astype(float)), axis=1)


class Counting(Plain):
    def __init__(self, name="counting", size=4, stop_after=None):
        super().__init__(name, size, self.describe)
        self.calls, self.stop_after = 0, stop_after

    def describe(self, image):
        self.calls += 1
        if image.getpixel((0, 0))[0] == self.stop_after:
            raise KeyboardInterrupt
        return np.asarray(image)


def test_the_cache_follows_content_weights_and_preprocessing(folders):
    paths = sorted(folders[0].rglob("*.png"))
    first = embed(paths, Counting())
    paths[0] = paths[0].rename(paths[0].with_name("renamed.png"))
    Image.new("RGB", (4, 4)).save(paths[1])
    again = embed(paths, backbone := Counting())
    assert backbone.calls == 1
    np.testing.assert_array_equal(np.delete(again, 1, 0), np.delete(first, 1, 0))
    assert not again[1].any()
    for backbone, cache in ((Counting(name="other"), True), (Counting(size=5), True), (Counting(), False)):
        embed(paths, backbone, cache=cache)
        assert backbone.calls == len(paths)


def test_an_interrupted_run_resumes():
    images = [Image.new("RGB", (4, 4), (i, 0, 0)) for i in range(100)]
    with pytest.raises(KeyboardInterrupt):
        embed(images, Counting(stop_after=70))
    assert embed(images, backbone := Counting())[:, 0].tolist() == list(range(100))
    assert backbone.calls == 100 - 64  # two whole batches were kept


@pytest.mark.parametrize("name", ["dinov2-small", "siglip-base"])
def test_pretrained_backbones_reproduce_reference_features(data, name):
    reference = np.load(data / "features" / name / "office31-amazon.npz")
    paths = [data / "office31/amazon" / item for item in reference["ids"][::600]]
    features = embed(paths, make_backbone(name))
    assert features.shape[1] == BACKBONES[name].width
    assert cosines(features, reference["X"][::600]).min() > 0.995


def test_a_real_backbone_classifies_real_photos(data, tmp_path, cli):
    for domain in ("amazon", "webcam"):
        for name in ("bike", "keyboard", "mug"):
            (tmp_path / domain / name).mkdir(parents=True)
            for path in sorted((data / "office31" / domain / name).iterdir())[:3]:
                shutil.copy(path, tmp_path / domain / name)
    result = acclimate.adapt(tmp_path / "amazon", tmp_path / "webcam", backbone="dinov2-small", out=tmp_path / "run")
    assert result.summary["accuracy"] == 1
    again = cli("predict", tmp_path / "run/model.acclimate", tmp_path / "webcam", "--no-cache")
    assert [line.split(",")[1] for line in again.out.splitlines()[1:]] == result.predictions["label"].tolist()


def test_bfloat16_stays_close_to_float32(data):
    paths = [data / "office31/amazon/back_pack/frame_0001.jpg"]  # Its flat white is the hard case.
    exact, reduced = (embed(paths, make_backbone("dinov2-small", p)) for p in ("float32", "bfloat16"))
    assert 0.995 < cosines(exact, reduced)[0] < 1 - 1e-7


@pytest.mark.parametrize(
    "asked, has_bfloat16, expected", [("auto", True, "bfloat16"), ("auto", False, "float32"), ("int8", True, "float32")]
)
def test_precision_in_torch_follows_the_processor(monkeypatch, asked, has_bfloat16, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    assert choose_precision(asked, torch.device("cpu")) == expected


@pytest.mark.parametrize("cuda, mps, expected", [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_auto_takes_an_accelerator(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr("acclimate.runtime.hardware._fault", lambda _: "")
    assert choose_device("auto").type == expected
    on_the_cpu = acclimate.TorchBackbone(torch.nn.Flatten(), size=2, precision="int8")
    assert embed([Image.new("RGB", (2, 2))], on_the_cpu).shape == (1, 12)


@pytest.mark.parametrize("kind", ["vit", "clip", "dinov2"])
def test_a_local_folder_gives_the_models_own_vectors(tmp_path, kind):
    forward = save_tiny(tmp_path, kind)
    pixels = np.random.default_rng(0).integers(0, 256, (9, 16, 16, 3), dtype=np.uint8)
    normalised = torch.tensor((pixels / 255 - [0.1, 0.2, 0.3]) / [1, 2, 3]).float().permute(0, 3, 1, 2)
    threads = torch.get_num_threads()
    features = embed(list(pixels), make_backbone(tmp_path, "float32"), device="cpu")
    np.testing.assert_allclose(features, forward(normalised).detach(), atol=1e-4)
    assert torch.get_num_threads() == threads


def test_a_model_finds_its_local_backbone_and_refuses_other_weights(tmp_path, folders):
    save_tiny(tmp_path / "net", "dinov2")
    result = acclimate.adapt(*folders, backbone=tmp_path / "net", out=tmp_path / "run")
    path = tmp_path / "run/model.acclimate"
    assert str(tmp_path).encode() not in path.read_bytes()
    assert acclimate.load(path).predict(folders[1]).tolist() == result.predictions["label"].tolist()
    save_tiny(tmp_path / "net", "dinov2", seed=1)
    with pytest.raises(acclimate.InputError, match="other weights"):
        acclimate.load(path).predict(folders[1])


def test_any_torch_module(tmp_path, folders):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 8, 8), torch.nn.Dropout(), torch.nn.ReLU())
    result = acclimate.adapt(*folders, backbone=module, out=tmp_path / "run")
    assert result.summary["accuracy"] == 1 and module.training
    image = [Image.new("RGB", (9, 9), COLOURS["red"])]
    assert acclimate.load(tmp_path / "run/model.acclimate", backbone=module).predict(image).tolist() == ["red"]
    with pytest.raises(acclimate.InputError, match="backbone=module"):
        acclimate.load(tmp_path / "run/model.acclimate").predict(image)


def test_modules_that_differ_only_in_code_do_not_share_a_cache():
    images = [Image.new("RGB", (4, 4))]
    first, second = (embed(images, make_backbone(module)) for module in (torch.nn.Tanh(), torch.nn.Softsign()))
    assert not np.allclose(first, second)
