"""Edits, runs that meet, closed doors, and small files that unpack to a great deal."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PureWindowsPath

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
from pyarrow import parquet
from samples import shifted_blobs

import acclimate
from acclimate.data.read import read_domain
from acclimate.model.recipe import Recipe
from acclimate.runtime.shell import _for_windows
from acclimate.storage import files

Xs, ys, Xt, yt = shifted_blobs()


@pytest.fixture
def result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("rows.npy", Xt)
    return acclimate.adapt((Xs, ys), Xt, method="source-only", out="run")


@pytest.mark.parametrize("name", ["predictions.csv", "summary.json", "report.html"])
def test_an_edited_output_stops_a_rerun(result, name):
    path = Path("run", name)
    path.write_bytes(edited := path.read_bytes()[:-2] + b"9\n")
    with pytest.raises(acclimate.InputError, match=f"{name} was changed"):
        acclimate.adapt((Xs, ys), Xt, out="run")
    assert path.read_bytes() == edited


def test_other_edits_survive_too(result, cli):
    edits = {}
    for name in ("to-label.csv", "audit.csv", "report.html"):
        path = Path("run", name)
        path.write_text(edits.setdefault(path, "".join(path.read_text().splitlines(True)[:-1])))
    acclimate.adapt((Xs, ys), Xt, out="run", report=False)
    assert {path: path.read_text() for path in edits} == edits and Path("run/audit-2.csv").is_file()

    command = "predict", "run/model.acclimate", "rows.npy", "--out", "new.csv"
    assert [cli(*command).code for _ in range(2)] == [0, 0]
    Path("new.csv").write_text(corrected := Path("new.csv").read_text().replace("\n0,0,", "\n0,2,"))
    assert "was changed" in cli(*command).err and Path("new.csv").read_text() == corrected


def test_predictions_of_unknown_history_are_kept_beside_the_new(result):
    Path("run/.acclimate-outputs.json").unlink()
    Path("run/predictions.csv").write_text(old := Path("run/predictions.csv").read_text().replace("\n0,0,", "\n0,2,"))
    result.save("run")
    assert [path.read_text() for path in Path("run").glob("predictions.earlier-*.csv")] == [old]


def test_two_runs_into_one_folder_never_mix(tmp_path):
    results = [acclimate.adapt((Xs, ys), Xt[:n], method="source-only", report=False) for n in (30, 50)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(25):
            list(pool.map(lambda result: result.save(tmp_path), results))
            n_target = json.loads((tmp_path / "summary.json").read_text())["n_target"]
            assert n_target == len(pd.read_csv(tmp_path / "predictions.csv"))


def test_an_output_that_is_opened_during_the_run_does_not_lose_it(result, monkeypatch):
    before = Path("run/summary.json").read_bytes()
    monkeypatch.setattr(files, "is_held_open", lambda path: path.name == "predictions.csv")
    with pytest.raises(acclimate.InputError, match=r"predictions\.csv is open in another program.*unsaved-"):
        acclimate.adapt((Xs, ys), Xt[:30], out="run")
    [spare] = Path("run").glob("unsaved-*")
    assert len(pd.read_csv(spare / "predictions.csv")) == 30 and Path("run/summary.json").read_bytes() == before


def test_windows_paths_and_commands(monkeypatch):
    monkeypatch.setattr(os.path, "relpath", lambda *_: PureWindowsPath("D:/net").relative_to("C:/run"))
    assert Recipe("folder", "D:/net", "", 224).written_in(Path()).name == "D:/net"
    words = {r"C:\a": r"C:\a", "R&D": '"R&D"', "4,3": '"4,3"', "my photos\\": '"my photos\\\\"', "$5 o'k": "'$5 o''k'"}
    assert {word: _for_windows(word) for word in words} == words


@pytest.mark.parametrize("unbuffered", ["1", ""])
def test_predict_fails_on_a_full_disk_or_a_closed_pipe(result, unbuffered):
    np.save("rows.npy", np.tile(Xt, (50, 1)))
    limited = "import resource, acclimate.cli as c; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); c.main()"
    command = [sys.executable, "-B", "-c", limited, "predict", "run/model.acclimate", "rows.npy"]
    reader, writer = os.pipe()
    os.close(reader)
    with Path("out.csv").open("wb") as file, os.fdopen(writer, "wb") as pipe:
        for output in (file, pipe):
            environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
            run = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True, env=environment)
            assert run.returncode == 2 and run.stderr.startswith("Error: Cannot write") and run.stderr.count("\n") == 1


def test_a_closed_folder_gets_one_message(folders, tmp_path, monkeypatch):
    def refusing(call):
        def refuse(path=".", *arguments, **options):
            if "closed" in str(path).removeprefix(str(tmp_path)) or "lost+found" in str(path):
                raise PermissionError(13, "Permission denied", str(path))
            return call(path, *arguments, **options)

        return refuse

    (folders[1] / "lost+found").mkdir()
    for name in ("stat", "scandir", "listdir", "mkdir"):  # Real permissions would not stop root.
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    closed = tmp_path / "closed"
    monkeypatch.setenv("ACCLIMATE_CACHE", str(closed))
    assert "could not be" in acclimate.adapt(*folders, backbone="pixel-sketch").summary["notes"][0]
    for job in (
        lambda: acclimate.adapt(closed, folders[1]),
        lambda: acclimate.adapt(*folders, labels=closed / "labels.csv"),
        lambda: acclimate.adapt(*folders, out=closed / "run"),
        lambda: acclimate.embed(folders[0], out=closed / "a.npz"),
        lambda: acclimate.evaluate(closed / "a.csv", folders[1]),
        lambda: acclimate.load(closed / "model.acclimate"),
    ):
        with pytest.raises(acclimate.InputError, match="Permission denied"):
            job()


def write_hdf5_struct(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_group("data").create_dataset("X", (500, 1000), "f8", chunks=True)


def write_hdf5_cell(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cell"] = np.array([file.create_dataset("#refs#/a", (50, 50), "f8").ref] * 200, h5py.ref_dtype)


def write_shared_text(path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(2000, "i4"), ["x" * 2000])
    parquet.write_table(pa.table({"id": texts, "f": np.zeros(2000)}), path, store_schema=False)


def write_long_cells(path):
    book = openpyxl.Workbook()
    for _ in range(200):
        book.active.append(["x" * 20000, 1])
    book.save(path)


def write_archive(path):
    (folder := path.parent / "packed").mkdir()
    (folder / "a.png").write_bytes(bytes(4_000_000))
    shutil.make_archive(path.parent / "a", "zip" if path.suffix == ".zip" else "gztar", folder)


@pytest.mark.parametrize(
    "name, write",
    [
        ("a.mat", lambda path: scipy.io.savemat(path, {"data": {"X": np.zeros((500, 1000))}}, do_compression=True)),
        ("a.mat", write_hdf5_struct),
        ("a.mat", write_hdf5_cell),
        ("a.npz", lambda path: np.savez_compressed(path, X=np.zeros((1000, 1000), "u1"))),
        ("a.parquet", write_shared_text),
        ("a.xlsx", write_long_cells),
        ("a.zip", write_archive),
        ("a.tar.gz", write_archive),
    ],
)
def test_no_small_file_gets_past_the_size_limit(tmp_path, monkeypatch, name, write):
    write(tmp_path / name)
    monkeypatch.setenv("ACCLIMATE_MAX_INPUT_GB", "0.002")
    assert (tmp_path / name).stat().st_size < 50_000
    with pytest.raises(acclimate.InputError, match="ACCLIMATE_MAX_INPUT_GB"):
        read_domain(tmp_path / name)


def test_scores_grow_in_line_with_the_classes():
    sizes = [len(json.dumps(acclimate.evaluate(np.arange(n), np.arange(n)))) for n in (300, 1200)]
    assert sizes[1] < 5 * sizes[0]
