"""Starting from class names. A stand-in for the text tower gives each name a vector near its class."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import acclimate
from acclimate.data.class_lists import read_classes
from acclimate.numerics import refining
from acclimate.numerics.refining import Neighbourhood, refine
from acclimate.numerics.rows import softmax, unit_rows

NAMES = np.array(["cat", "dog", "fox", "hen", "owl", "pig"])
WIDTH = 64
CENTRES = unit_rows(np.random.default_rng(0).normal(size=(len(NAMES) + 2, WIDTH)))
DOMAIN, STRAY = CENTRES[-2:]
READING = {"backbone": "siglip-base", "report": False}


def rows(seed, classes=range(6), per_class=20):
    y = np.repeat(list(classes), per_class)
    return DOMAIN + CENTRES[y] + np.random.default_rng(seed).normal(0, 0.09, (len(y), WIDTH)), NAMES[y]


X, y = rows(1)


@pytest.fixture(autouse=True)
def prompts(monkeypatch):
    """The cat's name suits the whole domain, as some names do, and any other word means nothing."""
    asked = []

    def vector(text):
        asked.append(text)
        word = text.split()[-1]
        noise = unit_rows(np.random.default_rng([*word.encode()]).normal(size=(1, WIDTH)))[0]
        return CENTRES[:-2][word == NAMES].sum(axis=0) + 1.6 * DOMAIN * (word == "cat") + 0.5 * noise

    monkeypatch.setattr("acclimate.features.names.embed_texts", lambda _, __, texts: [*map(vector, texts)])
    return asked


def test_names_alone_beat_their_own_first_belief_and_leave_no_source(tmp_path):
    result = acclimate.adapt(None, (X, y), classes=NAMES, backbone="siglip-base", out=tmp_path)
    summary = result.summary
    assert summary["accuracy"] == 1 and summary["baseline_accuracy"] < 0.95
    assert (summary["n_source"], summary["n_leaked"], summary["n_duplicates"], summary["resemblance"]) == (
        0,
        0,
        0,
        None,
    )
    assert not summary["start"]["needs_labels"] and "the class names" in (tmp_path / "report.html").read_text()
    unseen, truth = rows(2)
    assert np.mean(acclimate.load(tmp_path / "model.acclimate").predict(unseen) == truth) > 0.97
    plain = acclimate.adapt(None, (X, y), classes=NAMES, method="source-only", **READING)
    assert plain.summary["accuracy"] == summary["baseline_accuracy"]


@pytest.mark.parametrize("present", [[1], [1, 4], [2, 3, 5]])
def test_absent_classes_get_no_items_but_are_known_when_they_come(present):
    result = acclimate.adapt(None, rows(3, present), classes=NAMES, **READING)
    assert result.summary["accuracy"] == 1 and result.summary["classes"] == NAMES.tolist()
    assert np.mean(result.model.predict(X[y == "owl"]) == "owl") > 0.8
    assert acclimate.adapt(result.model, (X, y), report=False).summary["accuracy"] == 1


def test_a_rare_class_survives_a_long_list_of_absent_ones():
    kept = (y != "owl") | (np.arange(len(y)) % 20 < 2)
    classes = [*NAMES[1:], *(f"thing{number}" for number in range(100))]
    assert acclimate.adapt(None, (X[kept][20:], y[kept][20:]), classes=classes, **READING).summary["accuracy"] == 1


def test_strays_do_not_stand_in_for_a_class():
    strays = STRAY * 1.4 + np.random.default_rng(0).normal(0, 0.09, (10, WIDTH))
    labels = acclimate.adapt(None, np.vstack([X, strays]), classes=NAMES, **READING).predictions["label"]
    assert labels.tolist() == [*y, *["unknown"] * 10]


def test_names_that_mean_nothing_ask_for_labels_and_then_learn_from_them():
    parts = {name: f"part {letter}{letter}7" for name, letter in zip(NAMES, "abcdef", strict=True)}
    result = acclimate.adapt(None, X, classes=list(parts.values()), **READING)
    assert result.summary["start"]["needs_labels"] and result.summary["estimated_accuracy"]["low"] == 0
    assert "Give labels" in repr(result) and "--labels" in repr(result).splitlines()[-1]
    labels = {row: parts[y[row]] for row in range(0, len(y), 20)}
    taught = acclimate.adapt(None, X, classes=list(parts.values()), labels=labels, **READING)
    assert taught.predictions["label"].tolist() == [parts[name] for name in y]
    assert not taught.summary["start"]["needs_labels"]


