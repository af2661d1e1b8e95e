"""The guide to deployment, run as written."""

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants
from PIL import Image
from tiny_networks import save_tiny

import acclimate
from acclimate.features.table import BACKBONES

GUIDE = (Path(__file__).parents[1] / "docs/guides/deployment.md").read_text(encoding="utf-8")
SERVICE, ONNX = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
PACK, UNPACK = re.findall(r"```console\n(.*?)```", GUIDE, re.DOTALL)


@pytest.fixture
def photo(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.open(folders[1] / "red/red0.png").save("photo.jpg")
    return Path("photo.jpg")


def test_the_web_service_answers_as_predict_does(folders, photo):
    expected = acclimate.adapt(*folders, backbone="pixels", out="run").model.predict_table(photo)
    exec(SERVICE, names := {"__name__": "service"})

    def post(content):  # with the type that curl gives
        return (
            names["app"].test_client().post("/classify", data=content, content_type="application/x-www-form-urlencoded")
        )

    with ThreadPoolExecutor(4) as pool:
        answers = [response.json for response in pool.map(post, [photo.read_bytes()] * 8)]
    assert answers == [{"label": "red", "confidence": expected["confidence"][0], "review": expected["review"][0]}] * 8
    for refused in (post(b""), post(b"photo.jpg")):
        assert refused.status_code == 400 and "cannot be read" in refused.json["error"]


def test_the_onnx_file_runs_with_nothing_of_ours(folders, photo):
    model = acclimate.adapt(*folders, backbone="pixels").model
    acclimate.export(model, "model.onnx")
    without = "import sys; sys.modules.update(dict.fromkeys(['acclimate', 'onnx', 'torch', 'scipy']))\n"
    label, confidence, review = subprocess.check_output([sys.executable, "-c", without + ONNX], text=True).split()
    expected = model.predict_table(photo).iloc[0]
    assert (label, review) == ("red", str(expected["review"]))
    assert float(confidence) == pytest.approx(expected["confidence"], abs=1e-4)


@pytest.mark.skipif(os.name == "nt", reason="the commands are for a POSIX shell")
def test_the_backbone_is_carried_to_a_machine_with_no_network(folders, photo, tmp_path, monkeypatch):
    """A tiny network stands in for the default, and lies where a download would have left it."""
    entry = BACKBONES["siglip-base"]
    repository = tmp_path / "backbones" / f"models--{entry.location.replace('/', '--')}"
    save_tiny(repository / "blobs", "siglip", hidden_size=64, image_size=224, patch_size=56)
    (snapshot := repository / "snapshots" / entry.revision).mkdir(parents=True)
    for name in ("config.json", "model.safetensors"):
        (snapshot / name).symlink_to(f"../../blobs/{name}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "backbones"))
    monkeypatch.setitem(BACKBONES, "siglip-base", replace(entry, reads_text=False))
    label = acclimate.adapt(*folders, method="source-only", out="run").model.predict(photo)[0]

    def shell(block, place):
        commands = re.sub(r"(?m)^\$ ", "", block).replace(" acclimate ", f" {sys.executable} -m acclimate ")
        bare = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(place / "empty"), "ACCLIMATE_CACHE": str(place / "cache")}
        return subprocess.run(["sh", "-ec", commands], cwd=place, env=os.environ | bare, capture_output=True, text=True)

    assert shell(PACK, tmp_path).returncode == 0
    (there := tmp_path / "there").mkdir()
    for name in ("kit.tar", "photo.jpg"):
        shutil.move(name, there)
    shutil.rmtree("backbones")
    done = shell(UNPACK, there)
    assert done.returncode == 0 and f"photo.jpg,{label}," in done.stdout, done.stderr


def test_the_guide_names_every_key_of_the_verdict():
    Xs, ys, Xt, _ = acclimate.make_shifted_blobs()
    summary = json.loads(json.dumps(acclimate.predict(acclimate.adapt((Xs, ys), Xt).model, Xt).summary))
    assert [key for key in summary if f"`{key}`" not in GUIDE] == []
