import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import few_labels, shifted_blobs, write_images
from scipy.spatial.distance import cdist
from sklearn.metrics import average_precision_score

import acclimate
from acclimate.scores.retrieval import most_similar, retrieval_scores


def test_matches_at_ranks_one_and_three():
    gallery = np.array([[1, 0.1], [1, 0.2], [1, 0.3], [1, 0.4]])
    scores = retrieval_scores(np.eye(2)[[0, 0, 0]], gallery, np.array(["a", "z", ""]), np.array(["a", "b", "a", ""]))
    assert scores == {"n_scored": 1, "map": pytest.approx(5 / 6), "cmc": [1] * 20}


def test_ties_go_to_the_earlier_item():
    row = np.random.default_rng(0).normal(size=(1, 37))
    assert most_similar(row + 1, row.repeat(9, axis=0), 9)[0].tolist() == [list(range(9))]


@given(st.integers(0, 1000))
def test_scores_against_scikit_learn(seed):
    gallery, labels, queries, _ = shifted_blobs(seed, noise=4)
    similarity = -cdist(queries, gallery, "cosine")
    scores = retrieval_scores(queries, gallery, labels.astype(str), labels.astype(str))
    precisions = [average_precision_score(labels == labels[i], similarity[i]) for i in range(len(labels))]
    top = labels[np.argsort(-similarity)[:, :3]] == labels[:, None]
    assert scores["map"] == pytest.approx(np.mean(precisions)) and scores["cmc"][2] == top.any(axis=1).mean()


def test_identities_that_the_model_never_saw(cli, folders, tmp_path):
    cli("adapt", *folders, "--backbone", "pixels", "--out", tmp_path / "run")
    colours = {"=yellow": (230, 220, 30), "purple": (150, 30, 200)}
    gallery = write_images(tmp_path / "gallery", 2, colours, count=3)
    query = write_images(tmp_path / "query", 3, colours, count=2, brightness=0.7)
    (query / "purple/broken.png").write_bytes(b"")
    command = "match", tmp_path / "run/model.acclimate", query, gallery, "--top", 4, "--out", tmp_path / "m.csv"
    assert "mAP 100.0% on 4 queries" in cli(*command).out
    assert json.loads(cli(*command, "--json").out)["cmc"][0] == 1
    table = pd.read_csv(tmp_path / "m.csv", dtype=str, keep_default_na=False)
    assert table["rank"].tolist() == [*"1234", *"1234", "", *"1234", *"1234"] and "not an image" in table["note"][8]
    assert table["correct"][:4].tolist() == ["True"] * 3 + ["False"] and table["label"][0] == "'=yellow"

    pixels = np.asarray(Image.open(tmp_path / "m.png"))[92, [72, 224, 632]].astype(int)
    assert (pixels[:, 1] > pixels[:, 2]).tolist() == [True, True, False]  # a yellow query, yellow first, purple fourth
    Image.new("RGB", (2, 2)).save(tmp_path / "m.png")
    assert "did not draw" in cli(*command).err and Image.open(tmp_path / "m.png").size == (2, 2)


@pytest.mark.parametrize("method", ["auto", "two-stream", "source-only", "tca"])
def test_feature_rows_with_and_without_labels(method):
    Xs, ys, Xt, yt = shifted_blobs()
    model = acclimate.adapt((Xs, ys), Xt, method=method).model
    scored, blind = acclimate.match(model, (Xt, yt), (Xs, ys)), acclimate.match(model, Xt, Xs)
    assert scored.scores["map"] > 0.9 and blind.scores is None and blind.picture is None
    assert scored.table["gallery"].equals(blind.table["gallery"]) and blind.table["correct"].isna().all()


@pytest.mark.parametrize("method", ["mmf", "arct", "hfa", "symm"])
def test_few_shot_models_match_or_say_why_not(method):
    Xs, ys, Xt, yt = shifted_blobs()
    model = acclimate.adapt((Xs, ys), Xt, method=method, labels=few_labels(yt)).model
    try:
        assert acclimate.match(model, (Xt, yt), (Xs, ys)).scores["map"] > 0.8
    except acclimate.InputError as error:
        assert "one space" in str(error)
