"""Other people's transformers models: their pooling, their preprocessing, and the hub's refusals."""

import json
import time
from dataclasses import replace

import httpx2
import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from tiny_networks import VISION, save_tiny

import acclimate
from acclimate.features.embedding import embed_images
from acclimate.features.table import make_backbone, restore_backbone
from acclimate.numerics.tensors import normalised
from acclimate.runtime.settings import Runtime

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 16, 3), dtype=np.uint8))
SQUARE = {"height": 16, "width": 16}


def vector(backbone):
    return embed_images([PICTURE], backbone, Runtime("cpu"))[0][0]


def network_input(backbone):
    pixels = torch.tensor(np.array(backbone.read(PICTURE)))[None]
    return normalised(pixels, backbone.recipe.mean, backbone.recipe.std)


def save(folder, model, settings='{"size": 16}'):
    model.eval().save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(settings)
    return make_backbone(folder, "float32")


def test_a_model_with_no_class_token_gives_its_mean_token_but_stored_features_keep_theirs(tmp_path):
    backbone = save(tmp_path, model := transformers.IJepaModel(transformers.IJepaConfig(**VISION)))
    tokens = model(network_input(backbone)).last_hidden_state[0].detach()
    np.testing.assert_allclose(vector(backbone), tokens.mean(0), atol=1e-5)
    stored = replace(backbone.recipe, mean_token=False)
    np.testing.assert_allclose(vector(restore_backbone(stored, None)), tokens[0], atol=1e-5)


@pytest.mark.parametrize(
    "kind, settings",
    [
        ("ViT", {"size": SQUARE}),
        ("ViT", {"size": SQUARE, "image_mean": 0.3, "image_std": 2}),
        ("ViT", {"size": SQUARE, "do_rescale": False, "image_mean": [120, 110, 100], "image_std": [60, 50, 40]}),
        ("ViT", {"size": SQUARE, "rescale_factor": 1 / 127.5, "do_normalize": False}),
        ("CLIP", {"size": {"shortest_edge": 16}, "crop_size": SQUARE}),
        ("MobileViT", {"size": {"shortest_edge": 16}, "crop_size": SQUARE}),
        ("EfficientNet", {"size": SQUARE, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ],
)
def test_the_network_gets_the_pixels_that_its_processor_would_give(tmp_path, kind, settings):
    save_tiny(tmp_path, "vit")
    (processor := getattr(transformers, f"{kind}ImageProcessorPil")(**settings)).save_pretrained(tmp_path)
    expected = processor(PICTURE, return_tensors="np")["pixel_values"]
    np.testing.assert_allclose(network_input(make_backbone(tmp_path)), expected, rtol=1e-4, atol=1e-4)


def test_a_processors_section_is_read(tmp_path):
    save_tiny(tmp_path, "clip")
    expected, alone = make_backbone(tmp_path).recipe, tmp_path / "preprocessor_config.json"
    (tmp_path / "processor_config.json").write_text(json.dumps({"image_processor": json.loads(alone.read_text())}))
    alone.write_text('{"size": 8}')
    assert make_backbone(tmp_path).recipe == expected
    alone.unlink()
    assert make_backbone(tmp_path).recipe == expected


def test_a_grey_network_gets_grey(tmp_path):
    model = transformers.ViTModel(transformers.ViTConfig(num_channels=1, **VISION))
    backbone = save(tmp_path, model, '{"size": [16, 16], "image_mean": [0.5], "image_std": [0.25]}')
    grey = torch.tensor((np.array(PICTURE.convert("F")) / 255 - 0.5) / 0.25)
    np.testing.assert_allclose(vector(backbone), model(grey[None, None]).pooler_output[0].detach(), atol=1e-4)


@pytest.mark.parametrize(
    "settings, message",
    [
        ("{}", "no input size"),
        ("[]", "Cannot use"),
        ('{"size": 16, "image_mean": [1, 2]}', "Cannot use"),
        ('{"size": 16, "image_mean": 0, "image_std": 0}', "not 0"),
        ('{"size": {"height": 24, "width": 16}}', "fails on a picture of 24 x 24"),
    ],
)
def test_settings_that_cannot_be_followed_are_named(tmp_path, settings, message):
    with pytest.raises(acclimate.InputError, match=message):
        vector(save(tmp_path, transformers.ViTModel(transformers.ViTConfig(**VISION)), settings))


def test_no_kernels_are_fetched(tmp_path, monkeypatch):
    monkeypatch.delenv("USE_HUB_KERNELS", raising=False)
    save_tiny(tmp_path, "vit")
    assert not make_backbone(tmp_path).trainable().train().model.use_kernels


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for the hub, with no socket. Give it a function from a file's name to a response."""

    def answer_with(respond):
        transport = httpx2.MockTransport(lambda request: respond(request.url.path.rpartition("/")[2]))
        client = httpx2.Client(transport=transport)
        monkeypatch.setattr("huggingface_hub.utils._http._GLOBAL_CLIENT", client)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    return answer_with


@pytest.mark.parametrize(
    "status, code, message",
    [(401, "GatedRepo", "gated"), (403, "GatedRepo", "accept its terms"), (429, "", "limiting your rate")],
)
def test_a_refused_download_keeps_its_reason(hub, status, code, message):
    hub(lambda _: httpx2.Response(status, headers={"X-Error-Code": code}))
    with pytest.raises(acclimate.InputError, match=message):
        make_backbone("someone/some-model")


def test_a_hub_model_with_pickled_weights_is_not_sent_for_conversion(hub, tmp_path, monkeypatch):
    model = transformers.ViTModel(transformers.ViTConfig(**VISION)).eval()
    model.config.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "processor_config.json").write_text('{"image_processor": {"size": 16}}')

    def respond(name):
        headers = {"X-Repo-Commit": "a" * 40, "ETag": name.encode().hex()}
        if (tmp_path / name).is_file():
            return httpx2.Response(200, headers=headers, content=(tmp_path / name).read_bytes())
        return httpx2.Response(404, headers=headers | {"X-Error-Code": "EntryNotFound"})

    hub(respond)
    asked = []
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *given, **_: asked.append(given))
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    backbone = make_backbone("someone/some-model", "float32")
    np.testing.assert_allclose(vector(backbone), model(network_input(backbone)).pooler_output[0].detach(), atol=1e-5)
    assert not asked
