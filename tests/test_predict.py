"""What `predict` takes and writes, and its verdict on drift."""

import io
import itertools
import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs

import acclimate
from acclimate.features import embedding
from acclimate.trust.drift import Watch, _mean_cosine

MODEL = "run/model.acclimate"


@pytest.fixture
def run(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return acclimate.adapt("source", "target", backbone="pixels", out="run", report=False)


@pytest.fixture(scope="module")
def blobs():
    """A model fitted on a quarter of the target, and the rest of it."""
    Xs, ys, Xt, yt = shifted_blobs(n_classes=4, per_class=400, width=24, noise=1.0)
    fitted = np.arange(len(Xt)) % 4 == 0
    return acclimate.adapt((Xs[::8], ys[::8]), Xt[fitted], report=False).model, Xt[~fitted], yt[~fitted]


def ids(run):
    assert run.code == 0, run.err
    return pd.read_csv(io.StringIO(run.out))["id"].tolist()


def verdict(model, rows):
    return acclimate.predict(model, rows).summary["verdict"]


def test_several_inputs_keep_their_order_and_have_distinct_ids(run, cli):
    Path("source/list.csv").write_text("path\nblue/blue1.png\n")
    found = ids(cli("predict", MODEL, "target/red", "source/green/green0.png", "source/list.csv", "source/red/"))
    reds = [[f"{domain}/red/red{i}.png" for i in range(6)] for domain in ("target", "source")]
    assert found == [*reds[0], "source/green/green0.png", "source/blue/blue1.png", *reds[1]]
    assert ids(cli("predict", MODEL, "target/red"))[0] == "red0.png"


@pytest.mark.parametrize("words", [[], ["-"]])
@pytest.mark.parametrize(
    "listing, encoding",
    [("{}\n{}\n", "utf-8"), ("{}\0{}\0", "utf-8"), ('"{}"\r\n\r\n{} ', "utf-8-sig"), ("{}\r\n{}\r\n", "utf-16")],
)
def test_a_list_on_standard_input(run, cli, monkeypatch, listing, encoding, words):
    paths = [Path("target/red/red0.png").rename("target/é, 1.png").as_posix(), "source/blue/blue0.png"]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(listing.format(*paths).encode(encoding))))
    assert ids(cli("predict", MODEL, *words)) == paths


def test_bad_input_stops_it_before_any_work(run, cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"\n")))
    for words, message in [
        ("-", "lists no paths"),
        ("target tagret", "no file or folder tagret"),
        ("target --top 1", "at least 2"),
        ("target --out p.xlsx", "Cannot write predictions as .xlsx"),
        ("target --out run/summary.json", "Cannot write predictions as .json"),
        ("target run/predictions.csv --out run/predictions.csv", "is also an input"),
    ]:
        done = cli("predict", MODEL, *words.split())
        assert (done.code, done.out) == (2, "") and message in done.err


@pytest.mark.parametrize(
    "name, read", [("p.jsonl", lambda p: pd.read_json(p, lines=True)), ("p.parquet", pd.read_parquet)]
)
def test_each_format_holds_the_same_table(run, cli, monkeypatch, name, read):
    monkeypatch.setattr(embedding, "WINDOW", 7)
    Path("target/red/torn.png").write_bytes(b"torn")
    for out in ("p.csv", name) * 2:
        assert cli("predict", MODEL, "target", "--out", out, "--top", 3).code == 0
    expected, found = pd.read_csv("p.csv").fillna({"note": ""}), read(name)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert found["label"].isna().tolist() == [False] * 18 + [True]
    assert acclimate.evaluate(name, "target")["accuracy"] == 1


@pytest.mark.parametrize("name", ["mine.jsonl", "mine.parquet"])
def test_a_users_file_of_the_same_format_is_not_replaced(run, cli, name):
    table = pd.DataFrame({"id": ["a"], "label": ["b"]})
    table.to_parquet(name) if name.endswith("parquet") else table.to_json(name, orient="records", lines=True)
    assert "would be lost" in cli("predict", MODEL, "target", "--out", name).err


@pytest.mark.parametrize("unknown, kind", [("no", "i"), ("yes", "O")])
def test_whole_number_labels_stay_so_unless_some_class_is_text(tmp_path, unknown, kind):
    Xs, ys, Xt, _ = shifted_blobs(n_classes=4)
    model = acclimate.adapt((Xs[ys < 3], ys[ys < 3]), Xt, unknown=unknown).model
    table = acclimate.predict(model, Xt, out=tmp_path / "p.parquet").table
    labels = pd.read_parquet(tmp_path / "p.parquet")["label"]
    assert labels.dtype.kind == kind and labels.astype(str).tolist() == table["label"].astype(str).tolist()


