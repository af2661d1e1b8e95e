"""Sorting pictures into folders."""

import os
import shutil
import subprocess
import sys
from pathlib import Path, PureWindowsPath

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import acclimate
from acclimate.storage.names import folded, is_safe, marked
from acclimate.storage.sorted_folders import folder_names

pytestmark = pytest.mark.filterwarnings("ignore:Some classes cannot")
posix = pytest.mark.skipif(os.name == "nt", reason="needs links, or names that Windows forbids")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photos(labels, review=()):
    """Each file holds its own id, and so can be told wherever it is copied."""
    for item in labels:
        (path := Path("photos", item)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(item.encode())
    return pd.DataFrame({"id": [*labels], "label": [*labels.values()], "review": [item in review for item in labels]})


def contents(root="sorted"):
    files = (path for path in Path(root).rglob("*") if path.is_file() and ".acclimate-sort" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes().decode() for path in files}


def folders_of(root="sorted"):
    return sorted((content, place.partition("/")[0]) for place, content in contents(root).items())


@pytest.mark.parametrize("link", [False, pytest.param(True, marks=posix)])
def test_each_picture_goes_to_one_folder(link):
    table = photos({"1.jpg": "cat", "2.jpg": "dog", "3.jpg": "unknown", "4.jpg": ""}, review=["2.jpg", "3.jpg"])
    before, placed = contents("photos"), acclimate.sort(table, "photos", "sorted", link=link)
    assert contents() == {
        "cat/1.jpg": "1.jpg",
        "review/2.jpg": "2.jpg",
        "unknown/3.jpg": "3.jpg",
        "review/4.jpg": "4.jpg",
    }
    assert Path("sorted/dog").is_dir() and contents("photos") == before
    assert [path.is_symlink() for path in placed["path"]] == [link] * 4


@pytest.mark.parametrize("name", ["p.csv", "p.jsonl", "p.parquet"])
@pytest.mark.parametrize("inputs", [["target"], ["source", "target"]])
def test_the_command_takes_what_predict_wrote(cli, folders, name, inputs):
    table = acclimate.adapt(*folders, backbone="pixels", out="run", report=False).predictions
    cli("predict", "run/model.acclimate", *inputs, "--out", name, "--top", 3)
    assert "Sorted 18 pictures" in cli("sort", name, "target", "--out", "sorted").err
    for item, label, review in table[["id", "label", "review"]].itertuples(index=False):
        place = Path("sorted", "review" if review else label, Path(item).name)
        assert place.read_bytes() == Path("target", item).read_bytes()


def test_a_table_that_a_spreadsheet_saved_again():
    photos({"é.jpg": "", "b.jpg": ""})
    Path("p.csv").write_bytes("id;label;review\r\né.jpg;007;FALSCH\r\nb.jpg;007;WAHR\r\n".encode("cp1252"))
    acclimate.sort("p.csv", "photos", "sorted", encoding="cp1252")
    assert set(contents()) == {"007/é.jpg", "review/b.jpg"}


@posix
def test_equal_and_forbidden_names_all_arrive_under_names_that_windows_takes():
    names = [
        "a/1.jpg",
        "b/1.jpg",
        "c/1.JPG",
        "con.jpg",
        "NUL.x.jpg",
        'w:h*a?t".jpg',
        "back\\slash.jpg",
        "é" * 120 + ".jpg",
    ]
    acclimate.sort(photos(dict.fromkeys(names, "cat")), "photos", "sorted")
    assert folders_of() == sorted((name, "cat") for name in names)
    assert len({place.lower() for place in contents()}) == len(names)
    assert all(is_safe(Path(place).name) and place.lower().endswith(".jpg") for place in contents())


def test_no_class_leads_outside_or_shares_a_folder(tmp_path):
    labels = [
        "..",
        ".",
        "../up",
        str(tmp_path / "out"),
        "C:\\x",
        "a/b",
        "a_b",
        "A",
        "a",
        "CON",
        "review",
        "x" * 300,
        "end.",
    ]
    labels += [".acclimate-sort", "Unknown"]
    acclimate.sort(photos({f"{i}.jpg": label for i, label in enumerate(labels)}), "photos", "deep/sorted")
    assert sorted(os.listdir()) == ["deep", "photos"] and os.listdir("deep") == ["sorted"]  # noqa: PTH208
    folders = {folder.lower() for _, folder in folders_of("deep/sorted")}
    assert len(folders) == len(labels) and not folders & {"review", "unknown"} and "a_b" in folders


@given(st.sets(st.text("aA./\\: \0é", min_size=1, max_size=3) | st.text(min_size=1, max_size=150), max_size=6))
@example({"com1", "LPT3.txt", "aux .a", "nul"})
def test_any_labels_get_distinct_names_of_one_part(labels):
    names = folder_names(labels, ["review"], Path("absent")).values()
    assert len(set(map(folded, names))) == len(labels)
    for name in [*names, *(marked(label, "", keep_suffix=True) for label in labels)]:
        assert PureWindowsPath(name).parts == (name,) and is_safe(name) and name.strip(". ") == name
        assert name.split(".")[0].strip().lower() not in ("com1", "lpt3", "aux", "nul")


@posix
def test_a_link_in_the_place_of_a_class_is_not_followed():
    Path("sorted").mkdir(), Path("elsewhere").mkdir()
    Path("sorted/cat").symlink_to("../elsewhere")
    with pytest.raises(acclimate.InputError, match="is a file or a link"):
        acclimate.sort(photos({"1.jpg": "cat"}), "photos", "sorted")
    assert not contents("elsewhere")


def test_ids_never_reach_a_file_outside_the_images():
    table = photos({"1.jpg": "cat", "2.jpg": "cat"}).assign(id=["1.jpg", "../2.jpg"])
    Path("2.jpg").write_text("private")
    with pytest.warns(UserWarning) as notes:
        acclimate.sort(table, "photos", "sorted")
    assert contents() == {"cat/1.jpg": "1.jpg"}
    assert "1 of the predictions have no picture" in str(notes[0].message) and "no prediction" in str(notes[1].message)


def test_a_users_file_is_kept_and_a_second_run_adds_nothing():
    table = photos({"1.jpg": "cat", "2.jpg": "cat"})
    Path("photos/sorted/cat").mkdir(parents=True)
    Path("photos/sorted/cat/1.jpg").write_text("mine")
    acclimate.sort(table, "photos", "photos/sorted")
    first = contents("photos/sorted")
    acclimate.sort(table, "photos", "photos/sorted")
    assert contents("photos/sorted") == first and first["cat/1.jpg"] == "mine"
    assert sorted(first.values()) == ["1.jpg", "2.jpg", "mine"]


def test_new_predictions_take_back_only_untouched_copies():
    table = photos(dict.fromkeys(["1.jpg", "2.jpg", "3.jpg", "4.jpg"], "cat"))
    Path("sorted/cat").mkdir(parents=True)
    shutil.copy("photos/4.jpg", "sorted/cat")
    acclimate.sort(table, "photos", "sorted")
    Path("sorted/cat/2.jpg").write_text("edited")
    Path("sorted/cat/3.jpg").rename("sorted/review/3.jpg")
    acclimate.sort(table.assign(label="dog"), "photos", "sorted")
    kept = {"cat/2.jpg": "edited", "review/3.jpg": "3.jpg", "cat/4.jpg": "4.jpg"}
    assert contents() == kept | {f"dog/{item}": item for item in table["id"]}


@posix
def test_copies_take_the_place_of_earlier_links():
    table = photos({"1.jpg": "cat"})
    for link in (True, False):
        acclimate.sort(table, "photos", "sorted", link=link)
    shutil.rmtree("photos")
    assert folders_of() == [("1.jpg", "cat")] and len(list(Path("sorted/cat").iterdir())) == 1


def test_a_kill_in_the_middle_of_a_copy_leaves_only_whole_files():
    photos({f"{folder}/{i}.jpg": "ab"[i % 2] for folder in "xy" for i in range(3)}).to_csv("p.csv", index=False)
    killed = """
import os, shutil, acclimate
calls, copy = iter(range(9)), shutil.copyfile
def half(source, part):
    copy(source, part)
    if next(calls) == 3:
        os.truncate(part, 2), os._exit(9)
shutil.copyfile = half
acclimate.sort("p.csv", "photos", "sorted")
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    acclimate.sort("p.csv", "photos", "whole")
    assert len(contents()) == 3 and contents().items() < contents("whole").items()
    acclimate.sort("p.csv", "photos", "sorted")
    assert contents() == contents("whole") and len(contents()) == 6


def test_an_archive_is_copied_from_but_not_linked_to():
    table = photos({"a/1.jpg": "cat", "b/2.jpg": "dog"})
    archive = shutil.make_archive("photos", "zip", "photos")
    with pytest.raises(acclimate.InputError, match="No link can lead"):
        acclimate.sort(table, archive, "sorted", link=True)
    acclimate.sort(table, archive, "sorted")
    assert set(contents()) == {"cat/1.jpg", "dog/2.jpg"}


@pytest.mark.parametrize(
    "words, message",
    [
        ("p.csv photos --out photos", "holds the pictures themselves"),
        ("p.csv photos --out .", "holds the pictures themselves"),
        ("p.csv photos --out p.csv", "is a file"),
        ("p.csv absent --out sorted", "no file or folder absent"),
        ("other.csv photos --out sorted", "No id in other.csv names a picture"),
        ("twice.csv photos --out sorted", "both 'cat' and 'dog'"),
        ("p.csv rows.csv --out sorted", "no picture files"),
    ],
)
def test_bad_input_writes_nothing(cli, words, message):
    photos({"1.jpg": "cat"}).to_csv("p.csv", index=False)
    Path("other.csv").write_text("id,label\n9.jpg,cat\n")
    Path("twice.csv").write_text("id,label\n1.jpg,cat\n1.jpg,dog\n")
    Path("rows.csv").write_text("f1,f2\n1,2\n")
    before, run = set(Path().rglob("*")), cli("sort", *words.split())
    assert run.code == 2 and message in run.err and set(Path().rglob("*")) == before
