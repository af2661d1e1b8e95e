import sys

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import acclimate
from acclimate.features.embedding import embed_images
from acclimate.features.table import BACKBONES, make_backbone
from acclimate.runtime.settings import Runtime


def textures(seed, count=3):
    """Fine spots, then coarse ones."""
    rng = np.random.default_rng(seed)
    noise = [gaussian_filter(rng.normal(size=(300, 300)), width) for width in (3, 7) for _ in range(count)]
    return [Image.fromarray(np.uint8(255 * (field > 0))) for field in noise], ["fine"] * count + ["coarse"] * count


@pytest.mark.parametrize("name", ["surf", "hog", "lbp"])
def test_a_saved_model_classifies_unseen_textures(tmp_path, name):
    result = acclimate.adapt(textures(0), textures(1), backbone=name, method="tclr", out=tmp_path)
    model = acclimate.load(tmp_path / "model.acclimate", cache=False)
    assert model.stored.n_features == BACKBONES[name].width
    assert model.predict(textures(1)[0]).tolist() == result.predictions["label"].tolist()
    images, labels = textures(2)
    assert name == "hog" or model.predict(images).tolist() == labels  # Gradients' directions do not show scale.


def test_a_blank_image_has_no_words():
    surf = make_backbone("surf")
    surf.use_codebook(np.eye(800, 64, dtype=np.float32))
    for _ in ("computed", "cached"):
        assert surf.rows(embed_images([Image.new("L", (500, 3))], surf, Runtime())[0]).tolist() == [[0] * 800]


def test_counts_over_different_codebooks_are_not_mixed(cli, tmp_path):
    for seed in (0, 1):
        for i, (image, label) in enumerate(zip(*textures(seed), strict=True)):
            (tmp_path / f"{seed}/{label}").mkdir(parents=True, exist_ok=True)
            image.save(tmp_path / f"{seed}/{label}/{i}.png")
        assert cli("embed", tmp_path / str(seed), "--backbone", "surf", "--out", tmp_path / f"{seed}.npz").code == 0
    with pytest.raises(acclimate.InputError, match="one backbone"):
        acclimate.adapt(tmp_path / "0.npz", tmp_path / "1.npz")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.feature", None)
    with pytest.raises(acclimate.InputError, match="handcrafted extra"):
        make_backbone("hog")