def test_with_no_backbone_for_text_it_is_a_few_shot_classifier():
    with pytest.raises(acclimate.InputError, match=r"cannot read class names.*--labels"):
        acclimate.adapt(None, X, classes=range(6))
    numbers = np.repeat(range(6), 20)
    labels = {row: numbers[row] for row in range(0, len(y), 20)}
    assert acclimate.adapt(None, X, classes=range(6), labels=labels).model.predict(X).tolist() == numbers.tolist()


def test_one_label_is_a_start_though_it_cannot_be_held_out():
    summary = acclimate.adapt(None, X, classes=[0, 1], labels={0: 0}).summary
    assert summary["held_out"] is None and summary["start"]["needs_labels"] and summary["absent_classes"] == ["1"]


def test_held_out_labels_do_not_reach_the_stand_ins():
    shuffled = np.random.default_rng(0).permutation(y)
    labels = {row: shuffled[row] for row in range(0, len(y), 3)}
    held = acclimate.adapt(None, X, classes=NAMES, labels=labels).summary["held_out"]
    assert held["right"] < 0.4 * held["n"]


def test_beside_a_source_classes_are_described_or_added(prompts):
    Xs, ys = rows(4, range(5))
    source = Xs + 0.4 * STRAY, np.where(ys == "dog", "K9", ys)
    result = acclimate.adapt(source, X, classes={"k9": "a dog", "pig": ""}, **READING)
    assert result.predictions["label"].tolist() == np.where(y == "dog", "K9", y).tolist()
    assert "a photo of a dog" in prompts and not any("k9" in text for text in prompts)
    assert result.summary["n_source"] == 100 and not any("labels add" in note for note in result.summary["notes"])
    assert "pig" in acclimate.adapt(result.model, rows(5)[0], report=False).predictions["label"].tolist()


def test_the_command_takes_a_target_alone(cli, tmp_path):
    np.savez(target := tmp_path / "target.npz", X=X, y=y)
    command = "adapt", target, "--out", tmp_path / "run", "--backbone", "siglip-base", "--no-report"
    assert "100.0% with auto" in cli(*command, "--classes", ", ".join(NAMES)).out
    assert "--classes" in cli(*command).err
    assert "only one class" in cli(*command, "--classes", "cat").err
    assert "There is no file clases.txt" in cli(*command, "--classes", "clases.txt").err


@pytest.mark.parametrize(
    "content",
    [
        "cat: a tabby, asleep\nsea lion\n",
        '\ufeffname,description\r\ncat,"a tabby, asleep"\r\n\r\nsea lion,\r\n,\r\n',
        "Class;Description\ncat;a tabby, asleep\nsea lion;",
        '# animals\n cat\ta tabby, asleep \n"sea lion"',
        'Our classes\n\ndescription,count,label\n"a tabby, asleep",3,cat\n,4,sea lion\n',
        "cat - a tabby, asleep\rsea lion",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_of_classes_reads_the_same_however_it_is_saved(tmp_path, content, encoding):
    content = content.removeprefix("\ufeff") if encoding == "utf-16" else content
    (path := tmp_path / "classes.txt").write_bytes(content.encode(encoding))
    assert read_classes(str(path)).descriptions == {"cat": "a tabby, asleep", "sea lion": ""}


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("cat,dog,Cat", "more than once"),
        ([], "names no class"),
        (["cat", " "], "no name"),
        ("cat,Unknown", "rejected items"),
        (3, "Give a list"),
        ([["cat"], ["dog"]], "Give a list"),
    ],
)
def test_bad_classes_are_refused_by_their_cause(classes, message):
    with pytest.raises(acclimate.InputError, match=message):
        read_classes(classes)


def test_cosines_leave_each_row_out_as_a_slow_loop_does():
    rng = np.random.default_rng(0)
    Z, shares = unit_rows(rng.normal(size=(9, 4))), softmax(rng.normal(size=(9, 3)))
    sums = [np.delete(shares, row, 0).T @ np.delete(Z, row, 0) for row in range(9)]
    expected = [unit_rows(others) @ own for others, own in zip(sums, Z, strict=True)]
    np.testing.assert_allclose(refining._cosines_to_others(Z, shares, 0), expected)


@given(st.integers(1, 40), st.integers(2, 6), st.floats(0.01, 100), st.integers(0, 99))
def test_refining_ignores_the_scale_of_a_belief_and_the_order_of_its_classes(n, n_classes, scale, seed):
    rng = np.random.default_rng(seed)
    logits, near, order = rng.normal(size=(n, n_classes)), Neighbourhood.of(X[::3][:n]), rng.permutation(n_classes)
    refined, _ = refine(logits, near, none := np.full(n, -1))
    assert np.isfinite(refined).all()
    again, _ = refine(scale * logits[:, order] + rng.normal(size=(n, 1)), near, none)
    np.testing.assert_allclose(again, refined[:, order], atol=1e-4)
