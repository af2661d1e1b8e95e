import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from samples import COLOURS, shifted_blobs, write_images

import acclimate

BOOKKEEPING = (".acclimate-outputs.json", ".acclimate-outputs.lock")
PIXELS = ("--backbone", "pixels")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name not in BOOKKEEPING}


def test_adapt_predict_evaluate(cli, folders, tmp_path):
    out = tmp_path / "run"
    run = cli("adapt", *folders, "--out", out, *PIXELS)
    assert run.code == 0 and "never fitted on" in run.out and "images/s" in run.err
    assert set(contents(out)) == {
        "predictions.csv",
        "model.acclimate",
        "summary.json",
        "report.html",
        "to-label.csv",
        "audit.csv",
    }
    assert (
        (out / "predictions.csv")
        .read_text()
        .startswith("id,label,confidence,note,second,second_confidence,review,novel,given\nblue/blue0.png,blue,")
    )
    summary = json.loads((out / "summary.json").read_text())
    expected = {
        "method": "auto",
        "classes": sorted(COLOURS),
        "n_source": 18,
        "n_target": 18,
        "skipped": [],
        "accuracy": 1,
    }
    assert expected.items() <= summary.items() and "baseline_accuracy" in summary
    estimate = summary["estimated_accuracy"]
    assert 0 <= estimate["low"] < estimate["high"] == 1

    assert cli("predict", out / "model.acclimate", folders[1], "--out", tmp_path / "again.csv").code == 0
    assert (tmp_path / "again.csv").read_bytes() == (out / "predictions.csv").read_bytes()
    assert json.loads(cli("evaluate", out / "predictions.csv", folders[1], "--json").out)["accuracy"] == 1


def test_scoring_labels_never_reach_the_fit(tmp_path):
    Xs, ys, Xt, yt = shifted_blobs(noise=3)
    results = [acclimate.adapt((Xs, ys), target) for target in (Xt, (Xt, yt), (Xt, yt[::-1]))]
    for i, result in enumerate(results):
        result.save(tmp_path / str(i))
    for name in ("model.acclimate", "predictions.csv", "to-label.csv"):
        assert len({(tmp_path / str(i) / name).read_bytes() for i in range(3)}) == 1
    assert results[0].summary["estimated_accuracy"] == results[2].summary["estimated_accuracy"]
    assert "accuracy" not in results[0].summary
    assert results[1].summary["accuracy"] == np.mean(results[1].predictions["label"] == yt)
    assert results[2].summary["accuracy"] == np.mean(results[1].predictions["label"] == yt[::-1])


def test_labels_are_kept_not_scored_and_never_overwritten(cli, folders, tmp_path):
    out = tmp_path / "run"
    cli("adapt", *folders, "--out", out, *PIXELS)
    filled = (out / "to-label.csv").read_text().replace("red/red0.png,", "red/red0.png,blue")
    (out / "to-label.csv").write_text(filled)
    assert cli("adapt", *folders, "--out", out, *PIXELS, "--labels", out / "to-label.csv").code == 0
    assert (out / "to-label.csv").read_text() == filled
    assert pd.read_csv(out / "predictions.csv", index_col="id")["label"]["red/red0.png"] == "blue"
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["n_labelled"], summary["n_scored"]) == (1, 17)

    more = pd.read_csv(out / "to-label-2.csv")
    assert len(more) == 17 and more["label"].isna().all()
    more[:2].assign(label="a new class").to_csv(out / "to-label-2.csv", index=False)
    cli("adapt", *folders, "--out", out, *PIXELS, "--labels", out / "to-label.csv", "--labels", out / "to-label-2.csv")
    summary = json.loads((out / "summary.json").read_text())
    assert summary["n_labelled"] == 3 and "a new class" in summary["classes"]

    before = contents(out)
    run = cli("adapt", *folders, "--out", out, *PIXELS, "--labels", out / "predictions.csv")
    assert run.code == 2 and "would be replaced" in run.err and contents(out) == before


