import subprocess
import sys
import tracemalloc

import literal
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs
from scipy import linalg, optimize
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

import acclimate
from acclimate.numerics import density
from acclimate.numerics.geodesic import agreeing_dimension, flow_factor, sample_path
from acclimate.numerics.rows import domain_contrast


def problem(width=12, per_class=15):
    Xs, ys, Xt, _ = shifted_blobs(width=width, per_class=per_class, noise=width**0.5)
    return literal.unit(Xs), ys, literal.unit(Xt[:-7])


def mapped(name, Xs, ys, Xt, **params):
    return acclimate.make_method(name, preprocess=None, **params).fit_transform(*acclimate.stack(Xs, ys, Xt))


def assert_same_geometry(A, B):
    """Axes are defined only up to sign, so compare inner products."""
    np.testing.assert_allclose(A @ A.T, B @ B.T, atol=1e-6)


# The widest size takes the Lanczos path, and the middle one has more features than rows.
SIZES = pytest.mark.parametrize("size", [(12, 15), (100, 15), (260, 50)])


@SIZES
@pytest.mark.parametrize("kernel", ["linear", "primal", "rbf"])
@pytest.mark.parametrize(
    "name, params, settings",
    [
        ("tca", {}, {}),
        ("jda", {"max_iter": 3}, {"rounds": 3, "marginal": 3, "conditional": 1}),
        (
            "bda",
            {"max_iter": 3, "mu": 0.8, "weighted": True},
            {"rounds": 3, "marginal": 0.6, "conditional": 0.8, "weighted": True},
        ),
    ],
)
def test_transfer_components_match_the_dense_form(size, kernel, name, params, settings):
    data = problem(*size)
    fast = mapped(name, *data, n_components=4, lam=0.3, kernel=kernel, **params)
    assert_same_geometry(fast, literal.transfer_components(*data, 4, 0.3, kernel, **settings))


@SIZES
def test_jgsa_matches_the_dense_form(size):
    data = problem(*size)
    assert_same_geometry(mapped("jgsa", *data, n_components=4, max_iter=3), literal.jgsa(*data, 4, rounds=3))


@SIZES
def test_pca_sa_and_coral_match_their_formulas(size):
    Xs, ys, Xt = problem(*size)
    joint, source, target = (PCA(4, svd_solver="full").fit(X) for X in (np.vstack([Xs, Xt]), Xs, Xt))
    assert_same_geometry(mapped("pca", Xs, ys, Xt, n_components=4), joint.transform(np.vstack([Xs, Xt])))
    aligned = np.vstack([source.transform(Xs) @ source.components_ @ target.components_.T, target.transform(Xt)])
    assert_same_geometry(mapped("sa", Xs, ys, Xt, n_components=4), aligned)
    Cs, Ct = (np.cov(X.T) + 0.01 * np.eye(X.shape[1]) for X in (Xs, Xt))
    coloured = (Xs - source.mean_) @ linalg.inv(linalg.sqrtm(Cs)) @ linalg.sqrtm(Ct)
    np.testing.assert_allclose(
        mapped("coral", Xs, ys, Xt, lam=0.01, normalize=False), np.vstack([coloured, Xt - target.mean_]), atol=1e-8
    )


def test_pca_keeps_a_share_of_the_variance():
    Xs, ys, Xt = problem()
    assert mapped("pca", Xs, ys, Xt, n_components=0.8).shape[1] == PCA(0.8).fit(np.vstack([Xs, Xt])).n_components_


@given(st.integers(0, 1000), st.integers(1, 4))
def test_the_flow_kernel_integrates_an_even_path_between_the_subspaces(seed, k):
    Ps, Pt = np.linalg.qr(np.random.default_rng(seed).normal(size=(2, 6, k)))[0]
    points = np.array(np.split(sample_path(Ps, Pt, 201), 201, axis=1))
    assert_same_geometry(points[0], Ps)
    assert_same_geometry(points[-1], Pt)
    np.testing.assert_allclose(linalg.subspace_angles(points[50], Ps), linalg.subspace_angles(Ps, Pt) / 4, atol=1e-6)
    W = flow_factor(Ps, Pt)
    np.testing.assert_allclose(W @ W.T, np.trapezoid(points @ points.transpose(0, 2, 1), dx=1 / 200, axis=0), atol=1e-4)


def test_the_disagreement_measure_finds_where_the_domains_part():
    axes = np.eye(12)
    assert agreeing_dimension(axes[:, [0, 1, 2, 6, 7]], axes[:, [1, 0, 2, 8, 9]], axes[:, :5]) == 4


