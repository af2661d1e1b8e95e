"""What only Python callers meet: typed labels, `embed`, `evaluate`, and a model that is kept in memory."""

import copy
import inspect
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import few_labels, shifted_blobs
from tiny_networks import save_tiny

import acclimate
from acclimate.cli import app
from acclimate.data.classes import class_array, typed_classes
from acclimate.features import towers
from acclimate.methods import classifiers
from acclimate.methods.table import METHODS


@pytest.mark.parametrize("method", ["auto", "coral", "mcc"])
def test_integer_labels_stay_integers_in_numeric_order(method, tmp_path):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=12, per_class=8, width=20, shift=0.2)
    result = acclimate.adapt((Xs, ys), (Xt, yt), method=method, labels=few_labels(yt, 1), out=tmp_path)
    model, numbers = acclimate.load(tmp_path / "model.acclimate"), list(range(12))
    assert result.summary["classes"] == [c for c in result.estimator.classes_.tolist() if c >= 0] == numbers
    assert model.classes.tolist() == result.estimator.classes_.tolist()
    assert list(result.summary["source_counts"]) == result.summary["confusion"]["labels"] == list(map(str, numbers))
    assert result.estimator.predict(Xt).tolist() == model.predict(Xt).tolist() == yt.tolist()
    assert model.classes[model.predict_proba(Xt).argmax(axis=1)].tolist() == yt.tolist()


@pytest.mark.parametrize("classes, rejected", [([3, 20, 100], -1), ([-1, 1, 2], "unknown")])
def test_an_item_labelled_unknown_among_integers(classes, rejected):
    Xs, ys, Xt, yt = shifted_blobs()
    result = acclimate.adapt((Xs, np.array(classes)[ys]), Xt, method="coral", labels={0: "unknown", 1: classes[0]})
    for predicted in (result.model.predict(Xt), result.estimator.predict(Xt)):
        assert predicted[:2].tolist() == [rejected, classes[0]]
        assert predicted[20:].tolist() == np.array(classes)[yt[20:]].tolist()


@given(st.sets(st.integers(-3, 120), min_size=1), st.booleans())
def test_typed_classes_keep_every_name_and_sort_as_numbers(numbers, rejects):
    names = {*map(str, numbers), *["unknown"] * rejects}
    classes = typed_classes(names, integers=True)
    assert set(map(str, classes)) == names and [c for c in classes if c != "unknown"] == sorted(numbers)
    assert len(set(class_array(classes).tolist())) == len(names)


def test_embed_mirrors_its_command(folders, tmp_path, cli):
    (folders[0] / "red/broken.png").write_text("text")
    made = acclimate.embed(folders[0], backbone="pixels", out=tmp_path / "python.npz")
    assert cli("embed", folders[0], "--backbone", "pixels", "--out", tmp_path / "command.npz").code == 0
    first = np.asarray(Image.open(folders[0] / made.ids[0]).resize((32, 32))).ravel() / 255
    np.testing.assert_allclose(np.asarray(made)[0], first, atol=1e-6)
    assert [item for item, _ in made.skipped] == ["red/broken.png"]
    for name in ("python", "command"):
        with np.load(tmp_path / f"{name}.npz") as file:
            assert np.array_equal(file["X"], made.X) and file["ids"].tolist() == made.ids
            assert file["y"].tolist() == made.y.tolist()


def test_embed_takes_pictures_in_memory_and_a_model(folders):
    pictures = [Image.open(path) for path in sorted(folders[0].rglob("*.png"))]
    assert acclimate.embed((pictures, np.arange(18)), backbone="pixels").y.tolist() == list(range(18))
    model = acclimate.adapt(*folders, backbone="pixels", method="coral").model
    made = acclimate.embed(pictures, model=model, domain="source")
    assert made.y is None and np.array_equal(made.X, model.embed(pictures, "source"))


def test_evaluate_mirrors_its_command_and_takes_labels_in_memory(tmp_path, cli):
    predictions = pd.DataFrame({"id": list("wxyz"), "label": [2, 10, 10, 2]})
    truth = pd.DataFrame({"id": list("zyxw"), "label": [10, 10, 10, 2]})
    predictions.to_csv(tmp_path / "predictions.csv", index=False)
    truth.to_csv(tmp_path / "truth.csv", index=False)
    printed = json.loads(cli("evaluate", tmp_path / "predictions.csv", tmp_path / "truth.csv", "--json").out)
    assert printed["accuracy"] == 0.75 and printed["confusion"]["counts"] == [[1, 0], [1, 2]]
    by_id = truth.set_index("id")["label"]
    for form in (tmp_path / "truth.csv", truth, by_id, by_id.to_dict(), [2, 10, 10, 10]):
        assert acclimate.evaluate(predictions, form) == printed
    assert acclimate.evaluate(predictions["label"].to_numpy(), np.array([2, 10, 10, 10])) == printed
    with pytest.raises(acclimate.InputError, match="4 predictions but 2"):
        acclimate.evaluate(predictions, [2, 10])


def test_a_model_loads_its_network_once_and_serves_many_threads(folders, tmp_path, monkeypatch):
    save_tiny(tmp_path / "net", "vit")
    result = acclimate.adapt(*folders, backbone=tmp_path / "net", out=tmp_path / "run", report=False)
    loads, load = [], towers.load_image_tower
    monkeypatch.setattr(towers, "load_image_tower", lambda *where: loads.append(where) or load(*where))
    model = acclimate.load(tmp_path / "run/model.acclimate", cache=False)
    with ThreadPoolExecutor(6) as pool:
        labels = np.concatenate([*pool.map(model.predict, sorted(folders[1].rglob("*.png")))])
    assert labels.tolist() == result.predictions["label"].tolist() and len(loads) == 1
    assert copy.deepcopy(model).predict(folders[1]).tolist() == labels.tolist()


@pytest.mark.parametrize("method", ["auto", "source-only"])
def test_one_run_fits_the_unadapted_classifier_once(method, tmp_path, monkeypatch):
    Xs, ys, Xt, yt = shifted_blobs()
    fitted, fit = [], classifiers.logistic_predictor
    for module in ("task", "source_only"):
        monkeypatch.setattr(
            f"acclimate.methods.{module}.logistic_predictor", lambda *rows: fitted.append(1) or fit(*rows)
        )
    assert (
        "baseline_accuracy" in acclimate.adapt((Xs, ys), (Xt, yt), method=method, out=tmp_path).summary
        and len(fitted) == 1
    )


@pytest.mark.parametrize("name", ["adapt", "embed", "evaluate"])
def test_each_option_of_a_command_is_a_keyword_of_its_function(name):
    renamed = {"param": "params", "more_sources": "source", "no_cache": "cache", "no_report": "report"}
    renamed["no_memory"] = "memory"
    options = {renamed.get(option.name, option.name) for option in typer.main.get_command(app).commands[name].params}
    assert options - {"as_json"} <= set(inspect.signature(getattr(acclimate, name)).parameters)


@pytest.mark.parametrize("name", METHODS)
def test_the_table_agrees_with_the_estimator(name):
    method, entry = acclimate.make_method(name), METHODS[name]
    assert (method.label_use, "unknown" in method.get_params()) == (entry.labels, "unknown" in entry.takes)
