"""What every registered method promises."""

import importlib
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import few_labels, shifted_blobs
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import acclimate
from acclimate.methods.table import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

# Method name -> the scikit-learn checks that it fails, each with its reason.
EXEMPT = {
    "cr": {"check_classifiers_train": "in two dimensions, the rows of any one class span every row"},
}

Xs, ys, Xt, yt = shifted_blobs()
UNSEEN = Xt + np.random.default_rng(1).normal(0, 0.3, Xt.shape)


@pytest.fixture(params=METHODS)
def name(request):
    return request.param


@pytest.fixture
def method(name):
    return acclimate.make_method(name)


def stacked(method, source=Xs, target=Xt):
    return acclimate.stack(source, ys, target, few_labels(yt) if method.label_use == "required" else None)


def fitted(method, *domains):
    return clone(method).fit(*stacked(method, *domains))


def test_scikit_learns_checks(name, method):
    exempt = EXEMPT.get(name, {})
    results = check_estimator(method, expected_failed_checks=exempt, on_fail=None, on_skip=None)
    assert {r["check_name"]: repr(r["exception"]) for r in results if r["status"] == "failed"} == {}
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == set(exempt)


def test_learns_an_easy_shift(method):
    assert fitted(method).score(UNSEEN, yt) >= 0.9


def test_pipeline_and_grid_search(method):
    X, y, domains = stacked(method)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("scale", StandardScaler()), ("adapt", method)])
        search = GridSearchCV(
            pipeline, {"adapt__random_state": [0, 1]}, cv=KFold(2, shuffle=True, random_state=0), error_score="raise"
        ).fit(X, y, sample_domain=domains)
    scaler = StandardScaler().fit(X)
    direct = clone(method).set_params(random_state=search.best_params_["adapt__random_state"])
    direct.fit(scaler.transform(X), y, sample_domain=domains)
    np.testing.assert_allclose(search.predict_proba(UNSEEN), direct.predict_proba(scaler.transform(UNSEEN)))


@pytest.mark.parametrize("dtype", [str, object])
def test_string_labels(method, dtype):
    names = np.array(["a mug", "-1", "NA", ""], dtype=dtype)
    X, y, domains = stacked(method)
    predicted = clone(method).fit(X, names[y], domains).predict(UNSEEN)
    assert predicted.tolist() == names[fitted(method).predict(UNSEEN)].tolist()


def test_row_order_does_not_matter(method):
    X, y, domains = stacked(method)
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = clone(method).fit(X[order], y[order], domains[order])
    np.testing.assert_allclose(shuffled.predict_proba(UNSEEN), fitted(method).predict_proba(UNSEEN), atol=0.02)
    assert shuffled.predict(X[order], domains[order]).tolist() == shuffled.predict(X, domains)[order].tolist()


@pytest.mark.parametrize("preprocess", ["auto", None])
def test_inputs_are_left_unmodified(method, preprocess):
    inputs = stacked(method)
    for array in inputs:
        array.flags.writeable = False  # Any write raises.
    assert method.set_params(preprocess=preprocess).fit(*inputs).predict(inputs[0], inputs[2]).shape == inputs[1].shape


def test_one_row_at_a_time_equals_a_batch(method):
    model, rows = fitted(method), np.vstack([UNSEEN[::6], Xt[::6]])
    singly = np.vstack([model.predict_proba(row[None]) for row in rows])
    np.testing.assert_allclose(singly, model.predict_proba(rows), atol=1e-4)
    assert model.classes_[singly.argmax(axis=1)].tolist() == model.predict(rows).tolist()


def test_save_then_load(name, method, tmp_path):
    model = fitted(method)
    model.save(tmp_path / "model.acclimate")
    loaded = acclimate.load(tmp_path / "model.acclimate")
    assert loaded.stored.method == name
    for rows in (UNSEEN, Xt):
        np.testing.assert_allclose(loaded.predict_proba(rows), model.predict_proba(rows), atol=1e-6)
        assert loaded.predict(rows).tolist() == pickle.loads(pickle.dumps(model)).predict(rows).tolist()


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_defaults_work_at_any_scale(method, scale):
    scaled = fitted(method, scale * Xs, scale * Xt)
    assert scaled.predict(scale * UNSEEN).tolist() == fitted(method).predict(UNSEEN).tolist()


