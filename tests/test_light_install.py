"""The wheel with no extra, in an environment of its own."""

import json
import os
import socket
import subprocess
import sys
import venv
from pathlib import Path

import pillow_heif
from PIL import Image
from samples import write_images

ROOT = Path(__file__).parents[1]
# Runs each command in one process, and prints its exit status and its last line.
COMMANDS = """
import contextlib, importlib.util, io, json, sys
from acclimate.cli import main
assert not any(map(importlib.util.find_spec, ["torch", "transformers", "pillow_heif"]))
for line in sys.argv[1:]:
    sys.argv, said = ["acclimate", *line.split()], io.StringIO()
    try:
        with contextlib.redirect_stderr(said), contextlib.redirect_stdout(io.StringIO()):
            main()
    except SystemExit as stop:
        print(json.dumps([stop.code, said.getvalue()]))
"""
NEED_AN_EXTRA = {
    "adapt source target --out no --backbone resnet50": "torch",
    "adapt source target --out no --backbone pixels --method dann": "torch",
    "adapt source target --out no --method mcc --finetune": "torch",
    "adapt source target --out no --method mcc --finetune --backbone lenet": "torch",
    "adapt source target --out no --precision bfloat16": "torch",
    "adapt source target --out no --device cuda --no-cache": "torch",
    "predict vit.acclimate target --out no.csv": "torch",
    "predict lenet.acclimate target --out no.csv": "torch",
    "embed phone --out no.npz --backbone pixels": "heif",
    "embed target --out no.npz --backbone hog": "handcrafted",
    "embed target --out no.npz --backbone pixels --ray {address}": "ray",
}


def test_the_wheel_alone_does_the_main_job_and_names_the_extras(tmp_path):
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE")}

    def run(*words):
        done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    pip = sys.executable, "-m", "pip", "--python", tmp_path / "env"
    run(*pip, "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", ROOT)
    assert any((tmp_path / "env").glob("**/site-packages/acclimate/py.typed"))

    for seed, name in enumerate(["source", "target"]):
        write_images(tmp_path / name, seed, count=3)
    run(scripts / "acclimate", "adapt", "source", "target", "--out", "run")
    assert json.loads((tmp_path / "run/summary.json").read_text())["accuracy"] == 1
    assert "data:image/" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    rows = run(scripts / "acclimate", "predict", "run/model.acclimate", "target/red", "--no-cache").splitlines()
    assert [row.split(",")[1] for row in rows] == ["label", "red", "red", "red"]
    assert "office-caltech-surf" in run(scripts / "acclimate", "bench")

    (tmp_path / "phone").mkdir()
    pillow_heif.from_pillow(Image.new("RGB", (64, 64))).save(tmp_path / "phone/photo.heic")
    for name in ("vit", "lenet"):
        (tmp_path / f"{name}.acclimate").write_bytes((ROOT / f"tests/fixtures/format-2/{name}.acclimate").read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as unused:
        lines = [line.format(address="{}:{}".format(*unused.getsockname())) for line in NEED_AN_EXTRA]
        demo, *refusals = map(json.loads, run(scripts / "python", "-c", COMMANDS, "demo", *lines).splitlines())
    assert demo[0] == 0
    for (line, extra), (status, said) in zip(NEED_AN_EXTRA.items(), refusals, strict=True):
        assert status == 2 and f'pip install ".[{extra}]"' in said.splitlines()[-1], (line, said)
