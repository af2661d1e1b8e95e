"""The GPU paths, which `make gpu` runs. Without CUDA, the same code is checked as far as a CPU allows."""

import numpy as np
import pytest
import torch
from samples import shifted_blobs, write_images, write_strokes
from tiny_networks import save_tiny
from torch.overrides import TorchFunctionMode

import acclimate
from acclimate.features.embedding import embed_images
from acclimate.features.table import make_backbone
from acclimate.methods.deep import fitting
from acclimate.methods.table import METHODS
from acclimate.numerics import collaborative, devices
from acclimate.numerics.rows import unit_rows
from acclimate.runtime import distributed
from acclimate.runtime.devices import computing_on
from acclimate.runtime.hardware import choose_device
from acclimate.runtime.settings import Runtime

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CASES = [("auto", 10), ("tclr", 10), ("tclr", 200), ("tcnnr", 10), ("cr", 200)]


class AsStrictAsCuda(TorchFunctionMode):
    """A CPU lets NumPy arrays and tensors mix. This forbids it, but for `torch.tensor` and `.cpu().numpy()`."""

    def __init__(self):
        super().__init__()
        self.products, self.fetched = 0, None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, given = function.__name__, [part for arg in args for part in (arg if type(arg) is tuple else [arg])]
        assert name == "tensor" or not any(isinstance(arg, np.ndarray) for arg in given), name
        assert name != "__array__" and (name != "numpy" or args[0] is self.fetched)
        self.fetched = args[0] if name == "cpu" else None
        self.products += "matmul" in name
        return function(*args, **kwargs or {})


def probabilities(name, width, **params):
    Xs, ys, Xt, _ = shifted_blobs(width=width, noise=2)
    return acclimate.make_method(name, **params).fit(*acclimate.stack(Xs, ys, Xt)).predict_proba(Xt + 0.1)


@pytest.mark.parametrize("steps", [60, 1], ids=["iterated", "solved directly"])
@pytest.mark.parametrize("name, width", CASES)
def test_the_matrix_work_is_the_same_in_torch(name, width, steps, monkeypatch):
    monkeypatch.setattr(collaborative, "_MOST_STEPS", steps)
    expected = probabilities(name, width)
    monkeypatch.setattr("acclimate.methods.base.computing_on", lambda *_: devices.using(torch.device("cpu")))
    with AsStrictAsCuda() as strict:
        np.testing.assert_allclose(probabilities(name, width), expected, atol=1e-5)
    assert strict.products


def test_embedding_shrinks_its_batch_when_memory_runs_out():
    class Cramped(torch.nn.AdaptiveAvgPool2d):
        def forward(self, pixels):
            if len(pixels) > Cramped.room:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return super().forward(pixels)

    images = list(np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), dtype=np.uint8))
    found = []
    for Cramped.room in (64, 3):
        backbone = acclimate.TorchBackbone(Cramped(2), size=8)
        found.append(embed_images(images, backbone, Runtime(cache=False))[0])
    np.testing.assert_allclose(*found, atol=1e-6)
    Cramped.room = 0
    with pytest.raises(acclimate.InputError, match="no room"):
        embed_images(images, backbone, Runtime(cache=False))


def test_training_shrinks_only_a_default_batch(monkeypatch):
    def train(plan, stages, loader, *rest, train=fitting.train):
        if loader.batch_size > 20:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return train(plan, stages, loader, *rest)

    expected = probabilities("dann", 10, batch_size=16)
    monkeypatch.setattr(fitting, "train", train)
    with pytest.warns(UserWarning, match="batches were cut"):
        np.testing.assert_allclose(probabilities("dann", 10), expected)
    with pytest.raises(acclimate.InputError, match="Lower batch_size"):
        probabilities("dann", 10, batch_size=32)


