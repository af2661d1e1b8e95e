"""Each loss against a closed form or a literal loop."""

import math
from itertools import permutations, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, cosine
from scipy.special import expit, softmax
from scipy.stats import entropy
from torch import tensor

from acclimate.methods.deep import losses
from acclimate.methods.deep.networks import HalfDropout
from acclimate.methods.deep.plans.shot import centroid_labels
from acclimate.numerics import manifold

seeds = st.integers(0, 10_000)


def draw(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape) for shape in shapes]


def close(value, expected):
    return float(value) == pytest.approx(expected, abs=1e-9)


def test_closed_forms():
    labels = tensor([0, 0, 1, 2, 2])
    assert close(losses.target_geometry(1e3 * torch.eye(4).double()), 0)
    assert close(losses.target_geometry(torch.zeros(3, 4).double()), 1 - 1 / 4)
    assert close(losses.source_geometry(3 * torch.eye(3).double()[labels], labels), 0)
    assert close(losses.source_geometry(torch.ones(5, 3).double(), labels), 1)
    assert close(losses.source_geometry(torch.ones(5, 3).double(), 0 * labels), 0)
    assert close(losses.domain_loss(*torch.zeros(2, 4, 1).double()), 2 * math.log(2))
    assert close(losses.class_confusion(1e3 * torch.eye(4).double(), 2.5), 0)
    assert close(losses.information_loss(1e3 * torch.eye(4).double()), -math.log(4))


@given(seeds)
def test_discrepancies_vanish_on_identical_inputs(seed):
    z, distances, directions = map(tensor, draw(seed, (6, 4), (6, 6), (4, 9)))
    assert close(losses.mean_discrepancy(z, z), 0) and close(losses.covariance_gap(z, z), 0)
    assert close(losses.absolute_discrepancy(z, z), 0) and close(losses.sliced_discrepancy(z, z.flip(0), directions), 0)
    assert close(losses.geometry_consistency(distances, distances + 0.3, 10), 0)


@given(seeds)
def test_geometry_losses(seed):
    z, data, logits = draw(seed, (7, 4), (7, 7), (7, 3))
    y, pairs = np.arange(7) % 3, list(permutations(range(7), 2))
    within = np.mean([cosine(z[i], z[j]) ** 2 for i, j in pairs if y[i] == y[j]])
    between = np.mean([(cosine(z[i], z[j]) - 0.8) ** 2 for i, j in pairs if y[i] != y[j]])
    assert close(losses.source_geometry(tensor(z), tensor(y), 0.8), within + between)

    Q = softmax(logits, axis=1)
    assert close(losses.target_geometry(tensor(logits)), ((Q.T @ Q).sum() - np.trace(Q.T @ Q)) / 7)

    ef, et = np.array([(cosine(z[i], z[j]), data[i, j]) for i, j in pairs]).T
    expected = np.mean((expit(10 * (et - et.mean())) - expit(10 * (ef - ef.mean()))) ** 2)
    assert close(losses.geometry_consistency(losses.cosine_distances(tensor(z)), tensor(data), 10), expected)


@given(seeds)
def test_mean_and_covariance_discrepancies(seed):
    zs, zt, raw = draw(seed, (5, 3), (5, 3), 5)
    z, w = np.vstack([zs, zt]), softmax(raw)
    m = cdist(z, z, "sqeuclidean").mean()

    def k(a, b):
        return sum(math.exp(-np.sum((a - b) ** 2) / (2 * c * m)) for c in (1 / 8, 1 / 4, 1 / 2, 1, 2))

    expected = sum(
        w[i] * w[j] * k(zs[i], zs[j]) + k(zt[i], zt[j]) / 25 - 2 / 5 * w[i] * k(zs[i], zt[j])
        for i, j in product(range(5), repeat=2)
    )
    assert close(losses.mean_discrepancy(tensor(zs), tensor(zt), tensor(7 * w)), expected)
    assert close(losses.covariance_gap(tensor(zs), tensor(zt)), np.sum((np.cov(zs.T) - np.cov(zt.T)) ** 2) / 36)


