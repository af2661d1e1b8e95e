"""Tables and array files as people save them. Folders and the plainest forms are in test_readers.py."""

import csv
import io
import unicodedata
import zipfile
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs, write_images
from scipy import io as matlab
from scipy import sparse

import acclimate
from acclimate import InputError
from acclimate.data.domain import make_domain
from acclimate.data.given import read_given_labels
from acclimate.data.read import read_domain, read_sources
from acclimate.data.tables import as_csv, read_label_table

X = np.arange(36).reshape(12, 3) * 0.25 - 2
Y = np.tile([1, 2], 6)
LABELS = ["007", "NA", "None", "-1", "a, b", "caf\u00e9", "1e3", "TRUE"]


def save_sheets(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


@given(
    st.lists(st.sampled_from(LABELS), min_size=2, max_size=5),
    st.sampled_from([",", ";", "\t", "xlsx"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([str.lower, str.upper, str.title]),
    st.permutations(range(4)),
    st.sets(st.sampled_from(["title", "gaps", "commas", "quotes"])),
)
def test_a_feature_table_reads_the_same_however_it_is_saved(
    tmp_path_factory, labels, separator, encoding, newline, case, order, habits
):
    ids = [f"0{row}" for row in range(len(labels))]
    numbers = [
        [str(v).replace(".", ",") if "commas" in habits else v for v in row] for row in X[: len(ids), :2].tolist()
    ]
    rows = [
        [*map(case, ["id", "label", "a", "b"])],
        *([i, y, *x] for i, y, x in zip(ids, labels, numbers, strict=True)),
    ]
    rows = [[row[column] for column in order] for row in rows]
    if "gaps" in habits:
        rows = [*rows[:2], [], [""] * 4, *rows[2:], [""] * 4]
    if "title" in habits:
        rows = [["Shelf photos"], [], *rows]
    path = tmp_path_factory.mktemp("table") / ("t.xlsx" if separator == "xlsx" else "t.csv")
    if separator == "xlsx":
        save_sheets(path, data=rows)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            quoting = csv.QUOTE_ALL if "quotes" in habits else csv.QUOTE_MINIMAL
            csv.writer(file, delimiter=separator, lineterminator=newline, quoting=quoting).writerows(rows)
    domain = read_domain(path)
    assert (domain.ids, domain.labels) == (ids, labels)
    np.testing.assert_array_equal(domain.features[:, np.argsort(domain.feature_names)], X[: len(ids), :2])


def test_a_workbook_with_several_tables_needs_a_pick(tmp_path):
    tables = {name: [["id", "label"], [7, name]] for name in ("June", "July")}
    save_sheets(tmp_path / "one.xlsx", Notes=[["Made by the shop"]], June=tables["June"])
    assert read_label_table(tmp_path / "one.xlsx") == [("7", "June")]
    save_sheets(tmp_path / "two.xlsx", **tables)
    with pytest.raises(InputError, match=r"'June', 'July'.*::SHEET"):
        read_label_table(tmp_path / "two.xlsx")
    assert read_label_table(tmp_path / "two.xlsx::July") == [("7", "July")]


@pytest.mark.parametrize("name", ["", "Nr.", "sample_id", "classID", "Unnamed: 0.1", "idx", "class"])
def test_ids_row_numbers_and_second_labels_are_never_features(tmp_path, name):
    table = pd.DataFrame(X, columns=["a", "refractive_index", "y"]).assign(label=Y)
    table.insert(0, name, np.arange(1, 13) if name == "Nr." else np.arange(12)[::-1])
    table.to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_array_equal(read_domain(tmp_path / "t.csv").features, X)


def test_numbered_columns_go_by_number():
    np.testing.assert_array_equal(read_domain(pd.DataFrame(X)[[2, 0, 1]]).features, X)
    with pytest.raises(InputError, match="columns differ in 'c', 'd'"):
        acclimate.stack(pd.DataFrame(X, columns=list("abc")), Y, pd.DataFrame(X, columns=list("dab")))


def test_paths_as_windows_and_macos_write_them(tmp_path):
    write_images(tmp_path, 0, {unicodedata.normalize("NFD", "caf\u00e9"): (1, 2, 3), "tea": (1, 2, 3)}, count=2)
    paths = ["caf\u00e9/caf\u00e90.png", "TEA\\Tea0.PNG", "C:\\Users\\me\\tea\\tea1.png", "gone/tea0.png"]
    (tmp_path / "t.csv").write_text("\n".join(["path", *paths]), encoding="utf-8")
    assert [path.is_file() for path in read_domain(tmp_path / "t.csv").images] == [True, True, True, False]


def test_ids_and_labels_that_a_spreadsheet_changed_are_resolved():
    target = make_domain("t", X[:4], ids=["001", "a/IMG_2.JPG", "a/3.png", "b/3.png"])
    given = {1: 7, "img_2": "New one", "A\\3.PNG": "new one"}
    assert read_given_labels(given, target, {"007", "008"}) == ["007", "New one", "New one", ""]
    with pytest.raises(InputError, match=r"no single item of t: '3\.png'"):
        read_given_labels({"3.png": "007"}, target, {"007"})


def test_a_class_named_minus_one_is_neither_unlabelled_nor_unknown():
    Xs, ys, Xt, yt = shifted_blobs()
    result = acclimate.adapt((Xs, ys - 1), (np.vstack([Xt, -Xt[:20]]), [*yt - 1, *[9] * 20]), unknown="yes")
    assert set(result.model.predict(Xt[:20])) == {-1} and "unknown" in result.model.classes.tolist()
    with pytest.raises(InputError, match="class named -1"):
        acclimate.adapt((Xs, ys - 1), Xt, labels=[0] + [-1] * 59)


def test_line_breaks_and_formulas_in_names_come_back(tmp_path):
    names = ["a\rb", "a\r\nb", 'say "x"\n=1', "\uff1d1+1", "'=1", "-x.png", "@a"]
    (tmp_path / "t.csv").write_bytes(as_csv(pd.DataFrame({"id": names, "label": names})))
    assert read_label_table(tmp_path / "t.csv") == list(zip(names, names, strict=True))


def save_v73(path, arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=np.atleast_2d(array).T.astype(float)).attrs["MATLAB_class"] = np.bytes_(
                "double"
            )
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
@pytest.mark.parametrize("save", [matlab.savemat, save_v73])
@pytest.mark.parametrize("names", ["fts labels", "feas gnd", "fea Y", "pixels y", "X_src Y_src X_tar", "Xs Ys Xt"])
def test_matlab_files(tmp_path, names, save, turn):
    save(tmp_path / "f.mat", dict(zip(names.split(), [turn(X), Y, turn(X[:5])], strict=False)))
    [source] = read_sources(tmp_path / "f.mat")
    np.testing.assert_array_equal(source.features, X)
    assert source.labels == Y.astype(str).tolist()
    np.testing.assert_array_equal(read_domain(tmp_path / "f.mat").features, X[:5] if names[0] == "X" else X)


def test_sparse_arrays_structs_and_a_target_in_columns(tmp_path):
    matlab.savemat(tmp_path / "s.mat", {"set": {"X": sparse.csc_array(X), "y": Y}})
    matlab.savemat(tmp_path / "t.mat", {"fea": sparse.csc_array(X[:5].T)})
    sparse.save_npz(tmp_path / "t.npz", sparse.csr_array(X[:5]))
    results = [
        acclimate.adapt(tmp_path / "s.mat", target) for target in (X[:5], tmp_path / "t.mat", tmp_path / "t.npz")
    ]
    assert all(result.predictions.equals(results[0].predictions) for result in results)


@pytest.mark.parametrize("names", ["fts feas gnd", "X_train X_test y_train", "X other kinds"])
def test_an_ambiguous_file_lists_its_arrays_and_the_way_to_pick(tmp_path, names):
    first, second, labels = names.split()
    np.savez(tmp_path / "f.npz", **{first: X, second: -X, labels: Y})
    with pytest.raises(InputError, match=rf"{first} \(12, 3\).*{labels} \(12,\).*f\.npz::FEATURES,LABELS"):
        read_sources(tmp_path / "f.npz")
    [domain] = read_sources(f"{tmp_path}/f.npz::{second},{labels}")
    assert domain.features[0, 0] == 2 and domain.labels[:2] == ["1", "2"]


WRITERS = {
    "f.npz": lambda path: np.savez_compressed(path, X=X, y=Y),
    "f.npy": lambda path: np.save(path, X),
    "f.mat": lambda path: matlab.savemat(path, {"X": X, "y": Y}, do_compression=True),
    "f.csv": lambda path: pd.DataFrame(X).assign(label=Y).to_csv(path),
    "f.xlsx": lambda path: pd.DataFrame(X).assign(label=Y).to_excel(path),
    "f.parquet": lambda path: pd.DataFrame(X, columns=list("abc")).assign(label=Y).to_parquet(path),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
@given(st.floats(0, 0.999), st.sampled_from([b"", b"\0", b"\xff", b'"']))
def test_a_damaged_file_never_crashes_a_reader(tmp_path_factory, name, where, byte):
    WRITERS[name](path := tmp_path_factory.mktemp("file") / name)
    whole = path.read_bytes()
    at = int(where * len(whole))
    path.write_bytes(whole[:at] + (byte and byte + whole[at + 1 :]))
    with suppress(InputError):
        found = read_domain(path).features
        assert np.isfinite(found).all()
        if name in ("f.npz", "f.xlsx"):  # These have checksums.
            np.testing.assert_array_equal(found, X)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setenv("ACCLIMATE_MAX_INPUT_GB", "1e-7")
    with pytest.raises(InputError, match="would unpack to"):
        read_domain(tmp_path / name)


def test_small_files_that_claim_huge_arrays_and_too_many_classes_are_refused(tmp_path):
    matlab.savemat(tmp_path / "f.mat", {"X": sparse.csc_array((10**9, 1000))})
    with pytest.raises(InputError, match="would unpack to 8,000"):
        read_domain(tmp_path / "f.mat")
    np.lib.format.write_array_header_1_0(
        head := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**12, 9)}
    )
    with zipfile.ZipFile(tmp_path / "f.npz", "w") as archive:
        archive.writestr("X.npy", head.getvalue())
    with pytest.raises(InputError, match="Cannot read"):
        read_domain(Path(tmp_path, "f.npz"))
    many = np.ones((20_001, 2)), np.arange(20_001)
    for fit in (lambda: acclimate.adapt(many, X), lambda: acclimate.SourceOnly().fit(*many)):
        with pytest.raises(InputError, match="limit is 20,000 classes"):
            fit()


@pytest.mark.parametrize("text", ["a;b\n0,5;1.400\n1,5;700", "a;b\n0.5;1,400\n1.5;700", 'a,b\n1,"1,400"\n2,700'])
def test_a_mark_that_may_be_for_thousands_is_not_guessed(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match="where a number belongs"):
        read_domain(tmp_path / "t.csv")
