"""What changes when inputs are large, tested by lowering the sizes at which it does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import shifted_blobs
from scipy.spatial.distance import cdist

import acclimate
from acclimate.features import embedding
from acclimate.methods.auto import estimator
from acclimate.numerics import cells


@pytest.fixture(autouse=True)
def small_cells(monkeypatch):
    monkeypatch.setattr(cells, "EXACT_UP_TO", 100)
    monkeypatch.setattr(cells, "_ROWS_A_CELL", 32)


def test_cells_find_nearly_all_true_neighbours_in_any_order():
    pool = shifted_blobs(n_classes=20, per_class=100, noise=1.5)[0]
    indices, distances = cells.Cells(pool, 5).nearest(pool, skip=np.arange(len(pool)))
    literal = cdist(pool, pool, "sqeuclidean") + np.diag(np.full(len(pool), np.inf))
    np.testing.assert_allclose(distances, np.take_along_axis(literal, indices, 1), atol=1e-9)
    assert np.mean(indices == literal.argsort(axis=1)[:, :5]) > 0.98
    order = np.random.default_rng(0).permutation(len(pool))
    shuffled = cells.Cells(pool[order], 6).nearest(pool[:50])[0]
    assert order[shuffled].tolist() == np.column_stack([range(50), indices[:50]]).tolist()


def test_cells_cope_with_rows_that_are_all_the_same():
    indices, distances = cells.Cells(np.ones((500, 3)), 4).nearest(np.ones((500, 3)), skip=np.arange(500))
    assert not distances.any() and not (indices == np.arange(500)[:, None]).any()


def test_auto_fits_a_sample_of_a_huge_target_and_keeps_its_labels(monkeypatch):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=10, per_class=200, width=30, shift=2, noise=2)
    given = np.where(np.arange(len(yt)) % 400 == 0, (yt + 1) % 10, -1)
    whole = acclimate.adapt((Xs, ys), (Xt, yt), labels=given)
    monkeypatch.setattr(estimator, "MOST_FITTED_ROWS", 800)
    sampled = acclimate.adapt((Xs, ys), (Xt, yt), labels=given)
    assert len(sampled.estimator.predictor_.head.pool) <= 805
    assert sampled.summary["accuracy"] >= whole.summary["accuracy"] - 0.01
    assert sampled.predictions["label"][::400].tolist() == given[::400].tolist()


def test_windows_give_the_same_files_even_if_some_are_all_unreadable(folders, tmp_path, cli, monkeypatch):
    for name in ("0.jpg", "1.jpg", "2.jpg", "green/a.jpg", "green/b.jpg", "green/c.jpg", "z1.jpg", "z2.jpg", "z3.jpg"):
        (folders[1] / name).write_text(name)
    acclimate.adapt(*folders, backbone="pixels", out=tmp_path)
    cli("embed", folders[1], "--backbone", "pixels", "--out", tmp_path / "whole.npz")
    monkeypatch.setattr(embedding, "WINDOW", 2)
    cli("embed", folders[1], "--backbone", "pixels", "--out", tmp_path / "windows.npz")
    cli("predict", tmp_path / "model.acclimate", folders[1], "--out", tmp_path / "windows.csv")
    assert (tmp_path / "windows.csv").read_text() == (tmp_path / "predictions.csv").read_text()
    np.testing.assert_equal(*(dict(np.load(tmp_path / name)) for name in ("whole.npz", "windows.npz")))


@pytest.mark.parametrize(
    "command", ["embed {} --backbone pixels --out f.npz", "predict model.acclimate {} --out p.csv"]
)
def test_embed_and_predict_hold_no_features_of_earlier_images(folders, tmp_path, cli, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(embedding, "WINDOW", 20)
    acclimate.adapt(*folders, backbone="pixels", out=tmp_path)
    for number in range(1000):
        Image.new("RGB", (2, 2), number).save(f"{number}.bmp")
    peaks = []
    for count in (500, 1000):
        pd.DataFrame({"path": [f"{number}.bmp" for number in range(count)]}).to_csv("list.csv")
        tracemalloc.start()
        assert cli(*command.format("list.csv").split()).code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 500 * 3072 * 4 / 5
