"""The report, in a real browser."""

import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from samples import COLOURS, few_labels, shifted_blobs, write_images

import acclimate

HOSTILE = ['<img src=x onerror="alert(1)">', 'it\'s =1+1 & "more"', "=2+2"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    """Fails the test on any console message, error, dialog or request."""
    page, faults = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request))
    yield page
    page.close()
    assert faults == []


def test_labelling_by_keyboard_then_refitting(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    colours = dict(zip(HOSTILE, COLOURS.values(), strict=True))
    write_images(tmp_path / "my source", 0, colours)
    write_images(tmp_path / "$(target)", 1, colours, brightness=0.7)
    earlier = f"{HOSTILE[2]}/{HOSTILE[2]}0.png"
    pd.DataFrame({"id": [earlier], "label": [HOSTILE[0]]}).to_csv("earlier.csv", index=False)
    cli(
        "adapt",
        "my source",
        "$(target)",
        "--backbone",
        "pixels",
        "--seed",
        3,
        "--labels",
        "earlier.csv",
        "--out",
        "run",
    )
    page.goto((tmp_path / "run/report.html").as_uri())
    assert all(name in page.inner_text("body") for name in HOSTILE) and page.locator("img[src=x]").count() == 0

    page.keyboard.press("Enter")  # The panel is out of sight, so this only brings it into view.
    assert page.inner_text("#count") == "0 of 17 confirmed." and page.is_disabled("#download")
    assert page.evaluate("document.getElementById('picture').naturalWidth") == 24
    expected = {earlier: HOSTILE[0]}

    def answer(label, *keys):
        expected[page.inner_text("#item")] = label
        for key in keys:
            page.keyboard.press(key) if key.istitle() else page.keyboard.type(key)

    def choice(number):
        return page.locator("#choices span").nth(number - 1).inner_text()

    answer(choice(1), "Enter")
    answer(choice(2), "2")
    page.reload()
    page.click("text=Teach it")
    assert (page.inner_text("#count"), page.inner_text("#position")) == ("2 of 17 confirmed.", "Item 3 of 17")
    answer("@new, </script>", "/", "@new, </script>", "Enter")
    for key in ("ArrowRight", "Enter", "ArrowLeft", "Delete"):  # One is passed over, and one is taken back.
        page.keyboard.press(key)
    answer("unknown", "u")
    with page.expect_download() as download:
        page.keyboard.press("d")
    download.value.save_as(tmp_path / download.value.suggested_filename)
    assert "\"'@new" in (tmp_path / "labels.csv").read_text(encoding="utf-8")

    program, *command = shlex.split(page.inner_text("#command"))
    assert program == "acclimate" and cli(*command).code == 0
    labels = dict(acclimate.data.tables.read_label_table(tmp_path / "run/predictions.csv"))
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert expected.items() <= labels.items() and summary["n_labelled"] == len(expected) == 5
    assert (summary["params"]["random_state"], summary["params"]["unknown"]) == (3, "auto")


@pytest.mark.parametrize("width", [360, 1280])
def test_a_report_on_features_has_every_part_and_fits_the_screen(page, tmp_path, width):
    Xs, y, Xt, _ = shifted_blobs(n_classes=8, width=64, shift=0.3)
    names = np.char.add("a_long_name_with_no_space_in_it_" * 2, y.astype(str))
    labels, Xs[1] = np.where(np.arange(len(y)) == 5, names[20], names), Xs[0]
    acclimate.adapt((Xs[y < 6], labels[y < 6]), (Xt[y > 0], names[y > 0]), unknown="yes", out=tmp_path)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h2").all_inner_texts() == [
        *("How good is it?", "What is wrong?", "What next?", "What was run", "The shift", "What adaptation changed"),
        *("Marked for review", "Label the most useful items", "Unknown items, grouped by likeness", "Class shares"),
        *("Confusion", "Source labels that may be wrong", "Copies", "Each class"),
    ]
    assert page.locator("tr", has_text="none found").first.inner_text().startswith(names[0])
    assert page.locator("img:visible").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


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
