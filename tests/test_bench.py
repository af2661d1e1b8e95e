import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from samples import shifted_blobs

import acclimate
from acclimate.benchmark import runner
from acclimate.benchmark.datasets import LabelledSet
from acclimate.benchmark.splits import draw_split
from acclimate.benchmark.suite import SUITES, Setting, load_suite, plan

Xs, ys, Xt, yt = shifted_blobs(noise=3)


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "data/toy").mkdir(parents=True)
    text = 'title = "Toy"\nprotocol = "Blobs."\nper_class = true\n'
    text += 'rows = [{ method = "tclr", published = 12.3 }, { method = "sc" }]\n[common]\nseeds = 2\n'
    for name, X, y in (("S", Xs, ys), ("T", Xt, yt)):
        np.savez(path := tmp_path / f"data/toy/{name}.npz", X=X, y=y)
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        text += f'[domains.{name}]\npath = "toy/{name}.npz"\ndownload = "toy/{name}.npz"\nsha256 = "{digest}"\n'
    (tmp_path / "toy.toml").write_text(text)
    return tmp_path / "toy.toml", "--out", tmp_path / "out"


def test_tables_hold_what_a_direct_fit_gives(cli, suite, tmp_path):
    page = cli("bench", *suite, "--data", tmp_path / "data").out
    runs = pd.read_csv(tmp_path / "out/results.csv").set_index(["method", "task", "seed"])
    direct = acclimate.TCLR().fit(*acclimate.stack(Xs, ys, Xt)).score(Xt, yt)
    assert len(runs) == 12 and runs["accuracy"]["tclr", "S>T", 1] == pytest.approx(direct)
    assert page.strip() == (tmp_path / "out/results.md").read_text().strip()
    for expected in (
        "Blobs.",
        "no adaptation",
        f"| tclr | {100 * direct:.1f} |",
        "± 0.0 | 12.3 |",
        "Seeds 0 to 1",
        "numpy",
    ):
        assert expected in page
    assert (tmp_path / "out/convergence.png").read_bytes().startswith(b"\x89PNG")


def test_it_resumes_but_not_across_different_data(cli, suite, tmp_path, monkeypatch):
    calls, run = [], runner.run_trial
    monkeypatch.setattr(runner, "run_trial", lambda job, *rest: calls.append(job.row.name) or run(job, *rest))
    command = "bench", *suite, "--data", tmp_path / "data/toy", "--tasks", "S>T", "--seeds", 1
    cli(*command, "--methods", "tclr")
    with (tmp_path / "out/runs.jsonl").open("a") as log:
        log.write('\n{"key": "cut short')
    for _ in range(2):
        cli(*command, "--methods", "tclr,sa")
    assert calls == ["source-only", "tclr", "sa"]
    np.savez(tmp_path / "data/toy/T.npz", X=Xt + 1, y=yt)
    cli(*command, "--methods", "sa")
    assert calls[3:] == ["source-only", "sa"]


def test_a_sweep(cli, suite, tmp_path):
    run = cli("bench", *suite, "--data", tmp_path / "data", "--sweep", "weights=equal,(0.9,0.1)", "--seeds", 1)
    summary = pd.read_csv(tmp_path / "out/sweep-weights-summary.csv", keep_default_na=False)
    assert run.code == 0 and summary["swept"].tolist() == ["", "equal", "(0.9,0.1)"]
    assert (tmp_path / "out/sweep-weights.png").is_file()
    assert "No chosen method" in cli("bench", *suite, "--sweep", "nothing=1").err


