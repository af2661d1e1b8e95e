import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import write_images
from scipy import io as matlab

from acclimate import InputError
from acclimate.data.given import read_given_labels
from acclimate.data.images import decode
from acclimate.data.read import read_domain, read_sources, true_labels
from acclimate.data.tables import as_csv, read_label_table

CLASSES = {"blue", "green", "red"}


def test_class_folders_ignore_system_files_and_one_wrapper(tmp_path):
    root = write_images(tmp_path / "set" / "images", 0, count=1)
    for junk in (".DS_Store", "red/._red0.png", "__MACOSX/red/a.png", "red/.ipynb_checkpoints/a.png", "notes.txt"):
        (root / junk).parent.mkdir(parents=True, exist_ok=True)
        (root / junk).write_bytes(b"")
    (root / "red/red0.png").rename(root / "red/RED.PNG")
    (root / "red/loop").symlink_to(root)
    domain = read_domain(tmp_path / "set")
    assert domain.ids == ["images/blue/blue0.png", "images/green/green0.png", "images/red/RED.PNG"]
    assert domain.labels == ["blue", "green", "red"]
    assert domain.notes[0].endswith("passed over: 'images/notes.txt'.")


def test_splits_are_not_classes(tmp_path):
    for split in ("train", "test"):
        write_images(tmp_path / split, 0, count=1)
    assert read_domain(tmp_path).labels == ["blue", "green", "red"] * 2


def test_target_folders_are_labels_only_where_they_name_classes(tmp_path):
    write_images(tmp_path / "by-day/monday", 0, {"Red": (1, 2, 3), "cat": (1, 2, 3)}, count=1)
    write_images(tmp_path / "by-day/sunday", 0, {"blue": (1, 2, 3)}, count=1)
    write_images(tmp_path / "cameras", 0, {"left": (1, 2, 3), "right": (1, 2, 3)}, count=1)
    assert true_labels(read_domain(tmp_path / "by-day"), CLASSES) == ["red", "cat", "blue"]
    assert true_labels(read_domain(tmp_path / "cameras"), CLASSES) == ["", ""]


def test_accents_match_however_they_are_composed(tmp_path):
    write_images(tmp_path, 0, {unicodedata.normalize("NFD", "café"): (1, 2, 3), "tea": (1, 2, 3)}, count=1)
    domain = read_domain(tmp_path)
    assert domain.labels == ["caf\u00e9", "tea"]
    assert read_given_labels({"caf\u00e9/caf\u00e90.png": "tea"}, domain, {"tea"}) == ["tea", ""]
    (tmp_path / "table.csv").write_text("\n".join(["path", *domain.ids]), encoding="utf-8")
    assert all(path.is_file() for path in read_domain(tmp_path / "table.csv").images)


@pytest.mark.parametrize(
    "text",
    [
        "path,label\nred/red0.png,007\nblue/blue0.png,NA\n",
        "\ufeffPath;Label\r\nred\\red0.png;007\r\n;\r\nblue\\blue0.png;NA\r\n",
        "My photos\n\nlabel\tfile name\twidth\n007\t./red/red0.png\t24\n NA \tblue/blue0.png\t24\n\n",
        "Shelf photos,,\n,,\npath,label,\nred/red0.png,007,\nblue/blue0.png,NA,\n",
        ",path,label\n0,red/red0.png,007\n1,blue/blue0.png,NA",
        "red/red0.png,007\nblue/blue0.png,NA",
    ],
)
def test_image_tables_as_people_save_them(tmp_path, text):
    write_images(tmp_path, 0, count=1)
    (tmp_path / "table.CSV").write_bytes(text.encode())
    domain = read_domain(tmp_path / "table.CSV")
    assert (domain.ids, domain.labels) == (["red/red0.png", "blue/blue0.png"], ["007", "NA"])
    assert domain.images[0] == tmp_path / "red/red0.png"


X = np.array([[0.5, 2.0, -1.25], [3.0, 4.5, 6.0]])
FRAME = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=[1, 2])


@pytest.mark.parametrize(
    "name, write",
    [
        ("f.npz", lambda path: np.savez(path, X=X.astype(np.float16), y=[1, 2])),
        ("f.mat", lambda path: matlab.savemat(path, {"fts": X, "labels": [[1.0], [2.0]]})),
        ("f.mat", lambda path: matlab.savemat(path, {"Xs": X.T, "Ys": [1, 2], "Xt": 0 * X.T, "Yt": [2, 2]})),
        ("f.csv", FRAME.to_csv),
        ("f.csv", lambda path: FRAME.to_csv(path, sep=";", decimal=",", index=False)),
        ("f.csv", FRAME.assign(remarks=["checked", ""]).to_csv),
        ("f.parquet", FRAME.to_parquet),
        ("f.parquet", pd.DataFrame({"embedding": list(X), "label": [1, 2]}).to_parquet),
    ],
)
def test_feature_files(tmp_path, name, write):
    write(tmp_path / name)
    [domain] = read_sources(tmp_path / name)
    np.testing.assert_array_equal(domain.features, X)
    assert (domain.ids, domain.labels) == (["0", "1"], ["1", "2"])