def test_training_also_shrinks_its_passes_without_gradients(tmp_path):
    class Cramped(torch.nn.Conv2d):
        def forward(self, pixels):
            if len(pixels) > 12:
                raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`")
            return super().forward(pixels).abs()

    torch.manual_seed(0)
    backbone = acclimate.TorchBackbone(Cramped(3, 8, 3), size=8)
    domains = [write_images(tmp_path / name, seed) for seed, name in enumerate(("source", "target"))]
    options = {"method": "deep-source-only", "params": {"steps": 30}, "finetune": True, "device": "cpu"}
    assert acclimate.adapt(*domains, backbone=backbone, **options).summary["accuracy"] == 1


def test_weights_or_rows_that_do_not_fit_on_the_device_get_a_message(monkeypatch):
    def run_out(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    backbone = acclimate.TorchBackbone(torch.nn.Flatten(), size=2)
    monkeypatch.setattr(torch.nn.Flatten, "to", run_out)
    with pytest.raises(acclimate.InputError, match="no room for Flatten"):
        backbone.encoder("cpu", 1)
    monkeypatch.setattr("acclimate.runtime.devices.accelerator", lambda _: torch.device("cuda"))
    with pytest.raises(acclimate.InputError, match="no room for 5 rows"), computing_on("cuda", 5):
        run_out()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that cannot run on CUDA")
def test_auto_passes_over_a_card_that_torch_cannot_use(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with pytest.warns(UserWarning, match="The CPU was used"):
        assert choose_device("auto").type == "cpu"


def test_torchrun_on_a_mac_shares_the_cpu(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setattr(distributed, "choose_device", lambda _: torch.device("mps"))
    monkeypatch.setattr(distributed, "rank", lambda: 0)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    with distributed.joined(Runtime()) as runtime:
        assert runtime.device == "cpu"
    with pytest.raises(acclimate.InputError, match="cannot share"), distributed.joined(Runtime("mps")):
        pass


@needs_cuda
@pytest.mark.parametrize("name, width", CASES)
def test_cuda_matrix_work(name, width):
    on_cpu, on_gpu = (probabilities(name, width, device=device) for device in ("cpu", "cuda"))
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


@needs_cuda
@pytest.mark.parametrize("precision", ["float32", "auto", "float16"])
@pytest.mark.parametrize("name", ["dinov2-small", "siglip-base", "resnet50"])
def test_cuda_embedding(folders, name, precision):
    paths = sorted(folders[0].rglob("*.png"))
    on_cpu, on_gpu = (
        unit_rows(np.stack(embed_images(paths, make_backbone(name, arithmetic), Runtime(device, cache=False))[0]))
        for arithmetic, device in (("float32", "cpu"), (precision, "cuda"))
    )
    assert np.vecdot(on_cpu, on_gpu).min() > 0.99


@needs_cuda
@pytest.mark.parametrize("name", [name for name, entry in METHODS.items() if entry.family == "deep"])
def test_cuda_training(tmp_path, name):
    source, target = write_strokes(tmp_path / "source", 0), write_strokes(tmp_path / "target", 1, ink=140)
    labels = {f"{kind}/0.png": kind for kind in ("flat", "slanted", "upright")} if name == "dsne" else None
    result = acclimate.adapt(source, target, method=name, backbone="lenet", finetune=True, labels=labels, device="cuda")
    result.save(tmp_path / "run")
    on_cpu = acclimate.load(tmp_path / "run/model.acclimate", device="cpu").predict(target)
    assert np.mean(on_cpu == result.predictions["label"]) >= 0.95
    assert name != "mcc" or result.summary["accuracy"] >= 0.9  # On so few pictures, adversarial methods vary by seed.


@needs_cuda
def test_cuda_finetuning_of_a_transformer(folders, tmp_path):
    save_tiny(tmp_path / "net", "dinov2")
    result = acclimate.adapt(*folders, method="mcc", backbone=tmp_path / "net", finetune=True, device="cuda")
    assert result.summary["accuracy"] >= 0.9
