"""The ONNX Runtime engine, against transformers and against plain arithmetic."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tiny_networks import save_tiny

import acclimate
from acclimate.features.embedding import embed_images
from acclimate.features.engine import compiler, readers
from acclimate.features.engine.graph import INPUT, Graph, Program
from acclimate.features.engine.quantisation import ROTATION, quantised
from acclimate.features.engine.session import LoadedProgram
from acclimate.features.engine.store import kept
from acclimate.features.engine.transformer import Linear
from acclimate.features.names import name_vectors
from acclimate.features.table import make_backbone
from acclimate.numerics.rows import unit_rows
from acclimate.runtime import machine
from acclimate.runtime.settings import Runtime
from acclimate.storage import cache

MEAN, STD = [0.1, 0.2, 0.3], [1, 2, 3]


def cosines(A, B):
    return np.vecdot(unit_rows(np.array(A, float)), unit_rows(np.array(B, float)))


def run(program, items):
    return np.stack(LoadedProgram(program).map(np.asarray, items))


def embed(images, name, precision="auto"):
    return np.stack(embed_images(images, make_backbone(name, precision), Runtime("cpu", cache=False))[0])


def tiny_checkpoint(folder, kind):
    save_tiny(folder, kind, hidden_size=64, num_hidden_layers=3)
    weights = safetensors.torch.load_file(path := folder / "model.safetensors")
    # A new network's biases are 0 and its scales 1, which would hide a mistake with either.
    safetensors.torch.save_file({name: w + 0.1 * torch.randn_like(w) for name, w in weights.items()}, path)
    return readers.Checkpoint(folder / "config.json", path)


def assert_same_in_both_precisions(make_program, items, expected):
    np.testing.assert_allclose(run(make_program(int8=False), items), expected, atol=1e-4, rtol=1e-4)
    closeness = cosines(run(make_program(int8=True), items), expected)
    assert closeness.min() > 0.998 and closeness.max() < 1 - 1e-7


@pytest.mark.parametrize("kind, size", [("siglip", 16), ("dinov2", 16), ("dinov2", 8), ("dinov2", 40)])
def test_an_image_side_equals_the_librarys(tmp_path, kind, size):
    model = readers.image_transformer(tiny_checkpoint(tmp_path, kind), size)
    pixels = np.random.default_rng(0).integers(0, 256, (3, size, size, 3), dtype=np.uint8)
    normalised = torch.tensor((pixels / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
    expected = make_backbone(tmp_path).trainable()(normalised).detach().numpy()
    assert_same_in_both_precisions(
        lambda int8: compiler.image_program(model, size, MEAN, STD, int8=int8), pixels, expected
    )


def test_the_text_side_equals_the_librarys(tmp_path):
    checkpoint, tokens = tiny_checkpoint(tmp_path, "siglip"), torch.randint(100, (3, 64))
    expected = transformers.SiglipTextModel.from_pretrained(tmp_path)(tokens).pooler_output.detach().numpy()
    model, words = readers.text_transformer(checkpoint), [readers.word_vectors(checkpoint, t) for t in tokens.tolist()]
    assert_same_in_both_precisions(lambda int8: compiler.text_program(model, int8=int8), words, expected)


def test_a_half_copied_checkpoint_is_named(tmp_path):
    save_tiny(tmp_path, "dinov2")
    (weights := tmp_path / "model.safetensors").write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(acclimate.InputError, match="downloaded again"):
        readers.Checkpoint(tmp_path / "config.json", weights)


@given(st.integers(0, 1000), st.sampled_from([1, 5, 70]), st.sampled_from([0.0, 1e-6, 1.0]))
def test_int8_products_are_exact_on_the_largest_inputs(seed, n_rows, size):
    """Without VNNI, weights that were any larger would overflow here."""
    weight = (size * np.random.default_rng(seed).standard_t(3, (130, 64))).astype(np.float32)
    layer = quantised(Linear(weight, np.zeros(130, np.float32)))
    rotated = (weight.reshape(-1, 32) @ ROTATION).reshape(weight.shape).T
    assert np.all(np.abs(layer.weight * layer.scale - rotated) <= 0.501 * layer.scale)
    whole = layer.weight.astype(int)
    assert 255 * np.abs(whole[::2] + whole[1::2]).max() < 2**15

    graph, one = Graph(np.uint8, (n_rows, 64)), np.float32(1)
    product = graph.op("MatMulIntegerToFloat", INPUT, layer.weight, one, one, domain="com.microsoft")
    [found] = run(graph.program(graph.reshape(product, 1, -1)), [np.full((n_rows, 64), 255, np.uint8)])
    np.testing.assert_array_equal(found, np.tile(255 * whole.sum(0), n_rows))


@pytest.mark.parametrize("name", ["dinov2-small", "siglip-base"])
def test_int8_stays_close_to_float32_on_plain_grounds(data, name):
    folders = "office31/amazon", "pacs/sketch", "wild/hand_digits/black_background"
    paths = [min((data / folder).glob("*/*")) for folder in folders]
    closeness = cosines(embed(paths, name), embed(paths, name, "float32"))
    assert closeness.min() > 0.995 and closeness.max() < 1 - 1e-6


def test_a_vector_depends_on_neither_its_batch_nor_the_threads(monkeypatch):
    images = list(np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), dtype=np.uint8))
    together = embed(images, "dinov2-small")
    for cores in (1, 2, 5):
        monkeypatch.setattr(machine, "cores", lambda cores=cores: cores)
        np.testing.assert_array_equal(embed(images[2:], "dinov2-small"), together[2:])


def test_class_names_match_their_pictures():
    colours = ["blue", "green", "red", "yellow"]
    names = name_vectors("siglip-base", [f"{colour}_wall" for colour in colours], cache=False)
    pictures = embed([Image.new("RGB", (8, 8), colour) for colour in colours], "siglip-base")
    assert (pictures @ unit_rows(np.stack([*names.values()])).T).argmax(1).tolist() == [0, 1, 2, 3]


def test_a_model_can_be_asked_for_another_precision(folders, tmp_path, cli):
    result = acclimate.adapt(*folders, backbone="dinov2-small", method="source-only", precision="float32")
    stored, images = result.model.stored, sorted(folders[1].rglob("*.png"))[:2]
    exact = result.model.embed(images)
    result.model.stored = replace(stored, backbone=replace(stored.backbone, precision="auto"))
    result.model.save(path := tmp_path / "model.acclimate")
    assert not np.allclose(acclimate.load(path, device="cpu").embed(images), exact, atol=1e-5)
    np.testing.assert_allclose(acclimate.load(path, precision="float32").embed(images), exact, atol=1e-5)
    assert cli("predict", path, images[0], "--precision", "float32").code == 0
    assert "precision is 'half'" in cli("predict", path, images[0], "--precision", "half").err


def test_classifying_a_picture_loads_no_library_that_it_does_not_need(folders, tmp_path):
    """Each of these would add a tenth of a second or more to a command that takes about half of one."""
    acclimate.adapt(*folders, backbone="dinov2-small").model.save(model := tmp_path / "model.acclimate")
    code = "import sys, acclimate.cli\ntry: acclimate.cli.main()\nexcept SystemExit as e: print(e.code, *sys.modules)"
    words = ["predict", model, next(folders[1].rglob("*.png")), "--no-cache", "--device", "cpu"]
    printed = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True, check=True).stdout
    status, *loaded = printed.splitlines()[-1].split()
    assert status == "0" and "onnxruntime" in loaded
    assert not {*loaded} & {"torch", "sklearn", "scipy.linalg", "scipy.sparse", "onnx", "huggingface_hub", "matplotlib"}


class Builder:
    def __init__(self):
        self.calls = 0

    def __call__(self):
        self.calls += 1
        return Program(b"model", bytearray(range(200)) * 50)

    def check(self):
        program = kept("key", self)
        assert program.model == b"model" and program.weights[:10_000] == bytes(range(200)) * 50
        return self.calls


@given(st.integers(0, 10_016), st.booleans())
def test_a_graph_is_built_once_and_again_only_if_damaged(at, cut):
    cache.trim(0)
    assert (builder := Builder()).check() == builder.check() == 1
    [path] = cache.cached_files()
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content[:at] if cut else content)
    assert builder.check() == builder.check() == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("action, status", [("SIG_DFL", "killed"), ("SIG_IGN", "disk full")])
def test_a_kill_or_a_full_disk_leaves_no_broken_graph(action, status):
    """Passing the limit in mid-write kills the process, or fails the write if the signal is ignored."""
    code = f"""
