"""A researcher's own method in `bench` and `compare`, the papers' presets, and the tests of significance."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import shifted_blobs
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid

import acclimate
from acclimate.benchmark.suite import DomainFile, Row, Setting, Suite
from acclimate.benchmark.typesetting import Table
from acclimate.scores.significance import holm, mcnemar, wilcoxon

DOCS = Path(__file__).parents[1] / "docs"
Xs, ys, Xt, yt = shifted_blobs(noise=3)


class Centroids(BaseEstimator):
    def __init__(self, turn=0):
        self.turn = turn

    def fit(self, X, y, sample_domain):
        assert (y[sample_domain < 0] == -1).all()
        self.inner_ = NearestCentroid().fit(X[sample_domain >= 0], y[sample_domain >= 0])
        return self

    def predict(self, X):
        return (self.inner_.predict(X) + self.turn) % 3


@pytest.fixture
def bench(tmp_path):
    np.savez(tmp_path / "S.npz", X=Xs, y=ys)
    np.savez(tmp_path / "T.npz", X=Xt, y=yt)
    (tmp_path / "toy.toml").write_text('title = "Toy"\nprotocol = ""\ndomains = { S.path = "S.npz", T.path = "T.npz" }')
    return lambda **options: acclimate.bench(tmp_path / "toy.toml", data=tmp_path, out=tmp_path / "out", **options)


def test_the_guide_runs_as_written(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (_, module), *blocks = re.findall(r"```(sh|python)\n(.*?)```", (DOCS / "guides/own-method.md").read_text(), re.S)
    Path("centres.py").write_text(module)
    names = {}
    for kind, block in blocks:
        if kind == "python":
            exec(block, names)
        else:
            assert "MovingCentres" in cli(*shlex.split(block)[1:]).out
    summary = names["found"].summary.set_index("method")
    assert summary.index.tolist() == ["source-only", "MovingCentres", "coral", "auto", "one round"]
    assert summary["accuracy"]["MovingCentres"] > summary["accuracy"]["source-only"]
    assert summary["p"]["source-only"] < 0.05
    latex = Path("bench-results/sites/results.tex").read_text(encoding="utf-8")
    assert f"& {100 * summary['accuracy']['one round']:.1f} &" in latex and r"A$\rightarrow$B" in latex


def test_a_foreign_method_scores_as_it_does_alone_and_is_never_stale(bench):
    for turn in (0, 1):
        found = bench(methods=[Centroids(turn)], tasks="S>T").summary.set_index("method")["accuracy"]
        direct = Centroids(turn).fit(*acclimate.stack(Xs, ys, Xt)).predict(Xt)
        assert found["Centroids"] == pytest.approx(np.mean(direct == yt))
    bench(methods=[Centroids()], tasks="T>S")
    assert bench(methods="sa").runs.query("method == 'Centroids'")["task"].tolist() == ["T>S"]
    swept = bench(methods=[Centroids], sweep={"estimator__turn": [0, 1]}).summary
    assert swept["accuracy"][1] > 0.5 > swept["accuracy"][2]


def test_the_table_keeps_earlier_runs_that_can_be_compared(bench, tmp_path):
    bench(methods="sa", tasks="S>T")
    found = bench(methods="coral").summary.set_index("method")
    assert found["n_tasks"].to_dict() == {"source-only": 2, "sa": 1, "coral": 2}
    assert found.loc["sa", ["accuracy", "p"]].isna().all()  # A mean over other tasks would mislead.
    np.savez(tmp_path / "T.npz", X=Xt + 1, y=yt)
    assert bench(methods="tca", tasks="T>S").summary["method"].tolist() == ["source-only", "tca"]
    assert bench(methods="sa", tasks="T>S").summary["method"].tolist() == ["source-only", "tca", "sa"]


def test_a_suite_file_cannot_name_code(bench, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "planted.py").write_text("raise SystemExit")
    with (tmp_path / "toy.toml").open("a") as file:
        file.write('\nrows = [{ method = "planted:Thing" }]')
    for methods in ((), "Thing"):
        with pytest.raises(acclimate.InputError, match="no method named"):
            bench(methods=methods)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"methods": "nowhere:Thing"}, "Cannot import"),
        ({"methods": "json:JSONDecoder"}, "no estimator"),
        ({"methods": [LogisticRegression()]}, "takes no sample_domain"),
        ({"methods": [Centroids(), Centroids(1)]}, "Two of the methods"),
        ({"methods": [Centroids(0.5)]}, "one of the labels"),
        ({"methods": {"source-only": Centroids()}}, "already has a row"),
        ({"methods": "sa", "preset": "paper"}, "have a preset"),
        ({"methods": "sa", "against": "tca"}, "against"),
    ],
)
def test_mistakes_are_named(bench, options, message):
    with pytest.raises(acclimate.InputError, match=message):
        bench(**options)


def test_skadas_estimators_run_by_name(bench, tmp_path):
    code = """