def test_several_sources_may_hold_different_classes(cli, folders, tmp_path):
    shutil.rmtree(folders[0] / "red")
    other = write_images(tmp_path / "other", 2, {"Red": COLOURS["red"], "BLUE": COLOURS["blue"]})
    assert cli("adapt", folders[0], folders[1], "--source", other, "--out", tmp_path / "run", *PIXELS).code == 0
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["classes"], summary["n_source"], summary["accuracy"]) == (["Red", "blue", "green"], 24, 1)


def test_images_in_memory(folders):
    source, target = ([Image.open(path) for path in sorted(folder.rglob("*.png"))] for folder in folders)
    labels = np.repeat([10, 2, 30], 6)
    result = acclimate.adapt((source, labels), np.stack(target), backbone="pixels")
    assert result.predictions["label"].tolist() == labels.tolist() == result.model.predict(target).tolist()
    assert result.summary["classes"] == [2, 10, 30]


def test_embedded_files_stand_in_for_their_images(cli, folders, tmp_path):
    assert cli("embed", folders[0], "--out", tmp_path / "source.npz", *PIXELS).code == 0
    arrays = np.load(tmp_path / "source.npz")
    assert (arrays["X"].shape, arrays["ids"][0], arrays["y"][0]) == ((18, 3072), "blue/blue0.png", "blue")
    mixed = acclimate.adapt(tmp_path / "source.npz", folders[1])
    pd.testing.assert_frame_equal(mixed.predictions, acclimate.adapt(*folders, backbone="pixels").predictions)
    with pytest.raises(acclimate.InputError, match="was embedded with pixels"):
        acclimate.adapt(tmp_path / "source.npz", folders[1], backbone="dinov2-small")


def test_feature_columns_are_matched_by_name():
    Xs, ys, Xt, yt = shifted_blobs()
    source, target = (pd.DataFrame(X, columns=list("abcdefghij")) for X in (Xs, Xt))
    result = acclimate.adapt((source, ys), target.iloc[:, ::-1])
    assert result.predictions["label"].tolist() == yt.tolist() == result.model.predict(target.iloc[:, ::-1]).tolist()


def test_an_unreadable_image_keeps_its_row(folders):
    (folders[1] / "red/broken.jpg").write_bytes(b"\xff\xd8\xff")
    result = acclimate.adapt(*folders, backbone="pixels")
    row = result.predictions.set_index("id").loc["red/broken.jpg"]
    assert row["label"] == "" and row["note"] == result.summary["skipped"][0]["reason"] != ""
    assert result.summary["accuracy"] == 1