def test_a_table_of_numbers_with_no_header_keeps_its_first_row(tmp_path):
    np.savetxt(tmp_path / "f.csv", X, delimiter=",")
    np.testing.assert_array_equal(read_domain(tmp_path / "f.csv").features, X)


@pytest.mark.parametrize(
    "name, write, message",
    [
        ("f.npz", lambda path: np.savez(path, a=X, b=X), "Name the features X"),
        ("f.npz", lambda path: np.savez(path, X=X, y=np.array([{}, {}])), "pickled"),
        ("f.npz", lambda path: np.savez(path, X=X, y=[1, 2, 3, 4]), "2 items but 4 labels"),
        ("f.npy", lambda path: np.save(path, X * [1, np.nan, 1]), "NaN"),
        ("f.mat", lambda path: path.write_bytes(b"not MATLAB"), "Cannot read"),
        ("f.csv", lambda path: path.write_text("a,b\n1,2\n3,oops\n"), "'oops' in the column 'b', row 1"),
        ("f.csv", lambda path: path.write_text("id,a\nx,2\nTotal,2\n"), "not an item"),
        ("f.csv", lambda path: path.write_text("path,label\n"), "no rows"),
        ("f.csv", lambda path: path.write_text("\n\n"), "empty"),
        ("f.csv", lambda path: path.write_bytes("path,label\né.png,é\n".encode("cp1252")), "UTF-8"),
        ("f.csv", lambda path: path.write_text("path,label\ngone.png,a\n"), "No image"),
    ],
)
def test_bad_files_are_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(InputError, match=message) as error:
        read_domain(tmp_path / name)
    assert name in str(error.value)


def test_typed_labels_that_differ_only_by_case_are_one_class(tmp_path):
    (tmp_path / "f.csv").write_text("v,label\n1,Red mug\n2,red mug\n3,red mug\n4,a\n5,A\n")
    domain = read_domain(tmp_path / "f.csv")
    assert domain.labels == ["red mug"] * 3 + ["a", "A"] and "'Red mug'" in domain.notes[0]


def test_given_labels_are_resolved_or_refused(folders):
    target = read_domain(folders[1])
    given = {"blue/blue0.png": " Blue", "green0.png": "green", f"{folders[1]}/red/red0.png": "new", "x": ""}
    assert read_given_labels(given, target, CLASSES)[::6] == ["blue", "green", "new"]
    with pytest.raises(InputError, match="match no single item"):
        read_given_labels({"nowhere.png": "red"}, target, CLASSES)
    with pytest.raises(InputError, match="both"):
        read_given_labels({"red0.png": "red", "red/red0.png": "blue"}, target, CLASSES)


cells = st.text("ab=+-@',;\"1. \n", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.lists(cells, min_size=1, max_size=6))
def test_written_tables_hold_no_formula_and_read_back(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("table") / "labels.csv"
    path.write_bytes(as_csv(pd.DataFrame({"id": range(len(labels)), "label": labels})))
    assert [label for _, label in read_label_table(path)] == labels
    for cell in pd.read_csv(path, dtype=str, keep_default_na=False)["label"]:
        assert cell[0] not in "=+-@" or np.isfinite(float(cell.replace(",", ".")))


def saved(tmp_path, image, name="image.png", **options):
    image.save(tmp_path / name, **options)
    return tmp_path / name


def test_transparency_is_white_and_sixteen_bits_are_scaled(tmp_path):
    assert decode(saved(tmp_path, Image.new("RGBA", (2, 2)))).getpixel((0, 0)) == (255, 255, 255)
    grey = Image.fromarray(np.full((2, 2), 257 * 100, np.uint16))
    assert decode(saved(tmp_path, grey)).getpixel((0, 0)) == (100, 100, 100)


def test_large_jpegs_are_decoded_small_and_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # turned a quarter
    path = saved(tmp_path, Image.new("RGB", (2000, 1000)), "photo.jpg", exif=exif)
    assert decode(path, at_least=224).size == (250, 500)


def test_images_in_memory_are_read_in_any_layout():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 5, 3), dtype=np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(pixels[0]).save(buffer, "PNG")
    for images in (pixels, pixels[0], pixels / 255, pixels.transpose(0, 3, 1, 2), list(pixels), [Image.open(buffer)]):
        np.testing.assert_array_equal(decode(read_domain(images).images[0]), pixels[0])