import acclimate, numpy as np, skada
S, T = np.load("S.npz"), np.load("T.npz")
X, y, domains = acclimate.stack(S["X"], S["y"], T["X"])
direct = np.mean(skada.CORAL().fit(X, y, sample_domain=domains).predict(T["X"]) == T["y"])
found = acclimate.bench("toy.toml", data=".", methods="skada:CORAL", tasks="S>T").summary
assert abs(found["accuracy"][1] - direct) < 1e-12 and found["method"][1] == "CORAL", found
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr


def test_a_preset_stands_beside_the_default(bench, folders, cli, tmp_path):
    runs = bench(methods="fda,sa", preset="paper", tasks="S>T").runs.set_index("method")
    assert [json.loads(runs["params"][row])["prior"] for row in ("fda", "fda-paper")] == ["identity", "zero"]
    assert acclimate.make_method("fda", preset="paper", prior="identity").prior == "identity"
    options = "--method", "tclr", "--preset", "paper", "--backbone", "pixels", "--out", tmp_path / "run"
    assert cli("adapt", *folders, *options).code == 0
    assert json.loads((tmp_path / "run/summary.json").read_text())["params"]["neighbors"] == "pixels"
    summary = acclimate.adapt((Xs, ys), Xt, method="tclr", preset="paper").summary
    assert summary["params"]["neighbors"] == "features" and "need the images" in summary["notes"][0]


def test_compare_ranks_only_what_the_evidence_can():
    easy = shifted_blobs()
    methods = {"right": Centroids(), "wrong": Centroids(1)}
    tied = acclimate.compare(easy[:2], easy[2:], methods=methods)
    assert tied.best is None and "cannot rank" in tied.verdict and "wrong" not in tied.verdict
    assert tied.agreement.loc["right", "wrong"] == 0 and tied.agreement.loc["right", "right"] == 1
    assert tied.table["accuracy"]["right"] == tied.results["right"].correct.mean()
    blind = acclimate.compare(easy[:2], easy[2], methods=methods)
    assert blind.best is None and "accuracy" not in blind.table
    pd.testing.assert_frame_equal(blind.table[["low", "high"]], tied.table[["low", "high"]])

    source, target = (easy[0], (easy[1] + 2) % 3), (easy[0] + 0.01, easy[1])  # Only turning the labels back is right.
    assert acclimate.compare(source, target, methods={"turned": Centroids(1)}).best == "turned"


def test_compare_embeds_each_image_once(folders, cli):
    found = acclimate.compare(*folders, methods="sa,auto", backbone="hog")
    assert [result.summary["n_cached"] for result in found.results.values()] == [0, 36, 36]
    printed = json.loads(cli("compare", *folders, "--methods", "sa", "--backbone", "hog", "--json").out)
    assert printed["methods"]["sa"]["accuracy"] == pytest.approx(found.table["accuracy"]["sa"])


def test_evaluate_and_adapt_score_the_same_items(tmp_path):
    labels = {str(row): yt[row] for row in range(0, len(yt), 4)}
    for method in ("source-only", "auto"):
        result = acclimate.adapt((Xs, ys), (Xt, yt), labels=labels, method=method, out=tmp_path, report=False)
        for predictions in (tmp_path / "predictions.csv", result.predictions, result.model.predict_table(Xt)):
            scores = acclimate.evaluate(predictions, yt)
            assert (scores["n_scored"], scores["accuracy"]) == (len(yt) - len(labels), result.summary["accuracy"])
    with pytest.raises(acclimate.InputError, match="labelled by you"):
        acclimate.evaluate(result.predictions, labels)


def test_significance_against_closed_forms():
    right = np.arange(10) < 8
    assert mcnemar(right, np.arange(10) < 2) == pytest.approx(2 / 2**6) and mcnemar(right, right) == 1
    assert wilcoxon(np.arange(1, 7) * 2, np.arange(1, 7)) == pytest.approx(2 / 2**6)
    assert wilcoxon([0.9] * 20, [0.8] * 20) == 1  # Seeds that change nothing are no evidence.
    assert holm([0.04, 0.01, 0.011], 3).tolist() == pytest.approx([0.04, 0.03, 0.03])


def test_a_name_stays_text_in_latex():
    row = Table([["Method", "x"], [r"[a] \input{b}_50% & c", "1 ± 2"]]).latex().splitlines()[4]
    assert row == r"{[}a] \textbackslash{}input\{b\}\_50\% \& c & 1 $\pm$ 2 \\"


def test_every_key_of_a_suite_is_documented():
    page = (DOCS / "suites.md").read_text(encoding="utf-8")
    keys = [field.name for kind in (Suite, DomainFile, Row, Setting) for field in fields(kind)]
    assert [key for key in keys if f"`{key}`" not in page] == []
