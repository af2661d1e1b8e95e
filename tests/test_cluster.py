"""Ray and torchrun, for real, with two workers on the loopback address."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import write_strokes
from tiny_networks import save_tiny

import acclimate
from acclimate.features.embedding import embed_images
from acclimate.features.plain import Plain
from acclimate.runtime.settings import Runtime


@pytest.fixture
def cluster(monkeypatch):
    """The address of a cluster that stays on the loopback address. Ray has no public way to promise that."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    import ray

    # Even with usage reporting and the dashboard off, this server asks the clouds' metadata addresses where it is.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    context = ray.init("local", include_dashboard=False, logging_level="ERROR", log_to_driver=False)
    assert ray.nodes()[0]["NodeManagerAddress"] == "127.0.0.1"
    yield context.address_info["address"]
    ray.shutdown()


def test_ray_gives_the_same_rows_even_if_a_worker_is_killed(folders, tmp_path, cli, monkeypatch, cluster):
    def describe(image):
        shade = image.getpixel((0, 0))[0]
        (tmp_path / f"worker-{os.getpid()}").touch()
        if shade == 150 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.array([shade])

    monkeypatch.chdir(tmp_path)
    (folders[1] / "broken.jpg").write_text("text")
    save_tiny(tmp_path / "net", "dinov2")
    images = [Image.new("RGB", (4, 4), (shade, 0, 0)) for shade in range(200)]
    vectors, _ = embed_images(images, Plain("shade", 4, describe), Runtime(ray=cluster))
    assert np.concatenate(vectors).tolist() == list(range(200))
    assert (tmp_path / "killed").exists() and len(list(tmp_path.glob("worker-*"))) >= 2

    for name, spread in (("alone", []), ("spread", ["--ray", cluster])):
        for command in (
            f"embed target --backbone net --out {name}.npz",
            f"adapt source target --backbone pixels --out {name}",
            f"predict alone/model.acclimate target --out {name}.csv",
        ):
            assert cli(*command.split(), "--no-cache", *spread).code == 0
    alone, spread = np.load("alone.npz"), np.load("spread.npz")
    np.testing.assert_allclose(spread["X"], alone["X"], atol=1e-5)
    assert spread["ids"].tolist() == alone["ids"].tolist()
    tables = {Path(name).read_text() for name in ("alone.csv", "spread.csv", "spread/predictions.csv")}
    assert len(tables) == 1 and "broken.jpg,,,not an image" in tables.pop()


def test_local_is_this_machine_and_needs_no_ray(folders, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert acclimate.embed(folders[0], backbone="pixels", ray="local").X.shape == (18, 3072)


def test_an_address_with_no_cluster_is_refused(folders, tmp_path, cli):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        run = cli("embed", folders[0], "--backbone", "pixels", "--out", tmp_path / "f.npz", "--ray", address)
    assert run.code == 2 and "Cannot reach Ray" in run.err and not (tmp_path / "f.npz").exists()


def torchrun(folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    run = subprocess.run(
        [sys.executable, *launch, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_finetuning_under_torchrun(tmp_path):
    write_strokes(tmp_path / "source", 0)
    target = write_strokes(tmp_path / "target", 1, ink=140)
    options = "--backbone lenet --finetune --method mcc --param steps=80 --param batch_size=8 --device cpu --out run"
    printed = torchrun(tmp_path, "-m", "acclimate", "adapt", "source", "target", *options.split())
    assert printed.count("Accuracy") == 1 and json.loads((tmp_path / "run/summary.json").read_text())["accuracy"] >= 0.9
    predicted = acclimate.load(tmp_path / "run/model.acclimate").predict_table(target)
    assert (predicted["label"] == predicted["id"].str.split("/").str[0]).mean() >= 0.9


def test_every_deep_method_keeps_its_processes_in_step(tmp_path):
    assert torchrun(tmp_path, Path(__file__).with_name("in_step.py")).count("in step") == 2