def test_top_gives_the_classes_in_order_of_probability(blobs):
    model, X, _ = blobs
    X = (X[:50] + X[-50:] + X[400:450]) / 3
    table, probabilities = acclimate.predict(model, X, top=9).table, model.predict_proba(X)
    labels = table[["label", "second", "label_3", "label_4"]].to_numpy()
    assert "label_5" not in table and (np.sort(labels) == np.arange(4)).all()
    ranked = np.take_along_axis(probabilities, labels, 1)
    assert (np.diff(ranked) <= 0).all()
    confidences = table[["confidence", "second_confidence", "confidence_3", "confidence_4"]]
    np.testing.assert_allclose(confidences[~table["novel"]], ranked[~table["novel"]], atol=1e-4)
    pd.testing.assert_frame_equal(table.iloc[:, :9], model.predict_table(X))


def test_the_mean_cosine_is_that_of_a_literal_loop_and_its_error_that_of_repeats():
    def cosine(a, b):
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    batches = np.random.default_rng(0).normal(0.3, size=(300, 40, 8))
    means, errors = np.transpose([_mean_cosine(rows) for rows in batches])
    assert means[0] == pytest.approx(np.mean([cosine(a, b) for a, b in itertools.combinations(batches[0], 2)]))
    assert means.std() < errors.mean() < 1.5 * means.std()


@given(st.integers(0, 999), st.sampled_from([0.1, 1, 100]), st.integers(20, 500))
def test_no_mix_of_classes_is_drift(blobs, seed, evenness, count):
    (model, X, y), rng = blobs, np.random.default_rng(seed)
    chances = rng.dirichlet([evenness] * 4)[y]
    assert verdict(model, X[rng.choice(len(X), count, p=chances / chances.sum())]) in ("same", "class-mix")


def test_the_verdicts(blobs):
    (model, X, y), rng = blobs, np.random.default_rng(0)
    batch = X[::6]
    assert verdict(model, batch) == "same" and verdict(model, X[y < 2][::3]) == "class-mix"
    assert verdict(model, batch[:19]) == "undecided"
    moved = acclimate.predict(model, batch + 0.5 * rng.choice([-1, 1], 24)).summary
    assert moved["drift"] and moved["novel_share"] < moved["novel_limit"]
    scattered = acclimate.predict(model, batch + rng.normal(size=batch.shape) * 1.5).summary
    assert scattered["drift"] and scattered["shift"] < scattered["shift_limit"]
    assert verdict(model, np.zeros((50, 24))) == "drift"


def test_a_large_batch_is_judged_by_all_its_parts(blobs):
    model, X, y = blobs
    for parts in ([X, X + 2], [X + 2, X]):
        watch = Watch(model.stored)
        for part in parts:
            watch.add(part, y)
        assert watch.signs().novel_share == pytest.approx(0.5, abs=0.07)


def test_the_unknown_items_of_the_fitted_target_are_no_drift():
    Xs, ys, Xt, yt = shifted_blobs(n_classes=5, per_class=120, width=24)
    model, unseen = acclimate.adapt((Xs[ys < 3], ys[ys < 3]), Xt[::2], unknown="yes", report=False).model, Xt[1::2]
    assert np.mean(model.predict(unseen) == -1) > 0.3
    assert [verdict(model, rows) for rows in (unseen, unseen[yt[1::2] > 2], unseen + 3)] == [
        "same",
        "class-mix",
        "drift",
    ]
    as_in_format_3 = replace(model.stored.calibration, class_counts=None, whole_target=None)
    model.stored = replace(model.stored, calibration=as_in_format_3)
    assert [verdict(model, rows) for rows in (unseen, unseen + 0.4)] == ["same", "drift"]


def test_a_monitor_gets_json_and_an_exit_status(blobs, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, X, _ = blobs
    model.save("my model.acclimate"), np.save("same.npy", X[::6]), np.save("moved.npy", X[::6] + 1)
    Path("new").mkdir()
    calm = cli("predict", "my model.acclimate", "same.npy", "--json", "--fail-on-drift")
    assert calm.code == 0 and json.loads(calm.out) == acclimate.predict("my model.acclimate", "same.npy").summary
    assert cli("predict", "my model.acclimate", "moved.npy").code == 0
    alarm = cli("predict", "my model.acclimate", "moved.npy", "--json", "--fail-on-drift", "--out", "p.csv")
    command = json.loads(alarm.out)["command"]
    assert alarm.code == 3 and len(pd.read_csv("p.csv")) == 200 and command in alarm.err
    assert command == "acclimate adapt 'my model.acclimate' moved.npy --out new-2"
    assert cli(*shlex.split(command)[1:]).code == 0
    assert verdict("new-2/model.acclimate", X[1::6] + 1) == "same"


def test_a_model_with_no_record_gives_no_verdict(tmp_path):
    Xs, ys, Xt, _ = shifted_blobs()
    acclimate.CORAL().fit(*acclimate.stack(Xs, ys, Xt)).save(tmp_path / "bare.acclimate")
    summary = acclimate.predict(tmp_path / "bare.acclimate", Xt + 9, fail_on_drift=True).summary
    assert summary["drift"] is None and "keeps no record" in summary["message"]
