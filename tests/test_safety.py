"""Nothing is lost to a kill, a full disk or a damaged cache, and no file's code is run."""

import json
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from tiny_networks import save_tiny

import acclimate
from acclimate.features.cache import open_cache
from acclimate.storage import cache
from acclimate.storage.outputs import ADAPT_OUTPUTS

KEY = "0" * 32
ENTRIES = [(bytes([i]) * 32, np.full(500, i, np.float32)) for i in range(200)]

# Imports once, then forks a run for each point. Point n is just before the nth write to the cache, sync or rename.
KILLER = """
import itertools, os, shutil, signal, sys
import acclimate, acclimate.api.adaptation, skimage.feature
from acclimate.features import cache
for point in itertools.count(1):
    shutil.copytree("earlier", f"run{point}")
    os.environ["ACCLIMATE_CACHE"] = f"cache{point}"
    if not (child := os.fork()):
        calls = itertools.count(1)
        def fatal(call):
            return lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == point else call(*a, **k)
        os.fsync, os.replace, os.rename = map(fatal, (os.fsync, os.replace, os.rename))
        class Connection(cache.sqlite3.Connection):
            __exit__ = fatal(cache.sqlite3.Connection.__exit__) if point < 5 else cache.sqlite3.Connection.__exit__
        connect = cache.sqlite3.connect
        cache.sqlite3.connect = lambda *a, **k: connect(*a, **k, factory=Connection)
        acclimate.adapt("source", "target", backbone="lbp", method="source-only", out=f"run{point}")
        os._exit(0)
    print(status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    if status >= 0:
        break
"""


def outputs(folder):
    return {name: (folder / name).read_bytes() for name in ADAPT_OUTPUTS}