@pytest.mark.parametrize(
    "source, labels, target",
    [
        pytest.param(Xs, ys, Xt[:1], id="one target row"),
        pytest.param(Xs[::20], ys[::20], Xt, id="one source row a class"),
        pytest.param(np.pad(Xs, ((0, 1), (0, 2))), [*ys, 0], np.pad(Xt, ((0, 1), (0, 2))), id="zero rows and columns"),
        pytest.param(np.tile(Xs[::10], (5, 1)), np.tile(ys[::10], 5), np.tile(Xt[::20], (9, 1)), id="duplicates"),
        pytest.param(np.tile(Xs[::5], 9), ys[::5], np.tile(Xt[::5], 9), id="more features than rows"),
        pytest.param(np.abs(9 * Xs).astype(np.uint8), ys, np.abs(9 * Xt).astype(np.float16), id="small types"),
    ],
)
def test_awkward_data_gives_finite_results(method, source, labels, target):
    given = [0] + [-1] * (len(target) - 1) if method.label_use == "required" else None
    probabilities = method.fit(*acclimate.stack(source, labels, target, given)).predict_proba(target)
    assert probabilities.dtype.kind == "f" and np.isfinite(method.decision_function(target)).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert not hasattr(method, "transform") or np.isfinite(method.transform(target).astype(float, casting="safe")).all()


def test_columns_go_by_name_and_a_class_named_minus_one_is_kept(method):
    columns, classes = [f"f{i}" for i in range(Xs.shape[1])], np.array([-1, 1, 2])
    source, target, unseen = (pd.DataFrame(X, columns=columns) for X in (Xs, Xt, UNSEEN))
    given = None
    if method.label_use == "required":  # -1 cannot be given as a label, but "-1" among strings can.
        classes = classes.astype(str)
        given = np.where(few_labels(yt) >= 0, classes[yt], "")
    method.fit(*acclimate.stack(source, classes[ys], target[columns[::-1]], given))
    assert method.classes_.tolist() == classes.tolist()
    assert np.mean(method.predict(unseen[columns[::-1]]) == classes[yt]) >= 0.9


def test_quadratic_memory_is_refused_or_not_needed(method, monkeypatch):
    monkeypatch.setenv("ACCLIMATE_MAX_GB", "0.1")
    A, a, B, b = shifted_blobs(per_class=1000, width=4)
    quick = {name: 2 for name in ("steps", "max_iter") if name in method.get_params()}
    inputs = acclimate.stack(A, a, B, few_labels(b) if method.label_use == "required" else None)
    importlib.import_module("torch._dynamo")  # The first optimiser would, and that is not the method's memory.
    tracemalloc.start()
    try:
        method.set_params(**quick).fit(*inputs).predict(B)
    except acclimate.InputError as error:
        assert "quadratic" in str(error) or "collapsed" in str(error)
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 8 * (len(A) + len(B)) ** 2 / 2


def test_target_labels_are_used_or_named(method):
    given = few_labels(yt)
    given[-5:] = 7  # a class that the source lacks
    target = Xt.copy()
    target[-10:] = -3 * Xt[0] + 0.1 * Xt[:10]
    inputs = acclimate.stack(Xs, ys, target, given)
    if method.label_use == "no":
        with pytest.warns(UserWarning, match="cannot use target labels"):
            assert 7 not in method.fit(*inputs).classes_
    else:
        predicted = clone(method).fit(*inputs).predict(target)
        assert predicted[given >= 0].tolist() == given[given >= 0].tolist()
        assert predicted[-10:-5].tolist() == [7] * 5


def test_through_the_command_line(name, method, cli, tmp_path):
    np.savez(tmp_path / "source.npz", X=Xs, y=ys)
    np.savez(tmp_path / "target.npz", X=Xt, y=yt)
    np.save(tmp_path / "unseen.npy", UNSEEN)
    options = ["--method", name, "--no-report", "--out", tmp_path / "run"]
    if method.label_use == "required":
        pd.DataFrame({"id": range(len(yt)), "label": few_labels(yt)}).to_csv(tmp_path / "labels.csv", index=False)
        refused = cli("adapt", tmp_path / "source.npz", tmp_path / "target.npz", *options)
        assert refused.code == 2 and "--labels" in refused.err
        options += ["--labels", tmp_path / "labels.csv"]
    assert cli("adapt", tmp_path / "source.npz", tmp_path / "target.npz", *options).code == 0
    assert (
        cli("predict", tmp_path / "run/model.acclimate", tmp_path / "unseen.npy", "--out", tmp_path / "p.csv").code == 0
    )
    assert pd.read_csv(tmp_path / "p.csv")["label"].tolist() == fitted(method).predict(UNSEEN).tolist()