def test_partial_least_squares_reduces_the_sampled_flow():
    assert mapped("sgf", *problem(), n_components=3, pls_components=2).shape[1] == 2


def test_the_density_divergence_and_its_gradient(monkeypatch):
    monkeypatch.setattr(density, "_CACHED_CELLS", 1)
    Z, e = np.random.default_rng(0).normal(size=(150, 2)), domain_contrast(90, 60)
    value, gradient = density.divergence(Z, e, 1.5)
    assert value == pytest.approx(literal.density_divergence(Z, e, 1.5))
    numeric = optimize.approx_fprime(Z.ravel(), lambda z: literal.density_divergence(z.reshape(Z.shape), e, 1.5))
    np.testing.assert_allclose(gradient.ravel(), numeric, atol=1e-7)


def test_tsl_descends_over_orthonormal_maps():
    model = acclimate.TSL(n_components=3).fit(*acclimate.stack(*problem()))
    W = model.predictor_.target_steps[-2].matrix
    np.testing.assert_allclose(W.T @ W, np.eye(3), atol=1e-10)
    assert model.n_iter_ > 1 and np.all(np.diff(model.objective_history_) < 0)


@pytest.mark.parametrize(
    "classifier, storable", [(RidgeClassifier(), True), (GaussianNB(), False), (SVC(kernel="linear"), False)]
)
def test_any_final_classifier(tmp_path, classifier, storable):
    Xs, ys, Xt = problem()
    model = acclimate.SA(n_components=4, classifier=classifier).fit(*acclimate.stack(Xs, ys, Xt))
    expected = classifier.fit(model.transform(Xs, sample_domain=1), ys).predict(model.transform(Xt))
    assert model.predict(Xt).tolist() == expected.tolist()
    if storable:
        model.save(tmp_path / "model")
        assert acclimate.load(tmp_path / "model").predict(Xt).tolist() == expected.tolist()
    else:
        with pytest.raises(acclimate.InputError, match="holds no code"):
            model.save(tmp_path / "model")


@pytest.mark.parametrize("name", ["tca", "jda", "coral", "sa", "gfk", "tclr"])
def test_no_n_by_n_matrix_is_held(name):
    Xs, ys, Xt, _ = shifted_blobs(per_class=3000, width=6)
    inputs = acclimate.stack(Xs[:: 100 if name == "tclr" else 1], ys[:: 100 if name == "tclr" else 1], Xt)
    tracemalloc.start()
    acclimate.make_method(name).fit(*inputs).predict(Xt)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(Xt) ** 2 / 4


@pytest.mark.parametrize("name, params", [("tca", {"kernel": "rbf"}), ("tsl", {}), ("tclr", {}), ("lmllc", {})])
def test_quadratic_methods_refuse_before_they_start(name, params):
    X, y = np.zeros((400_000, 64), np.float32), np.arange(400_000) % 2
    with pytest.raises(acclimate.InputError, match=r"would need about .* Use (auto|tca|kernel=linear)"):
        acclimate.make_method(name, **params).fit(X, y)


INSIDE_SKADA = """
import numpy as np, skada, acclimate
from skada.datasets import make_shifted_datasets
from skada.metrics import ImportanceWeightedScorer, PredictionEntropyScorer, SupervisedScorer
from skada.model_selection import DomainShuffleSplit
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

X, truth, domains = make_shifted_datasets(8, 8, noise=0.2, random_state=0)
y, target = np.where(domains < 0, -1, truth), domains < 0
pipeline = skada.make_da_pipeline(StandardScaler(), acclimate.TCA()).fit(X, y, sample_domain=domains)
scaled = StandardScaler().fit_transform(X)
direct = acclimate.TCA().fit(scaled, y, sample_domain=domains)
assert (pipeline.predict(X[target], sample_domain=domains[target]) == direct.predict(scaled[target])).all()
supervised = SupervisedScorer()(pipeline, X, y, sample_domain=domains, target_labels=truth)
assert supervised == direct.score(scaled[target], truth[target])
search = GridSearchCV(
    pipeline, {"tca__lam": [0.1, 1]}, cv=DomainShuffleSplit(2, random_state=0), scoring=PredictionEntropyScorer(),
    error_score="raise",
).fit(X, y, sample_domain=domains)
assert np.isfinite(search.best_score_)
assert 0.5 < ImportanceWeightedScorer()(direct, scaled, y, sample_domain=domains) <= 1
"""


def test_inside_skadas_pipeline_and_scorers():
    # Importing skada switches on metadata routing for the whole process.
    run = subprocess.run([sys.executable, "-c", INSIDE_SKADA], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
