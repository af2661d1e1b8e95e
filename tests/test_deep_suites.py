"""The end-to-end suites, on small generated data in the layouts that their publishers distribute."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import STROKES, stroke, write_strokes
from scipy.io import savemat

from acclimate.benchmark.digits import read_digits
from acclimate.benchmark.suite import SUITES

QUICK = "\n[params.all]\nsteps = 100\nbatch_size = 12\naugment = false\n"


@pytest.fixture
def bench(cli, tmp_path):
    """Runs a suite as shipped, but for its size."""

    def run(name, *options, seeds=1, params=QUICK, edit=str):
        (path := tmp_path / f"{name}.toml").write_text(edit(SUITES[name].read_text()) + params)
        places = "--data", tmp_path / "data", "--out", tmp_path / "out"
        done = cli("bench", path, *places, "--backbone", "lenet", "--seeds", seeds, *options)
        assert done.code == 0, done.err
        return done, pd.read_csv(tmp_path / "out" / ("sweep-gamma.csv" if "--sweep" in options else "results.csv"))

    return run


def digits(seed, count=3):
    """Each digit is a stroke at its own angle."""
    rng, labels = np.random.default_rng(seed), np.arange(10 * count) % 10
    return np.stack([stroke(STROKES["flat"], rng).rotate(18 * label) for label in labels]), labels


@pytest.fixture
def digit_files(tmp_path):
    for folder in ("digits", "svhn"):
        (tmp_path / "data" / folder).mkdir(parents=True)
    for seed, name in enumerate(["mnist", "usps"]):
        (X, y), (X_test, y_test) = digits(seed), digits(seed + 2, count=2)
        np.savez(tmp_path / f"data/digits/{name}.npz", X_train=X, y_train=y, X_test=X_test, y_test=y_test)
    for part in ("train", "test"):
        X, y = digits(5)
        colour = np.moveaxis(X[..., None].repeat(3, axis=3), 0, -1)
        savemat(tmp_path / f"data/svhn/{part}_32x32.mat", {"X": colour, "y": np.where(y, y, 10)[:, None]})


def test_svhn_keeps_its_pictures_and_calls_ten_zero(digit_files, tmp_path):
    domain, (X, y) = read_digits(tmp_path / "data/svhn/test_32x32.mat", "svhn", "source"), digits(5)
    assert domain.labels == list(map(str, y)) and np.array_equal(np.stack(domain.images)[..., 1], X)


def test_digits_scores_test_sets_draws_maps_and_passes_over_absent_data(bench, digit_files, tmp_path):
    def mapped(text):
        return text.replace('tasks = ["M>MM"', 'mapped = ["source-only", "two-stream"]\ntasks = ["M>MM"')

    done, runs = bench("digits", "--tasks", "M>MM,S>M", "--methods", "two-stream", edit=mapped)
    assert "tasks of MM are left out" in done.err and runs["task"].tolist() == ["S>M"] * 2
    assert (20 * runs["accuracy"]).tolist() == pytest.approx((20 * runs["accuracy"]).round().tolist())
    assert runs["accuracy"].min() > 0.2 and (tmp_path / "out/t-sne.png").is_file()


def test_a_collapse_in_a_sweep_is_recorded_and_not_scored(bench, digit_files):
    done, runs = bench("digits", "--tasks", "U>M", "--methods", "two-stream", "--sweep", "gamma=1,1e39")
    assert runs["accuracy"].isna().tolist() == [False, False, True] and "collapsed" in runs["warnings"][2]
    assert "two-stream, gamma=1e39 (1)" in done.out


def test_digits_open(bench, digit_files, tmp_path):
    _, runs = bench("digits-open", "--tasks", "U>M", "--settings", "overlap-40")
    assert runs["hos"].notna().all() and len(runs) == 3
    assert set(pd.read_csv(tmp_path / "out/results-per-class.csv")["class"]) == {*"0123", "unknown"}


def test_office_home(bench, tmp_path):
    for seed, name in enumerate(["Art", "Clipart", "Product", "Real World"]):
        write_strokes(tmp_path / "data/OfficeHomeDataset_10072016" / name, seed)
    _, runs = bench("office-home", "--tasks", "A>R,C>P", "--methods", "with-source-geometry")
    assert len(runs) == 4 and runs["accuracy"].min() > 0.8


def test_visda_draws_a_tenth(bench, tmp_path):
    for seed, name in enumerate(["train", "validation"]):
        (write_strokes(tmp_path / "data/visda-2017" / name, seed, count=70) / "image_list.txt").touch()
    done, runs = bench("visda", "--methods", "dann")
    assert (21 * runs["accuracy"]).tolist() == pytest.approx((21 * runs["accuracy"]).round().tolist())
    assert "Mean of classes" in done.out and (tmp_path / "out/per-class.png").is_file()


def test_regdb_follows_each_trials_lists(bench, cli, tmp_path):
    root, (pictures, people) = tmp_path / "data/RegDB", digits(0, count=4)
    (root / "idx").mkdir(parents=True)
    for kind in ("Visible", "Thermal"):
        paths = [f"{kind}/{person + 1}/male front {i}.bmp" for i, person in enumerate(people)]
        for path, pixels in zip(paths, pictures, strict=True):
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels if kind == "Visible" else pixels // 2).save(root / path)
        for trial, part in product((1, 2), ("train", "test")):
            # In trial 2 the test pictures' labels are scrambled, which only a run that reads its lists can show.
            labels = np.arange(40) // 8 if (trial, part, kind) == (2, "test", "Thermal") else people // 2
            lines = [f"{paths[i]} {labels[i]}\n" for i in np.flatnonzero(people % 2 == (part == "test"))]
            (root / f"idx/{part}_{kind.lower()}_{trial}.txt").write_text("".join(lines))
    done, runs = bench("regdb", "--tasks", "V>T", "--methods", "two-stream", seeds=2)
    first, second = runs[runs["method"] == "two-stream"].itertuples()
    assert first.map > 0.6 > second.map and min(first.seen_map, second.seen_map) > 0.6
    assert "Seen, mAP" in done.out and (tmp_path / "out/cmc.png").is_file()

    lists = [root / f"idx/{name}_1.txt" for name in ("train_visible", "train_thermal", "test_thermal", "test_visible")]
    cli("adapt", *lists[:2], "--backbone", "pixels", "--out", tmp_path / "run")
    assert (
        "on 20 queries" in cli("match", tmp_path / "run/model.acclimate", *lists[2:], "--out", tmp_path / "m.csv").out
    )