def test_a_kill_at_any_point_loses_nothing(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    acclimate.adapt(*folders, backbone="pixels", out="earlier")
    earlier = outputs(tmp_path / "earlier")
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    *killed, last = subprocess.check_output([sys.executable, "-c", KILLER], env=environment, text=True).split()
    assert last == "0" and len(killed) >= 12 and set(killed) == {str(-signal.SIGKILL)}
    finished = (tmp_path / f"run{len(killed) + 1}/predictions.csv").read_bytes()
    for point in range(1, len(killed) + 1):
        run, kept = tmp_path / f"run{point}", tmp_path / f"run{point}/.summary.json.earlier"
        assert outputs(kept if kept.exists() else run) == earlier
        monkeypatch.setenv("ACCLIMATE_CACHE", f"cache{point}")
        acclimate.adapt(*folders, backbone="lbp", method="source-only", out=run, report=False)
        assert (run / "predictions.csv").read_bytes() == finished and not kept.exists()


def test_a_full_disk_spoils_neither_the_results_nor_the_cache(folders, tmp_path):
    acclimate.adapt(*folders, backbone="pixels", out=tmp_path / "run")
    earlier = outputs(tmp_path / "run")
    n_files = len(list((tmp_path / "run").iterdir()))
    full = "import resource, acclimate.cli as c; resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000)); c.main()"
    command = [sys.executable, "-B", "-c", full, "adapt", *folders, "--backbone", "lbp", "--out", tmp_path / "run"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 2 and "Cannot write" in run.stderr and "Traceback" not in run.stderr
    assert outputs(tmp_path / "run") == earlier and len(list((tmp_path / "run").iterdir())) == n_files
    assert [acclimate.adapt(*folders, backbone="lbp").summary["n_cached"] for _ in range(2)][1] == 36


def stored(entries=ENTRIES, key=KEY):
    with open_cache(key) as store:
        store.put(entries)
    return cache.cache_folder() / f"features/{key}.sqlite"


def found(key=KEY):
    with open_cache(key) as store:
        vectors = store.get(digest for digest, _ in ENTRIES)
    assert all((vector == digest[0]).all() and len(vector) == 500 for digest, vector in vectors.items())
    return len(vectors)


@pytest.mark.parametrize("at", [0, 30, 110, 4100, 8200, 12300, 50_000, 300_000])
@pytest.mark.parametrize("cut", [False, True])
def test_a_damaged_cache_gives_no_wrong_vector_and_mends(at, cut):
    path = stored()
    whole = path.read_bytes()
    path.write_bytes(whole[:at] + (b"" if cut else b"\x55" * 64 + whole[at + 64 :]))
    found()
    stored()
    assert found() == len(ENTRIES)


def test_a_cache_of_another_layout_is_begun_again():
    (path := cache.cache_folder() / f"features/{KEY}.sqlite").parent.mkdir()
    with closing(sqlite3.connect(path)) as old, old:
        old.execute("CREATE TABLE vectors (digest BLOB PRIMARY KEY, vector BLOB)")
        old.executemany("INSERT INTO vectors VALUES (?, ?)", [(d, vector.tobytes()) for d, vector in ENTRIES])
    assert found() == 0
    stored()
    assert found() == len(ENTRIES)


@pytest.mark.filterwarnings("error")
def test_runs_share_a_cache():
    with ThreadPoolExecutor(4) as runs:
        list(runs.map(lambda start: (stored(ENTRIES[start : start + 20]), found()), range(0, 200, 10)))
    assert found() == len(ENTRIES)


def test_the_cache_keeps_to_its_limit_and_clears_only_its_own_files(monkeypatch, cli):
    monkeypatch.setenv("ACCLIMATE_CACHE_GB", "0.0003")
    older = stored(ENTRIES[:50], "1" * 32)
    os.utime(older, (0, 0))
    path = stored()
    assert not older.exists() and path.stat().st_size <= 300_000 and 30 < found() < len(ENTRIES)
    (mine := path.with_name("mine.sqlite")).write_text("mine")
    assert "MB in 1 file" in cli("cache").out and "0.0 MB in 0 files" in cli("cache", "--clear").out
    assert list(path.parent.iterdir()) == [mine]


@pytest.mark.parametrize(
    "command, name",
    [
        ("predict run/model.acclimate target --out {}", "mine.csv"),
        ("predict run/model.acclimate target --out {}", "run/audit.csv"),
        ("embed target --backbone pixels --out {}", "mine.npz"),
        ("match run/model.acclimate target source --out {}", "mine.csv"),
        ("adapt source target --backbone pixels --out run", "run/report.html"),
        ("adapt source target --backbone pixels --out run", "run/predictions.csv"),
    ],
)
def test_out_replaces_only_what_acclimate_wrote(cli, folders, tmp_path, monkeypatch, command, name):
    monkeypatch.chdir(tmp_path)
    acclimate.adapt(*folders, backbone="pixels", out="run")
    own = command.format("own" + Path(name).suffix).split()
    assert [cli(*own).code for _ in range(2)] == [0, 0]
    Path(name).write_text("id,label\nmine,mine\n")
    run = cli(*command.format(name).split())
    assert run.code == 2 and "would be lost" in run.err and Path(name).read_text() == "id,label\nmine,mine\n"


def test_remarks_in_to_label_and_a_users_page_are_kept(folders, tmp_path):
    (tmp_path / "to-label.csv").write_text("id,label,remark\nred/red0.png,,blurred\n")
    (tmp_path / "report.html").write_text("mine")
    result = acclimate.adapt(*folders, backbone="pixels", out=tmp_path, report=False)
    assert "blurred" in (tmp_path / "to-label.csv").read_text() and (tmp_path / "report.html").read_text() == "mine"
    with pytest.raises(acclimate.InputError, match="would be lost"):
        result.model.save(tmp_path / "report.html")


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_pickle_is_opened(folders, tmp_path):
    payload, net = Touch(tmp_path / "ran"), tmp_path / "net"
    save_tiny(net, "dinov2")
    (net / "model.safetensors").unlink()
    for path in (net / "pytorch_model.bin", tmp_path / "m.acclimate", tmp_path / "f.npy"):
        path.write_bytes(pickle.dumps(payload, 2))
    np.savez(tmp_path / "f.npz", X=np.array([payload]))
    attempts = [
        (tmp_path / "m.acclimate", folders[1]),
        *((folders[0], tmp_path / n) for n in ("f.npy", "f.npz")),
        folders,
    ]
    for source, target in attempts:
        with pytest.raises(acclimate.InputError, match=r"Cannot (read|load)|damaged"):
            acclimate.adapt(source, target, backbone=net, method="shot")
    assert not payload.path.exists()


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation", "_attn_implementation_internal"])
def test_a_backbones_settings_name_no_code_to_run(folders, tmp_path, monkeypatch, key):
    save_tiny(net := tmp_path / "net", "dinov2")
    (net / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    extra = {key: "kernels-community/flash-attn", "auto_map": {"AutoModel": "mine.Model", "AutoConfig": "mine.Config"}}
    (net / "config.json").write_text(json.dumps(json.loads((net / "config.json").read_text()) | extra))
    monkeypatch.setattr("transformers.modeling_utils.lazy_import_flash_attention", pytest.fail)
    assert acclimate.adapt(*folders, backbone=net).summary["n_images"] == 36 and not (tmp_path / "ran").exists()


def test_a_model_holds_no_thumbnails(folders, tmp_path):
    acclimate.adapt(*folders, backbone="lbp", method="tclr", params={"neighbors": "pixels"}, out=tmp_path / "run")
    tensors = safetensors.numpy.load_file(tmp_path / "run/model.acclimate").values()
    assert {tensor.shape[1] for tensor in tensors if tensor.ndim == 2} == {944, 384, 944 + 384}