import resource, signal
from acclimate.features.engine.graph import Program
from acclimate.features.engine.store import kept
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
assert kept("key", lambda: Program(b"model", bytearray(100_000))).model == b"model"
"""
    killed = status == "killed"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGXFSZ * killed
    assert [path.suffix for path in cache.cached_files()] == [".part"] * killed
    assert (builder := Builder()).check() == builder.check() == 1
    assert [path.suffix for path in cache.cached_files()] == [".graph"]


def test_a_graph_larger_than_the_cache_leaves_it_alone(monkeypatch):
    monkeypatch.setenv("ACCLIMATE_CACHE_GB", "0.000001")
    assert Builder().check() == 1 and not cache.cached_files()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_can_use_a_loaded_network_and_end():
    code = """
import os, signal, numpy as np
from acclimate.features.engine.graph import INPUT, Graph
from acclimate.features.engine.session import LoadedProgram, machine
machine.cores, graph = lambda: 4, Graph(np.float32, (1, 100))
loaded = LoadedProgram(graph.program(graph.op("MatMul", INPUT, np.ones((100, 100), np.float32))))
run = lambda: loaded.map(np.asarray, [np.ones((1, 100), np.float32)])[0][0]
assert run() == 100
if os.fork():
    assert os.wait()[1] == 0
signal.alarm(20)
assert run() == 100
del loaded
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_onnx_runtime_is_told_not_to_report_its_use(tmp_path):
    """With telemetry on, loading it writes a device identifier into the home folder."""
    home = {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"} | home
    code = """
import os, sys
from acclimate.features.engine.session import onnx_runtime
assert "onnxruntime" not in sys.modules
onnx_runtime()
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert not any(tmp_path.iterdir())
