"""What the deep methods do for small classes, and for classes that the fit never saw."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import cdist
from scipy.special import softmax

import acclimate
from acclimate.methods.deep import losses, shortcut
from acclimate.methods.deep.stores import FeatureStore
from acclimate.model.parts import run_steps

Xs, ys, Xt, yt = shifted_blobs()
STACKED = acclimate.stack(Xs, ys, Xt)


def features(data, name):
    with np.load(data / f"features/dinov2-small/{name}.npz") as file:
        return file["X"].astype(np.float32), file["y"]


@pytest.mark.parametrize("width, weight", [(720, 9), (40, 1)])
def test_noise_takes_its_share_of_the_variance_of_source_rows_only(width, weight):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(5, 2, (13, width)).astype(np.float32), np.array([0] + [1] * 11)
    items = np.tile([0, 1, 12], 400)
    drawn = FeatureStore(rows, labels, 9).augmented(torch.tensor(rows[items]), items, rng).numpy()
    mean, variance = rows[:12].mean(axis=0), rows[:12].var(axis=0).mean()
    for row, size in enumerate([1, 11]):
        share, copies = weight / (weight + size), drawn[row::3]
        assert copies.var(axis=0).mean() == pytest.approx(share * variance, rel=0.03)
        np.testing.assert_allclose(copies.mean(axis=0), mean + (1 - share) ** 0.5 * (rows[row] - mean), atol=0.4)
    assert (drawn[2::3] == rows[12]).all()


@given(st.integers(0, 1000))
def test_the_pseudo_label_loss(seed):
    logits = np.random.default_rng(seed).normal(size=(6, 4))
    best = softmax(logits, axis=1).max(axis=1)
    assert float(losses.pseudo_label_loss(torch.tensor(logits))) == pytest.approx(np.mean(-(best**2) * np.log(best)))


@given(st.integers(0, 1000))
def test_the_damping_equals_its_literal_form(seed):
    rng = np.random.default_rng(seed)
    source, target = rng.normal(size=(12, 5)), rng.normal(size=(20, 5))
    labels, guesses = np.arange(12) % 4, np.arange(20) % 3  # One class is never guessed.
    near = np.argsort(cdist(target, target, "cosine"), axis=1)[:, 1:6]
    means = [source[labels == c].mean(axis=0) for c in range(4)]
    steps = [target[i] - target[j] for i in range(20) for j in near[i]]
    gaps = [target[guesses == c].mean(axis=0) - means[c] for c in range(3)]
    V = sum(w * np.mean([np.outer(v, v) for v in rows], axis=0) for w, rows in ((1, steps), (1, gaps), (0.2, means)))
    expected = fractional_matrix_power(np.eye(5) + V / (3 * np.mean(target**2)), -0.5)
    np.testing.assert_allclose(shortcut.damping(source, labels, target, guesses).apply(np.eye(5)), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["two-stream", "dann", "mcd"])
def test_the_shortcut_adds_columns_and_changes_no_prediction(name):
    kept, plain = (acclimate.make_method(name, width=16, shortcut=length).fit(*STACKED) for length in (3, 0))
    np.testing.assert_allclose(kept.predict_proba(*STACKED[::2]), plain.predict_proba(*STACKED[::2]), atol=1e-12)
    for rows, domain in (Xs, 1), (Xt, -1):
        learned, own = np.hsplit(kept.transform(rows, domain), [16])
        np.testing.assert_array_equal(learned, plain.transform(rows, domain))
        np.testing.assert_allclose(own.mean(axis=0), np.zeros(Xs.shape[1]), atol=1e-4)
    assert np.linalg.norm(own) / np.linalg.norm(learned) == pytest.approx(3, rel=1e-4)


@pytest.mark.parametrize("length", [0, 2])
def test_shot_keeps_a_saved_networks_space(length, tmp_path):
    acclimate.MCD(width=16, shortcut=length).fit(Xs, ys).save(tmp_path / "source.acclimate")
    model = acclimate.adapt(tmp_path / "source.acclimate", Xt, method="shot").model
    source, target = model.embed(Xs, "source"), model.embed(Xt)
    assert source.shape[1] == target.shape[1] == 16 + Xs.shape[1] * bool(length)
    np.testing.assert_allclose(target[:, 16:].mean(axis=0), 0, atol=1e-4)


def test_mcd_normalises_each_domain_by_its_own_statistics():
    predictor = acclimate.MCD(shortcut=0).fit(*STACKED).predictor_
    for (*before, norm, _), rows in (predictor.source_steps, Xs), (predictor.target_steps, Xt):
        z = run_steps(before, rows)
        np.testing.assert_allclose([norm.mean, norm.variance], [z.mean(axis=0), z.var(axis=0)], atol=1e-4)


def test_mcd_gives_a_tiny_target_the_sources_statistics():
    assert acclimate.MCD().fit(*acclimate.stack(Xs, ys, Xs[:3])).score(Xs, ys) > 0.9


@pytest.mark.parametrize(
    "name, source, target",
    [
        *((name, "grocery-catalog", "grocery-store") for name in ("deep-source-only", "two-stream", "wmmd")),
        *((name, "pacs-photo", "pacs-sketch") for name in ("mcd", "sc")),
    ],
)
def test_defaults_stay_near_no_adaptation(name, source, target, data):
    (Xs, ys), (Xt, yt) = features(data, source), features(data, target)
    ours, plain = (acclimate.make_method(m).fit(*acclimate.stack(Xs, ys, Xt)) for m in (name, "source-only"))
    assert ours.score(Xt, yt) > plain.score(Xt, yt) - 0.05


def test_shot_learns_hundreds_of_small_classes():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(320), 3)
    centres = rng.normal(size=(320, 48))[labels]
    source, target = centres + 0.7 * rng.normal(size=(2, *centres.shape))
    assert acclimate.SHOT().fit(*acclimate.stack(source, labels, target)).score(target, labels) > 0.9


def test_two_stream_ranks_unseen_products_better_than_centring(data, tmp_path):
    options = {"backbone": "dinov2-small", "methods": "centred,two-stream", "out": tmp_path}
    means = acclimate.bench("grocery-retrieval", data=data, **options).runs.groupby("method")["map"].mean()
    assert means["two-stream"] > means["centred"] + 0.045