def test_names_stay_text_in_the_report(tmp_path):
    Xs, ys, Xt, _ = shifted_blobs()
    acclimate.adapt((Xs, np.array(["<script>x", "=1+1", "c"])[ys]), Xt, out=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<script>x" not in page and "&lt;script&gt;x" in page and "http" not in page
    assert ",'=1+1," in (tmp_path / "predictions.csv").read_text()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("missing target", "no file or folder missing"),
        ("source empty", "empty holds no images"),
        ("source/red target", "source/red has no labels"),
        ("single target", "single has only one class"),
        ("good.npz nan.npz", "nan.npz has NaN"),
        ("good.npz narrow.npz", "good.npz has 10 features and narrow.npz has 4"),
        ("source broken", "images in broken cannot be read"),
        ("source target --method nothing", "no method named 'nothing'"),
        ("source target --param nothing=1", "no parameter 'nothing'"),
        ("source target --param balance=high", "balance is 'high'"),
        ("source target --param shrinkage=inf", "finite"),
        ("source target --param random_state=x", "random_state is 'x'"),
        ("source target --method gfk --param normalize=no", "normalize is 'no'"),
        ("source target --unknown maybe", "unknown is 'maybe'"),
        ("source target --method source-only --unknown yes", "cannot reject"),
        ("source target --target-accuracy 95", "a fraction between 0 and 1"),
        ("source target --audit to-label.csv", "no random sample"),
        ("source target --backbone nothing", "no backbone or folder named 'nothing'"),
        ("source target --backbone empty", "empty needs config.json"),
        ("source target --backbone dinov2-small --device abacus", "device 'abacus'"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(cli, folders, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    Xs, ys, Xt, _ = shifted_blobs()
    np.savez("good.npz", X=Xs, y=ys)
    np.savez("nan.npz", X=np.where(Xt > 3, np.nan, Xt))
    np.savez("narrow.npz", X=Xt[:, :4])
    write_images(tmp_path / "single", 0, {"red": COLOURS["red"]})
    for name in ("empty", "broken"):
        (tmp_path / name).mkdir()
    (tmp_path / "broken/a.jpg").write_text("text")
    (tmp_path / "labels.csv").write_text("id,label\nred/red0.png,red\n")
    cli("adapt", "good.npz", "good.npz", "--out", "run")
    before = contents(tmp_path / "run")

    run = cli("adapt", *PIXELS, *arguments.split(), "--out", "run")
    assert run.code == 2 and message in run.err.splitlines()[-1] and run.err.count("Error") == 1
    assert contents(tmp_path / "run") == before


@pytest.mark.parametrize("backbone", ["siglip-base", "someone/some-model"])
def test_a_backbone_that_cannot_be_downloaded(folders, tmp_path, backbone):
    command = [sys.executable, "-m", "acclimate", "adapt", *folders, "--out", tmp_path / "run", "--backbone", backbone]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    run = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert run.returncode == 2 and run.stderr.count("\n") == 1 and "Cannot load the backbone" in run.stderr


def test_a_failed_write_leaves_the_earlier_run_whole(folders, tmp_path, monkeypatch):
    acclimate.adapt(*folders, backbone="pixels", out=tmp_path / "run")
    before, calls = contents(tmp_path / "run"), []

    def fill_the_disk(_):
        calls.append(1)
        if len(calls) == 3:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill_the_disk)
    with pytest.raises(acclimate.InputError, match="No space left"):
        acclimate.adapt(*folders, backbone="pixels", method="source-only", out=tmp_path / "run")
    assert contents(tmp_path / "run") == before


def test_someone_elses_files_are_not_replaced(cli, folders, tmp_path):
    (tmp_path / "predictions.csv").write_text("mine")
    assert cli("adapt", *folders, "--out", tmp_path, *PIXELS).code == 2
    assert (tmp_path / "predictions.csv").read_text() == "mine"


def modules_loaded_by(*arguments):
    code = "import sys, acclimate.cli\ntry: acclimate.cli.main()\nexcept SystemExit as e: print(e.code, *sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    status, *modules = run.stdout.splitlines()[-1].split()
    assert status == "0"
    return set(modules)


def test_help_imports_nothing_heavy():
    assert not modules_loaded_by("--help") & {"numpy", "torch", "rich", "PIL"}


def test_a_warm_cache_needs_neither_torch_nor_the_hub(tmp_path):
    folders = [write_images(tmp_path / name, seed, count=1) for seed, name in enumerate("ab")]
    (folders[1] / "broken.png").write_text("text")
    acclimate.adapt(*folders, backbone="dinov2-small")
    modules = modules_loaded_by("adapt", *folders, "--backbone", "dinov2-small", "--out", tmp_path / "run")
    assert "sklearn" in modules and not modules & {"torch", "transformers", "huggingface_hub"}


def test_the_demo_shows_a_gain(cli, tmp_path):
    run = cli("demo", "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert run.code == 0 and f"{100 * summary['accuracy']:.1f}% with auto" in run.out
    assert summary["accuracy"] > summary["baseline_accuracy"] + 0.05 and "worse" not in run.out


def test_listings(cli):
    assert "source-only" in cli("methods").out and "siglip-base" in cli("backbones").out


def test_the_summary_is_strict_json(tmp_path):
    Xs, ys, Xt, _ = shifted_blobs()
    acclimate.adapt((Xs, ys), Xt, method="fda", out=tmp_path)
    assert json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)["params"]["beta"] == "inf"
