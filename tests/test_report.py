"""The report, in a real browser."""

import json
import shlex

import numpy as np
import pytest
from browsing import HOSTILE, LONG_NAMES, barriers, clipped
from samples import COLOURS, few_labels, shifted_blobs, write_images

import acclimate
from acclimate.trust.audit import audit_order


@pytest.fixture
def page(page):
    """The report has no server, so any request or console message fails the test too."""
    faults = []
    page.on("console", lambda said: faults.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(("file:", "data:")) or faults.append(sent))
    yield page
    assert faults == []


def test_names_stay_text_and_the_page_has_no_script(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    colours = dict(zip(HOSTILE, COLOURS.values(), strict=True))
    write_images(tmp_path / "source", 0, colours)
    write_images(tmp_path / "target", 1, colours, brightness=0.7)
    cli("adapt", "source", "target", "--backbone", "pixels", "--out", "$(my) run")
    page.goto((tmp_path / "$(my) run/report.html").as_uri())
    assert all(name in page.inner_text("body") for name in HOSTILE)
    assert page.locator("img[src=x], script, button, input").count() == 0
    assert page.inner_text("h1").startswith("Use these labels.")
    assert shlex.split(page.locator(".verdict code").last.inner_text()) == ["acclimate", "review", "$(my) run"]


@pytest.mark.parametrize("evidence", ["scored", "audited", "none"])
def test_a_run_that_is_2_percent_right_gets_a_warning(page, tmp_path, evidence):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=5)
    if evidence == "none":
        Xt = shifted_blobs(seed=1, n_classes=5)[2]
    truth = np.where(np.arange(100) < 2, yt, (yt + 1) % 5)
    audit = {row: truth[row] for row in audit_order(range(100), 0)[:30]} if evidence == "audited" else None
    target = (Xt, truth) if evidence == "scored" else Xt
    acclimate.adapt((Xs, ys), target, method="source-only", audit=audit, out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    advice, wrong = {
        "scored": ("Do not use these labels.", "only 2.0% of 100 scored items are right"),
        "audited": ("Do not use these labels.", "most of the target is probably classified wrongly"),
        "none": ("Check these labels before you use them.", "nothing shows that the labels are right"),
    }[evidence]
    assert page.inner_text("h1 strong") == advice and "Use the model" not in page.inner_text(".verdict")
    assert wrong in page.locator("section", has_text="What is wrong?").inner_text()


@pytest.mark.parametrize("width, scheme", [(360, "dark"), (1280, "light")])
def test_81_long_names_are_readable(page, tmp_path, width, scheme):
    Xs, y, Xt, _ = shifted_blobs(n_classes=81, per_class=3, width=32, shift=0.3, noise=2)
    names = np.array(LONG_NAMES)[y]
    acclimate.adapt((Xs, names), (Xt, names), method="source-only", out=tmp_path)
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto((tmp_path / "report.html").as_uri())
    for side in ("row", "col"):
        assert sorted(page.locator(f".matrix [scope={side}]").all_inner_texts()) == sorted(LONG_NAMES)
    assert clipped(page) == []
    mistake = page.locator(".mistaken").first
    column = page.locator(".matrix [scope=col]", has_text=mistake.get_attribute("title").partition(" taken for ")[2])
    assert mistake.bounding_box()["x"] == column.bounding_box()["x"] and column.bounding_box()["width"] < 50


@pytest.mark.parametrize("width", [360, 1280])
def test_a_report_on_features_has_every_part_and_fits_the_screen(page, tmp_path, width):
    Xs, y, Xt, _ = shifted_blobs(n_classes=8, width=64, shift=0.3)
    names = np.char.add("a_long_name_with_no_space_in_it_" * 2, y.astype(str))
    labels, Xs[1] = np.where(np.arange(len(y)) == 5, names[20], names), Xs[0]
    acclimate.adapt((Xs[y < 6], labels[y < 6]), (Xt[y > 0], names[y > 0]), unknown="yes", out=tmp_path)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        *("How good is it?", "What is wrong?", "What was run", "The shift", "What adaptation changed"),
        *("Marked for review", "Unknown items, grouped by likeness", "Class shares"),
        *("Confusion", "Source labels that may be wrong", "Copies", "Each class"),
    ]
    assert page.locator("tr", has_text="none found").first.inner_text().startswith(names[0])
    assert page.locator("img:visible").count() == 0
    page.emulate_media(color_scheme="dark" if width < 500 else "light")
    assert clipped(page) == barriers(page) == []


@pytest.mark.parametrize("case", ["one row", "all labelled", "other widths", "equal rows"])
def test_a_report_on_odd_input(page, tmp_path, case):
    Xs, ys, Xt, yt = shifted_blobs()
    target, options, verdict = {
        "one row": (Xt[:1], {}, "not known"),
        "all labelled": (Xt, {"labels": yt}, "has your label"),
        "other widths": (Xt[:, :6], {"labels": few_labels(yt), "method": "hfa"}, "not known"),
        "equal rows": (Xt[[0] * 60], {}, "not known"),
    }[case]
    acclimate.adapt((Xs, ys), target, out=tmp_path, **options)
    json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    page.goto((tmp_path / "report.html").as_uri())
    assert verdict in page.inner_text("h1") and "nan" not in page.inner_text("body").lower()


def test_a_notebook_gets_a_short_summary():
    Xs, ys, Xt, _ = shifted_blobs(n_classes=4)
    result = acclimate.adapt((Xs, np.array(["a", "b", "c", "<b>"])[ys]), Xt[:60])
    card = result._repr_html_()
    assert "An estimated 9" in card and "&lt;b&gt;" in card and "<b>" not in card and len(card) < 3000
    assert repr(result).startswith("Estimate   about 9") and "\nSource     80 items in 4 classes" in repr(result)