@given(seeds)
def test_losses_on_probabilities(seed):
    first, second, directions = draw(seed, (6, 4), (6, 4), (4, 5))
    Y = softmax(first / 2.5, axis=1)
    w = 1 + np.exp(-entropy(Y, axis=1))
    S = Y.T @ np.diag(w / w.mean()) @ Y
    S /= S.sum(axis=1, keepdims=True)
    assert close(losses.class_confusion(tensor(first), 2.5), (S.sum() - np.trace(S)) / 4)

    p, q = softmax(first, axis=1), softmax(second, axis=1)
    assert close(losses.information_loss(tensor(first)), entropy(p, axis=1).mean() - entropy(p.mean(axis=0)))
    assert close(losses.absolute_discrepancy(tensor(p), tensor(q)), np.abs(p - q).sum() / 24)
    sliced = np.mean([(a - b) ** 2 for d in directions.T for a, b in zip(sorted(p @ d), sorted(q @ d), strict=True)])
    assert close(losses.sliced_discrepancy(tensor(p), tensor(q), tensor(directions)), sliced)

    source, target = first[:, :1], second[:, :1]
    expected = -np.log(expit(source)).mean() - np.log(1 - expit(target)).mean()
    assert close(losses.domain_loss(tensor(source), tensor(target)), expected)


@given(seeds)
def test_neighbourhood_margin(seed):
    zs, zt = draw(seed, (6, 3), (4, 3))
    ys, yt, d = np.arange(6) % 3, np.array([0, 1, 2, 9]), cdist(zt, zs, "sqeuclidean")
    hinges = [max(0, 1 + d[i, ys == yt[i]].max() - d[i, ys != yt[i]].min()) for i in range(3)]
    assert close(losses.neighbourhood_margin(*map(tensor, (zs, ys, zt, yt))), np.mean(hinges))
    assert close(losses.neighbourhood_margin(*map(tensor, (zs, 0 * ys, zt, 0 * yt))), 0)


def test_gradient_reversal():
    z = torch.arange(3.0, requires_grad=True)
    reversed_z = losses.reverse_gradient(z, 0.25)
    reversed_z.square().sum().backward()
    assert reversed_z.tolist() == [0, 1, 2] and z.grad.tolist() == [0, -0.5, -1]


@given(seeds)
def test_centroid_labels(seed):
    z, logits = draw(seed, (12, 3), (12, 4))
    p = softmax(logits - [0, 0, 0, 9], axis=1)
    rows = np.column_stack([z, np.ones(12)])
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    members, labels = p, p.argmax(axis=1)
    for _ in range(2):
        centroids = {c: np.average(rows, axis=0, weights=members[:, c]) for c in set(labels)}
        labels = np.array([min(centroids, key=lambda c, row=row: cosine(row, centroids[c])) for row in rows])
        members = np.eye(4)[labels]
    assert centroid_labels(tensor(z), tensor(p)).tolist() == labels.tolist()


@pytest.mark.parametrize("n, error", [(40, 1e-5), (1100, 0.03)])
def test_the_manifold_kernel(n, error):
    [X] = draw(0, (n, 3))
    d = 2 * cdist(X, X, "cosine")
    near = np.zeros((n, n), dtype=bool)
    np.put_along_axis(near, np.argsort(d, axis=1)[:, 1:11], True, axis=1)
    W = np.exp(-d / d[near].mean()) * (near | near.T | np.eye(n, dtype=bool))
    G = np.linalg.matrix_power(W / np.sqrt(np.outer(W.sum(axis=1), W.sum(axis=1))), 8)
    profiles = manifold.diffusion_profiles(manifold.nearest_graph(X, 10), 8)
    found = losses.cosine_distances(tensor(profiles[:40])).numpy()
    assert np.abs(found - cdist(G.T[:40], G.T[:40], "cosine")).mean() < error
    np.testing.assert_allclose(manifold.dense_graph(X), np.exp(-d / np.median(d)), atol=1e-4)


def test_dropout_keeps_half_of_the_units_independently_and_doubles_them():
    torch.manual_seed(0)
    kept = HalfDropout()(torch.ones(4001, 13))
    assert kept.unique().tolist() == [0, 2] and (kept.mean(0) - 1).abs().max() < 0.06
    assert (kept.T.corrcoef() - torch.eye(13)).abs().max() < 0.06
    assert HalfDropout().eval()(kept) is kept