def test_data_is_fetched_and_checked(cli, suite, tmp_path, monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "data"))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("ACCLIMATE_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    try:
        intact = (tmp_path / "data/toy/T.npz").read_bytes()
        (tmp_path / "data/toy/T.npz").write_bytes(intact + b"!")
        refused = cli("bench", *suite)
        assert refused.code == 2 and "SHA256" in refused.err
        (tmp_path / "data/toy/T.npz").write_bytes(intact)
        assert cli("bench", *suite).code == 0
    finally:
        server.shutdown()
        server.server_close()
    assert cli("bench", *suite).code == 0  # from the cache


def test_a_split_follows_its_setting():
    rows = LabelledSet(*shifted_blobs(n_classes=5)[:1], np.repeat(list("abcde"), 20))
    setting = Setting(classes=["a", "b"], source_unknown=["c", "d"], target_unknown=["e"], labels_per_class=3)
    split = draw_split(rows, rows, setting, 8, seed=0)
    assert pd.Series(split.source.y[split.drawn]).value_counts().to_dict() == {"unknown": 16, "a": 8, "b": 8}
    assert pd.Series(split.given).value_counts().to_dict() == {"": 54, "a": 3, "b": 3}
    assert set(split.target.y) == set("abe") and (split.given == split.target.y).sum() == 6


@pytest.mark.parametrize("name", SUITES)
def test_every_suite_names_real_methods_and_parameters(name):
    suite = load_suite(name)
    assert {job.row.name for job in plan(suite, {}, [], [], 1, None)} > {row.name for row in suite.rows}


def means(cli, data, tmp_path, name, *options):
    assert cli("bench", name, "--data", data, "--out", tmp_path, *options).code == 0
    return pd.read_csv(tmp_path / "results-summary.csv").set_index(["setting", "method"]).mul(100)


def test_published_surf_figures(cli, data, tmp_path):
    methods = "1nn,pca,tca,jda,jgsa,gfk,tclr,tclr-sqrt"
    found = means(cli, data, tmp_path, "office-caltech-surf", "--methods", methods).loc["main", "accuracy"]
    assert found[["1nn", "pca", "tca", "jda"]].tolist() == pytest.approx([31.4, 43.6, 46.2, 46.3], abs=0.5)
    assert (found[["jgsa", "gfk", "tclr", "tclr-sqrt"]] >= [49.3, 44, 47.5, 51]).all()


def test_lmllc_on_its_three_tasks(cli, data, tmp_path):
    assert means(cli, data, tmp_path, "lmllc", "--methods", "lmllc")["accuracy"]["main", "lmllc"] >= 45


def test_fda_on_office31(cli, data, tmp_path):
    options = "--methods", "fda", "--backbone", "dinov2-small", "--settings", "open,open-labels,no-examples"
    found = means(cli, data, tmp_path, "office31-open", *options).xs("fda", level="method")
    assert found["os"]["open"] >= 93 and found["hos"]["open"] >= 91.5
    assert found["hos"]["no-examples"] >= 93 and found["os"]["open-labels"] >= 94.5


def test_fda_finds_unknowns_of_any_split_with_otsus_outliers(cli, data, tmp_path):
    options = "--methods", "fda-otsu", "--backbone", "dinov2-small", "--settings", "open-random", "--seeds", 4
    assert means(cli, data, tmp_path, "office31-open", *options)["hos"]["open-random", "fda-otsu"] >= 85


def test_few_shot_on_office31_surf(cli, data, tmp_path):
    options = "--methods", "mmf,arct", "--settings", "main", "--seeds", 1
    found = means(cli, data, tmp_path, "office31-few-shot", *options).loc["main", "accuracy"]
    assert found["mmf"] >= 43 and found["arct"] >= 42.5


@pytest.mark.parametrize(
    "setting, counts",
    [
        ({"mix": "partial"}, [40, 40]),
        ({"target_rows": 20, "mix": "partial"}, None),
        ({"classes": ["0"], "target_unknown": ["1"], "unknown_share": 0.2}, [40, 10]),
    ],
)
def test_a_target_is_reshaped(setting, counts):
    X, y, _, _ = shifted_blobs(n_classes=6, per_class=40)
    target = draw_split(*[LabelledSet(X, y.astype(str))] * 2, Setting(**setting), None, 0).target
    found = pd.Series(target.y).value_counts().tolist()
    assert found == counts if counts else len(found) == 2 and sum(found) == 20


def test_unseen_classes_reach_no_fit():
    rows = LabelledSet(np.arange(40.0)[:, None], (np.arange(40) % 10).astype(str))
    split = draw_split(rows, rows, Setting(unseen_classes=0.3), None, 0)
    assert set(split.source.y) == set(split.target.y) == set(rows.y) - set(split.source.held_out.y)
    assert set(split.source.held_out.y) == set(split.target.held_out.y) and len(split.target.held_out.y) == 12


def test_centring_is_of_each_domain():
    method = acclimate.Baseline(preprocess="centre").fit(*acclimate.stack(np.abs(Xs), ys, np.abs(Xt)))
    unit = np.abs(Xt) / np.linalg.norm(Xt, axis=1, keepdims=True)
    np.testing.assert_allclose(method.predictor_.transform(np.abs(Xt)), unit - unit.mean(axis=0), atol=1e-6)


def test_random_class_splits_and_labels_are_drawn_as_asked():
    rows = LabelledSet(np.zeros((400, 1)), np.repeat(list("abcdefgh"), 50))
    splits = [draw_split(rows, rows, Setting(class_split=[3, 2, 2], random_labels=20), None, seed) for seed in (0, 1)]
    for split in splits:
        assert (len(set(split.source.y)), np.sum(split.source.y == "unknown"), len(set(split.target.y))) == (4, 100, 5)
        assert np.sum(split.given != "") == 20 and len(split.scored.y) == 230
    assert set(splits[0].target.y) != set(splits[1].target.y)
    assert len(set(draw_split(rows, rows, Setting(mix="half"), None, 0).target.y)) == 4


def test_strays_come_from_the_domains_that_no_task_uses(cli, tmp_path):
    for name, X, y in ("S", Xs, ys), ("T", Xt, yt), ("other", Xt + 100, yt):
        np.savez(tmp_path / f"{name}.npz", X=X, y=y)
    (tmp_path / "strays.toml").write_text(
        'title = ""\nprotocol = ""\nrows = [{ method = "auto" }]\n[common]\ntasks = ["S>T"]\nstray_share = 0.1\n'
        + "".join(f'[domains.{name}]\npath = "{name}.npz"\n' for name in ("S", "T", "other"))
    )
    assert cli("bench", tmp_path / "strays.toml", "--data", tmp_path, "--out", tmp_path / "out").code == 0
    assert pd.read_csv(tmp_path / "out/results.csv")["n_scored"].tolist() == [67, 67]


def test_halves_never_overlap():
    rows = LabelledSet(np.arange(40.0)[:, None], np.arange(40).astype(str))
    first, second = (draw_split(rows, rows, Setting(halves="unseen"), None, seed) for seed in (0, 1))
    assert set(first.target.y) == set(second.scored.y) == set(rows.y) - set(first.scored.y)
    split = draw_split(rows.take(np.arange(40) < 2), rows, Setting(halves="no-shift"), None, 0)
    assert sorted([*split.source.y, *split.target.y]) == sorted(rows.y)


def test_the_default_method_on_unknowns_and_a_useless_source(cli, data, tmp_path):
    settings = "open/office31-dino,useless-source/office31-dino"
    run = cli("bench", "auto", "--data", data, "--out", tmp_path, "--settings", settings, "--tasks", "A>W,A+D-labels>W")
    assert "| HOS in % | office31-dino |" in run.out and "| Goal | 94.5 |" in run.out
    runs = pd.read_csv(tmp_path / "results.csv").set_index(["task", "method"])
    assert min(runs["hos"]["A>W", "auto"], runs["hos"]["A>W", "auto, unknown=yes"]) > 0.94
    useless = runs["accuracy"]["A+D-labels>W"]
    assert useless["auto"] > useless["auto, first source alone"] - 0.01 > useless["source-only"]


def test_the_estimate_and_the_suggestions_on_real_features(cli, data, tmp_path):
    task = "--data", data, "--tasks", "D>A", "--out"
    page = cli("bench", "trust", *task, tmp_path / "trust", "--settings", "partial/office31-dino").out
    [run] = pd.read_csv(tmp_path / "trust/results.csv").dropna(subset="low").itertuples()
    assert f"| All | 1 | 100.0 | {100 * (run.low - run.accepted_accuracy):.1f} |" in page

    options = "--settings", "main/office31-dino", "--sweep", "labels_per_class=3"
    assert cli("bench", "labelling", *task, tmp_path / "labelling", *options).code == 0
    found = pd.read_csv(tmp_path / "labelling/sweep-labels_per_class.csv").set_index("method")["accuracy"]
    assert found["suggested"] > found["random"] and (tmp_path / "labelling/sweep-labels_per_class.png").is_file()
