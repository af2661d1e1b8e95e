"""Data as other tools write it: label tables, archives and data sets."""

import io
import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from PIL import Image
from pyarrow import parquet
from samples import COLOURS, picture, shifted_blobs

import acclimate
from acclimate import InputError
from acclimate.data.given import read_given_labels
from acclimate.data.images import decode
from acclimate.data.read import Reading, read_domain, read_sources, true_labels

LABELS = ["red", "green", "blue"] * 2
NAMES = [f"{number + 1}.png" for number in range(6)]


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    """In data/train, with others of the same names in data/test."""
    monkeypatch.chdir(tmp_path)
    for split, labels in (("train", LABELS), ("test", LABELS[::-1])):
        Path("data", split).mkdir(parents=True)
        for name, label in zip(NAMES, labels, strict=True):
            picture(COLOURS[label], np.random.default_rng(0)).save(Path("data", split, name))


def colours(domain):
    return [["red", "green", "blue"][np.mean(decode(image), axis=(0, 1)).argmax()] for image in domain.images]


def table(path, /, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return Path(path)


def studio_tasks(paths):
    def annotation(label, cancelled=False):
        return {"was_cancelled": cancelled, "result": [{"type": "choices", "value": {"choices": [label]}}]}

    return [
        {"id": 6 - row, "data": {"image": path}, "annotations": [annotation("wrong", True), annotation(label)]}
        for row, (path, label) in enumerate(zip(paths, LABELS, strict=True))
    ]


def written(path, text):
    Path(path).write_text(text)
    return Path(path)


UPLOADED = [f"/data/upload/3/0a1b2c3d-{name}" for name in NAMES]
LOCAL = [f"/data/local-files/?d=data%2Ftrain%2F{name}" for name in NAMES]
STUDIO = {"annotation_id": range(6), "annotator": 1, "id": range(6, 0, -1), "lead_time": 2.5}
ONE_HOT = {f" {name}": [int(label == name) for label in LABELS] for name in [*COLOURS, "Unlabeled"]}
EXPORTS = {
    "an id beside the path": lambda: table(
        "a.csv", id=range(6, 0, -1), path=[f"data/train/{n}" for n in NAMES], label=LABELS
    ),
    "any name for the column": lambda: table("data/train/a.csv", id=range(6, 0, -1), photo=NAMES, label=LABELS),
    "many side columns": lambda: table("data/train/a.csv", file=NAMES, label=LABELS, **{f"m{i}": i for i in range(20)}),
    "Kaggle": lambda: table("data/train.csv", id=range(1, 7), label=LABELS),
    "Kaggle with sizes": lambda: table("data/trainLabels.csv", image_id=range(1, 7), label=LABELS, width=24, height=20),
    "Roboflow": lambda: table("data/train/_classes.csv", filename=NAMES, **ONE_HOT),
    "Roboflow with remarks": lambda: table(
        "data/train/a.csv", filename=[*NAMES, None], remark="seen", **{c: [*v, 2] for c, v in ONE_HOT.items()}
    ),
    "Hugging Face": lambda: table("data/train/metadata.csv", file_name=NAMES, label=LABELS),
    "Label Studio CSV": lambda: table("data/train/a.csv", choice=LABELS, image=UPLOADED, **STUDIO),
    "Label Studio's own column": lambda: table("a.csv", colour=LABELS, image=LOCAL, **STUDIO),
    "Label Studio JSON": lambda: written("data/train/a.json", json.dumps(studio_tasks(UPLOADED))),
    "Label Studio JSON-MIN": lambda: written(
        "a.json", pd.DataFrame({"image": LOCAL, "choice": LABELS} | STUDIO).to_json(orient="records")
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_serves_as_a_source_as_labels_and_as_the_truth(name):
    path = EXPORTS[name]()
    [source] = read_sources(path)
    assert source.labels == colours(source) == LABELS
    assert read_given_labels(path, read_domain("data/train"), COLOURS) == LABELS
    assert acclimate.evaluate(dict(zip(NAMES, LABELS, strict=True)), path)["accuracy"] == 1


@pytest.mark.parametrize("name", ["Roboflow", "Hugging Face"])
def test_a_table_among_the_pictures_labels_their_folder(name):
    EXPORTS[name]()
    assert read_domain("data").labels == [""] * 6 + LABELS
    assert read_domain(shutil.make_archive("all", "zip", "data/train")).labels == LABELS


@pytest.mark.parametrize(
    "columns, message",
    [
        ({"filename": NAMES, "label": LABELS}, "Both data.test and data.train hold"),
        ({"filename": [f"gone{n}" for n in NAMES], "label": LABELS, "width": 24, "height": 20}, "No image"),
        ({"filename": [f"train/{n}" for n in NAMES], "x": 5, "y": range(6), "species": LABELS}, "has no labels"),
        ({"filename": NAMES, "cat": [1, 1, 0, 0, 0, 0], "dog": [1, 0, 1, 1, 1, 1]}, "1.png has the classes"),
        ({"filename": NAMES, "cat": [1, 1, 0, 0, 0, "#N/A"], "dog": [0, 0, 1, 1, 1, 0]}, "6.png has #N/A for cat"),
        ({"image": UPLOADED, "choice": '{"choices": ["a", "b"]}'} | STUDIO, "not one class"),
    ],
)
def test_an_unclear_table_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_sources(table("data/list.csv", **columns))


def test_features_beside_their_pictures_stay_features():
    domain = read_domain(table("data/train/f.csv", file=NAMES, **{f"f{i}": np.arange(6.0) for i in range(64)}))
    assert domain.features.shape == (6, 64) and "taken as their features" in domain.notes[-1]
    assert read_domain(table("data/train.csv", id=range(1, 7), f1=0.5, f2=1.5)).features.shape == (6, 2)


def test_parquet_with_image_bytes_and_numbered_classes():
    cells = [{"bytes": Path("data/train", name).read_bytes(), "path": name} for name in NAMES]
    about = {"info": {"features": {"label": {"_type": "ClassLabel", "names": LABELS[:3]}, "image": {"_type": "Image"}}}}
    rows = pa.table({"image": cells, "label": [0, 1, 2, 0, 1, -1]}, metadata={"huggingface": json.dumps(about)})
    parquet.write_table(rows, "a.parquet")
    domain = read_domain("a.parquet")
    assert (domain.ids, colours(domain), domain.labels) == (NAMES, LABELS, [*LABELS[:5], ""])


def test_a_windows_code_page_needs_its_name(cli):
    text = "file;label\n" + "".join(f"{name};{label}é\n" for name, label in zip(NAMES, LABELS, strict=True))
    Path("data/train/a.csv").write_bytes(text.encode("cp1252"))
    command = "adapt", "data/train/a.csv", "data/train", "--backbone", "pixels", "--out", "run"
    assert "--encoding" in cli(*command).err and "encoding is 'nothing'" in cli(*command, "--encoding", "nothing").err
    assert cli(*command, "--encoding", "cp1252", "--labels", "data/train/a.csv").code == 0
    labels = pd.read_csv("run/predictions.csv")[["id", "label"]]
    assert acclimate.evaluate(labels, "data/train/a.csv", encoding="cp1252")["accuracy"] == 1
    Path("data/train/a.csv").write_bytes(text.encode("utf-8-sig"))
    assert read_domain("data/train/a.csv", reading=Reading.of(encoding="cp1252")).labels[0] == "redé"


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_is_read_as_its_folder(kind, folders):
    archives = [shutil.make_archive(folder.name, kind, folder.parent, folder.name) for folder in folders]
    result = acclimate.adapt(*archives, backbone="pixels", out="run")
    assert result.summary["accuracy"] == 1 and result.predictions["id"][0] == "target/blue/blue0.png"
    domain = read_domain(archives[0])
    unpacked = domain.images[0]
    del domain
    assert not unpacked.exists()


@pytest.mark.parametrize(
    "name, link", [("../out.png", ""), ("a\\..\\..\\out.png", ""), ("{}/out.png", ""), ("a.png", "{}")]
)
def test_nothing_leads_out_of_an_archive(tmp_path, name, link, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    name, link = name.format(tmp_path), link.format(tmp_path / "data/train/1.png")
    with zipfile.ZipFile("a.zip", "w") as archive, tarfile.open("a.tar", "w") as tape:
        (entry := zipfile.ZipInfo(name)).external_attr = (0o120777 if link else 0o100644) << 16
        archive.writestr(entry, link)
        member = tarfile.TarInfo(name)
        member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
        tape.addfile(member, io.BytesIO())
    for path in ("a.zip", "a.tar"):
        with pytest.raises(InputError, match="is a link or leads outside"):
            read_domain(path)
    assert not list(tmp_path.rglob("out.png")) and not list((tmp_path / "temporary").iterdir())


class Columns:
    """What a Hugging Face data set does: rows by number, and columns by name."""

    def __init__(self):
        self.features = {"img": None, "label": SimpleNamespace(names=LABELS[:3])}
        self.columns = {"img": [Image.open(f"data/train/{name}") for name in NAMES], "label": [0, 1, 2] * 2}

    def __len__(self):
        return 6

    def __getitem__(self, key):
        return self.columns[key] if isinstance(key, str) else {name: c[key] for name, c in self.columns.items()}


def test_data_sets_and_encoded_bytes():
    arrays = np.stack([Image.open(f"data/train/{name}") for name in NAMES])
    tensors = torch.utils.data.TensorDataset(torch.tensor(arrays).permute(0, 3, 1, 2) / 255, torch.arange(6) % 3)
    files = [Path("data/train", name).read_bytes() for name in NAMES]
    for given, labels in ((Columns(), LABELS), (tensors, list("012012")), ((files, LABELS), LABELS)):
        [source] = read_sources(given)
        assert (colours(source), source.labels) == (LABELS, labels)
    assert (
        acclimate.adapt(tensors, Columns(), backbone="pixels", out="run").predictions["label"].tolist() == [0, 1, 2] * 2
    )
    Xs, ys, *_ = shifted_blobs()
    assert np.array_equal(read_domain(torch.utils.data.TensorDataset(torch.tensor(Xs), torch.tensor(ys))).features, Xs)


def test_a_series_of_labels_is_matched_by_its_index():
    folder = read_domain("data/train")
    by_name = pd.Series(LABELS, NAMES)
    assert (
        read_given_labels(by_name[::-1], folder, COLOURS)
        == read_given_labels(pd.Series(LABELS), folder, COLOURS)
        == LABELS
    )
    assert read_given_labels(by_name[[NAMES[4]]], folder, COLOURS) == ["", "", "", "", "green", ""]
    frame = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": 1.0, "kind": ["x", "y", "z"]}, index=[2, 0, 1])
    rows, labels = frame[["a", "b"]], frame["kind"].sort_index()
    assert read_domain((rows, labels)).labels == read_given_labels(labels, read_domain(rows), "xyz") == ["x", "y", "z"]


@pytest.mark.parametrize("layout", ["2024/0{}", "2024/{}", "camera/2024/11/{}", "0{}"])
def test_dated_folders_are_not_classes(tmp_path, layout):
    for month in (1, 2, 3):
        shutil.copytree("data/train", tmp_path / "dated" / layout.format(month))
    assert not any(true_labels(read_domain(tmp_path / "dated"), {"1", "2", "3", "11"}))


def test_numbered_classes_below_a_year_are_still_classes():
    for digit in (0, 1):
        shutil.copytree("data/train", f"digits/2024/{digit}")
    assert true_labels(read_domain("digits"), {"0", "1"}) == ["0"] * 6 + ["1"] * 6


def test_a_target_inside_the_source_is_no_class(folders):
    target = folders[1].rename(folders[0] / "new")
    summary = acclimate.adapt(folders[0], target, backbone="pixels").summary
    assert (summary["classes"], summary["n_source"], summary["accuracy"]) == (sorted(COLOURS), 18, 1)


def test_a_name_that_is_not_utf8(folders):
    (folders[1] / "red/red0.png").rename(folders[1] / "red" / os.fsdecode(b"caf\xe9.png"))
    result = acclimate.adapt(*folders, backbone="pixels", labels={"red/caf%E9.png": "red"}, out="run")
    assert result.summary["n_labelled"] == 1 and "red/caf%E9.png,red" in Path("run/predictions.csv").read_text()
    assert len(result.model.predict_table(sorted((folders[1] / "red").iterdir()))) == 6


@pytest.mark.parametrize("sheet, option", [("to-label.csv", "labels"), ("audit.csv", "audit")])
def test_a_label_belongs_to_a_picture_and_not_to_its_name(folders, sheet, option):
    acclimate.adapt(folders[0], "data/train", backbone="pixels", out="run", report=False)
    filled = pd.read_csv(Path("run", sheet)).assign(
        label=lambda rows: rows["id"].map(dict(zip(NAMES, LABELS, strict=True)))
    )
    filled[:3].to_csv("last-week.csv", index=False)
    assert acclimate.adapt(folders[0], "data/train", backbone="pixels", **{option: "last-week.csv"})
    with pytest.raises(InputError, match=r"last-week\.csv was made for other pictures than '\d\.png'"):
        acclimate.adapt(folders[0], "data/test", backbone="pixels", **{option: "last-week.csv"})


@pytest.mark.parametrize("content", [b"file_name,label\nred/red0.png,2\nblue/blue0.png,0\n", b"caf\xe9", b"a,b\n1,2\n"])
def test_class_folders_keep_their_names_beside_a_table_that_adds_nothing(folders, content):
    (folders[0] / "metadata.csv").write_bytes(content)
    assert set(read_domain(folders[0]).labels) == set(COLOURS)
