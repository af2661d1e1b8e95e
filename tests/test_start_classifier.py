"""Starting from somebody's classifier, of scikit-learn or of transformers."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
import transformers
from samples import shifted_blobs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tiny_networks import TINY, VISION, save_tiny

import acclimate
from acclimate.features.classifiers import load_classifier, names_a_classifier
from acclimate.methods.start.beliefs import cut_down, distinct
from acclimate.model.heads import LinearHead
from acclimate.model.memory import Belief
from acclimate.model.predictor import Predictor

Xs, ys, Xt, yt = shifted_blobs(seed=1, n_classes=5, per_class=30, shift=5)
LABELS = {"id2label": {0: "red, scarlet", 1: "green", 2: "blue, navy", 3: "grey"}}
CLASSIFIERS = {
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": RandomForestClassifier(20, random_state=0),
    "svm": SVC(decision_function_shape="ovo"),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_fitted_classifier_is_adapted_saved_and_updated(name, tmp_path):
    Xs, ys, Xt, yt = shifted_blobs(seed=1, n_classes=5, per_class=30, shift=5 if name == "pipeline" else 2.5)
    classifier = CLASSIFIERS[name].fit(Xs, ys)
    summary = acclimate.adapt(classifier, (Xt, yt), out=tmp_path, report=False).summary
    assert summary["baseline_accuracy"] == classifier.score(Xt, yt) < summary["accuracy"]
    assert summary["estimate_basis"] == "none" and summary["classes"] == [0, 1, 2, 3, 4]
    kept = acclimate.load(tmp_path / "model.acclimate").stored.memory.classifier
    if name == "pipeline":
        np.testing.assert_allclose(kept.logits(Xs), classifier.decision_function(Xs), atol=1e-6)
    assert acclimate.adapt(tmp_path / "model.acclimate", (Xt, yt)).summary["accuracy"] >= summary["accuracy"] - 0.02


def test_a_classifier_that_has_collapsed_onto_one_class_is_mended():
    classifier = LogisticRegression().fit(Xs, ys)
    classifier.intercept_[0] += 100
    summary = acclimate.adapt(classifier, (Xs, ys), report=False).summary
    assert (summary["baseline_accuracy"], summary["accuracy"]) == (0.2, 1)


def test_a_model_with_absent_classes_is_exported_as_it_predicts(tmp_path):
    model = acclimate.adapt(LogisticRegression().fit(Xs, ys), Xs[ys < 3], report=False).model
    acclimate.export(model, out=tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    outputs = session.run(None, {session.get_inputs()[0].name: Xs.astype(np.float32)})
    [probabilities] = (output for output in outputs if np.ndim(output) == 2)
    np.testing.assert_allclose(probabilities, model.predict_proba(Xs), atol=1e-3)
    assert np.mean(model.predict(Xs) == ys) > 0.95


def test_a_linear_classifier_outlasts_a_first_target_of_one_item():
    model = acclimate.adapt(LogisticRegression().fit(Xs, ys), Xs[:1], report=False).model
    assert acclimate.adapt(model, (Xs, ys), report=False).summary["accuracy"] == 1


def test_columns_go_by_name_and_classes_pick_a_subset():
    columns, names = [f"f{column}" for column in range(10)], np.array([*"abcde"])
    classifier = LogisticRegression().fit(pd.DataFrame(Xs, columns=columns), names[ys])
    target = pd.DataFrame(Xt[yt < 2], columns=columns)[columns[::-1]]
    result = acclimate.adapt(classifier, target, classes={"a": "", "bee": "b"})
    assert result.predictions["label"].tolist() == np.array(["a", "bee"])[yt[yt < 2]].tolist()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (LogisticRegression(), {}, "is not fitted"),
        (acclimate.CORAL(), {}, "is not fitted"),
        (LinearRegression().fit(Xs, ys), {}, "no scikit-learn classifier"),
        (LogisticRegression().fit(Xs[:, :4], ys), {}, "has 10 features, but the classifier takes 4"),
        (LogisticRegression().fit(Xs, ys), {"classes": [0, 9]}, "has no class '9'"),
    ],
)
def test_a_classifier_that_cannot_serve_is_refused(source, options, message):
    with pytest.raises(acclimate.InputError, match=message):
        acclimate.adapt(source, Xt, **options)


def test_a_class_is_found_by_any_synonym_unless_that_is_ambiguous():
    labels = distinct(["laptop, laptop computer", "crane", "crane", "notebook, laptop", "mouse, computer mouse"])
    belief = Belief.of(Predictor([], [], LinearHead(np.eye(5), np.zeros(5))), labels)
    picked = cut_down(belief, {"Laptop": "", "computer_mouse": "", "bird": "crane (1)"}, "it")
    assert picked.logits(np.arange(5.0)[None]).tolist() == [[0, 4, 1]]
    for wanted, message in (
        ("crane", r"any of 'crane \(1\)'"),
        ("mous", "closest are 'mouse"),
        ("laptop computer", "both"),
    ):
        with pytest.raises(acclimate.InputError, match=message):
            cut_down(belief, {"laptop": "", wanted: ""}, "it")


def save_classifier(folder, kind):
    torch.manual_seed(0)
    config = {
        "ViT": lambda: transformers.ViTConfig(**VISION, **LABELS),
        "Dinov2": lambda: transformers.Dinov2Config(**VISION, **LABELS),
        "DeiT": lambda: transformers.DeiTConfig(**VISION, **LABELS),
        "Siglip": lambda: transformers.SiglipConfig(text_config=TINY, vision_config=VISION, **LABELS),
        "ResNet": lambda: transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], **LABELS),
    }[kind]()
    model = getattr(transformers, f"{kind}ForImageClassification{'WithTeacher' * (kind == 'DeiT')}")(config).eval()
    model.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text('{"size": 16}')
    return model


@pytest.mark.parametrize("kind", ["ViT", "Dinov2", "DeiT", "Siglip", "ResNet"])
def test_the_head_on_our_features_gives_the_classifiers_own_logits(tmp_path, kind):
    model, pixels = save_classifier(tmp_path, kind), torch.randn(3, 3, 16, 16)
    loaded = load_classifier(str(tmp_path), "float32")
    with torch.no_grad():
        features, expected = loaded.backbone.trainable()(pixels).numpy(), model(pixels).logits
    np.testing.assert_allclose(loaded.head.scores(features), expected, atol=1e-5)


def test_a_folder_is_adapted_and_its_model_reads_pictures(tmp_path, folders, cli):
    save_classifier(tmp_path / "classifier", "Dinov2")
    (tmp_path / "labels.csv").write_text("id,label\n" + "".join(f"{c}0.png,{c}\n" for c in ("red", "green", "blue")))
    options = "--classes", "red,green,blue", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "run"
    assert "100.0% with auto" in cli("adapt", tmp_path / "classifier", folders[1], *options).out
    model = acclimate.load(tmp_path / "run/model.acclimate", cache=False)
    assert model.predict(folders[1]).tolist() == np.repeat(["blue", "green", "red"], 6).tolist()
    save_tiny(tmp_path / "headless", "dinov2")
    assert "has no classes" in cli("adapt", tmp_path / "headless", folders[1], *options).err


def test_a_mistyped_path_is_not_sent_to_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    assert names_a_classifier("owner/vit-1.5")
    assert not any(map(names_a_classifier, ["data/sorce", "data", "a/b/c", "gone/rows.npz", "./a", "../a", "~/a"]))


def test_a_suite_runs_each_start_on_the_same_split(tmp_path):
    np.savez(tmp_path / "S.npz", X=Xs, y=ys)
    np.savez(tmp_path / "T.npz", X=Xt, y=yt)
    (tmp_path / "starts.toml").write_text(
        """title = "Starts"
        protocol = ""
        domains = { S.path = "S.npz", T.path = "T.npz" }
        rows = [
          { name = "alone", method = "source-only", start = "logistic" },
          { name = "updated", method = "auto", start = "model", updates = 2 },
          { method = "auto" },
        ]
        settings.whole = { watched_class = true, judged = true }
        groups.blobs.tasks = ["S>T"]"""
    )
    found = acclimate.bench(tmp_path / "starts.toml", data=tmp_path, out=tmp_path / "out")
    accuracy = found.runs.set_index("method")["accuracy"]
    assert accuracy["alone"] == pytest.approx(accuracy["source-only"], abs=0.01)
    assert accuracy["updated"] == pytest.approx(accuracy["auto"], abs=0.02) and accuracy["auto"] > accuracy["alone"]
    assert "updated, recall of the watched class" in found.markdown and "updated, MB" in found.markdown
