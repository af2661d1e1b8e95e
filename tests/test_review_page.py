"""The review page, in a real browser."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from browsing import HOSTILE, LONG_NAMES, barriers, clipped, saved
from playwright.sync_api import expect
from samples import COLOURS, shifted_blobs, write_images

import acclimate
from acclimate import review
from acclimate.reviewing import sheet

expect.set_options(timeout=20_000)


@pytest.fixture
def run(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return acclimate.adapt("source", "target", backbone="pixels", out="run", report=False)


@pytest.fixture
def visit(page, tmp_path, monkeypatch):
    """Serves a run, and opens it in `page` or in another tab."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as servers:

        def open_run(run="run", tab=page, **options):
            tab.goto(servers.enter_context(review(run, browser=False, wait=False, **options)).url)
            expect(tab.locator("#label .choice").first).to_be_visible()
            return tab

        yield open_run


def from_rows(source, target, **options):
    np.savez("source.npz", X=source[0], y=source[1])
    np.savez("target.npz", X=target)
    return acclimate.adapt("source.npz", "target.npz", out="run", report=False, **options)


def press(page, *keys):
    """Each key once the page has dealt with the one before. Text in lower case is typed."""
    for key in keys:
        page.keyboard.press(key) if key[0].isupper() else page.keyboard.type(key)
        page.evaluate("new Promise((done) => setTimeout(done))")
        expect(page.locator("[aria-busy=true]")).to_have_count(0)


def shown(page):
    return page.locator("main .id:visible").inner_text()


def choices(page):
    return page.locator(".choice:visible .name").all_inner_texts()


def show_view(page, title):
    press(page, "b", "/", title.lower(), "Enter")
    expect(page.locator("#view-title")).to_have_text(title)


def tiles(page):
    return [tile.get_attribute("title") for tile in page.locator("#grid .tile").all()]


def write(page):
    press(page, "w")
    expect(page.locator("#said")).to_have_text("The results are written.")
    return pd.read_csv("run/predictions.csv", dtype=str).set_index("id")["label"]


def test_labelling_from_the_keyboard_with_undo(run, visit):
    page, expected = visit(), {}
    assert shown(page) == run.to_label["id"][0] and choices(page)[0] == shown(page).split("/")[0]
    expect(page.locator("#label .picture img")).to_have_js_property("naturalWidth", 24)
    assert page.locator("#label .choice img").count() == 12
    for key, place in (("Enter", 0), ("2", 1)):
        expected[shown(page)] = choices(page)[place]
        press(page, key)
        assert saved("run") == expected
    skipped = shown(page)
    press(page, "s")
    rejected = shown(page)
    press(page, "u")
    assert saved("run") == expected | {rejected: "unknown"} and skipped not in (rejected, shown(page))
    press(page, "z")
    assert (shown(page), saved("run")) == (rejected, expected)
    press(page, "z", "z")
    assert shown(page) == [*expected][1] and [*saved("run")] == [*expected][:1]


def test_a_refit_says_what_changed_and_moves_nothing(visit):
    Xs, ys, Xt, _ = shifted_blobs(per_class=30)
    Xt[:30] = Xt[30:60] + np.where(np.arange(10) < 2, 3, 0)  # A class lands beside another.
    before = from_rows((Xs, ys), Xt, unknown="no").predictions["label"].astype(str).to_numpy()
    page = visit()
    item, listed, other = shown(page), choices(page), page.context.new_page()
    other.goto(page.url + "#browse")
    expect(other.locator("#grid .tile").first).to_be_visible()
    show_view(other, "All items")
    order = tiles(other)
    for row in range(30, 60, 4):
        other.click(f"#grid [title='{row}']")
    press(other, "m", "fresh", "Shift+Enter")
    expect(page.locator("#work")).to_contain_text(re.compile(r"changed [1-9]\d* other labels"))
    assert (shown(page), choices(page), tiles(other)) == (item, listed, order)
    said = page.inner_text("#work")
    n_changed = np.sum(write(page).to_numpy() != before) - 8
    assert f"changed {n_changed} other" in said
    show_view(other, "Changed by the last refit")
    assert len(tiles(other)) == n_changed


def test_answering_unknown_once_keeps_the_accuracy_and_the_command_has_the_latest_answers(visit, cli):
    Xs, ys, Xt, yt = shifted_blobs(n_classes=6, per_class=30, width=20, noise=1.6)
    before = np.mean(from_rows((Xs, ys), Xt).predictions["label"] == yt)
    page = visit()
    for _ in range(2):
        press(page, "l", "u" if not saved("run") else "Enter")
        written = write(page)
        press(page, "r")
        expect(page.locator("#result")).to_contain_text("up to date")
        program, *words = shlex.split(page.inner_text("#result pre"))
        assert program == "acclimate" and "--unknown" not in words
        assert cli(*("again" if word == "run" else word for word in words)).code == 0
        assert Path("again/predictions.csv").read_bytes() == Path("run/predictions.csv").read_bytes()
        assert saved("run").items() <= written.to_dict().items() and np.mean(written == yt.astype(str)) > before - 0.02
    assert len(saved("run")) == json.loads(Path("again/summary.json").read_text())["n_labelled"] == 2


def test_two_runs_two_tabs_a_reload_and_a_rerun_each_keep_their_answers(run, visit):
    shutil.copytree("run", "other")
    page = visit()
    elsewhere, twin = visit("other", page.context.new_page()), page.context.new_page()
    twin.goto(page.url)
    first, (best, second, _) = shown(page), choices(page)
    expect(twin.locator("#label .id")).to_have_text(first)
    press(page, "1")
    press(elsewhere, "u")
    press(twin, "2")
    expect(twin.locator("#failure")).to_contain_text(f"Not saved. {first} was labelled {best} elsewhere")
    assert (saved("run"), saved("other")) == ({first: best}, {first: "unknown"})
    press(twin, "/", second, "Enter", "1")
    page.reload()
    expect(page.locator("#work")).to_contain_text("2 answers saved")
    assert len(answers := saved("run")) == 2 and answers[first] == second and shown(page) not in answers

    assert "left out 2 answers" in repr(acclimate.adapt("source", "target", backbone="pixels", out="run"))
    press(page, "w")
    expect(page.locator("#failure")).to_contain_text("were replaced after this page was started")
    assert answers.items() <= write(visit()).to_dict().items()


def test_a_kill_between_two_answers_loses_neither(run, page, visit):
    command = [sys.executable, "-m", "acclimate", "review", "run", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().split()[-1])
            expect(page.locator("#label .choice")).to_have_count(3)
            expected = {shown(page): choices(page)[1]}
            press(page, "2")
        finally:
            server.kill()
    waiting = shown(page)
    press(page, "1")
    expect(page.locator("#failure")).to_contain_text("Not saved. acclimate review has stopped")
    assert (shown(page), saved("run")) == (waiting, expected)
    expected[shown(visit())] = "unknown"
    press(page, "u")
    assert saved("run") == expected and len(expected) == 2


def test_a_failed_save_is_shown_and_the_item_stays(run, visit, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    item = shown(page := visit())
    with monkeypatch.context() as patch:
        patch.setattr(sheet, "write_files", full)
        press(page, "1")
        expect(page.locator("#failure")).to_contain_text(re.compile("Not saved.*No space left"))
        assert (shown(page), saved("run"), page.inner_text("#work")) == (item, {}, "0 answers saved.")
    press(page, "1")
    assert [*saved("run")] == [item] and page.inner_text("#failure") == ""


def test_a_double_click_or_a_held_key_labels_one_item(run, visit):
    page = visit()
    page.locator("#label .choice").first.hover()
    for clicks in (1, 2):
        page.mouse.down(click_count=clicks), page.mouse.up(click_count=clicks)
        expect(page.locator("#work")).to_contain_text("1 answer saved")
    page.locator("#label [data-action=unknown]").focus()
    for number, key in enumerate(["Enter", "1"], 2):
        for _ in range(4):
            page.keyboard.down(key)
            expect(page.locator("#work")).to_contain_text(f"{number} answers saved")
        page.keyboard.up(key)
    press(page, "Shift")
    assert len(saved("run")) == 3


def test_part_of_a_name_finds_its_class_and_a_new_one_takes_another_key(run, visit):
    page = visit()
    press(page, "/", "ree", "Enter")
    press(page, "/", "Enter", "purple", "Enter")
    expect(page.locator("#no-match")).to_have_text("Nothing matches.")
    assert [*saved("run").values()] == ["green"]
    press(page, "Shift+Enter", "/", "urp", "Enter", "/", " RED")
    expect(page.locator("#add")).to_be_hidden()
    press(page, "Enter")
    assert [*saved("run").values()] == ["green", "purple", "purple", "red"]


def test_correcting_one_class_and_a_label_of_an_earlier_round(folders, visit):
    earlier = {"blue/blue0.png": "red", "red/red0.png": "red"}
    acclimate.adapt(*folders, backbone="pixels", method="source-only", labels=earlier, out="run", report=False)
    show_view(page := visit(), "red")
    confidence = pd.read_csv("run/predictions.csv").set_index("id")["confidence"]
    order = tiles(page)
    assert order[-2:] == [*earlier] and len(order) == 7 and confidence[order].is_monotonic_increasing
    press(page, "Shift+ArrowRight", "ArrowRight", "ArrowRight", " ", "c")
    assert saved("run") == earlier | dict.fromkeys([order[0], order[1], order[3]], "red")
    press(page, "z", "End", "ArrowLeft", "m", "blu", "Enter", "End", "x")
    assert saved("run") == {"blue/blue0.png": "blue"} and tiles(page) == order
    assert write(page)["blue/blue0.png"] == "blue"

    press(page, "Home", "n")
    expect(page.locator("#near-source .name").first).to_have_text("red")
    assert page.locator("#near-target .tile").first.get_attribute("title").startswith("red/")
    press(page, "Enter")
    expect(page.locator("#view-title")).to_have_text(f"Nearest to {order[0]}")
    assert tiles(page)[0] == order[0] and {name.split("/")[0] for name in tiles(page)[:6]} == {"red"}


def test_a_group_of_rejected_items_becomes_a_class(visit):
    Xs, y, Xt, _ = shifted_blobs(n_classes=6, per_class=14, width=64, shift=0.3)
    from_rows((Xs[y < 4], y[y < 4]), Xt, unknown="yes")
    show_view(page := visit(), "Group 1")
    group = [int(row) for row in tiles(page)]
    assert len(set(y[group])) == 1 and y[group[0]] >= 4
    press(page, "g", "fox", "Shift+Enter")
    assert (write(page)[y == y[group[0]]] == "fox").all()
    assert "fox" in acclimate.load("run/model.acclimate").classes


def test_the_audit_hides_the_guess_and_narrows_the_range(visit):
    Xs, ys, Xt, yt = shifted_blobs(per_class=60)
    order = from_rows((Xs, ys), Xt).audit["id"]
    page, widths = visit(), []
    press(page, "a")
    for item in order[:10]:
        assert (shown(page), choices(page)) == (item, ["0", "1", "2"])
        press(page, str(yt[int(item)]))
        low, high = map(int, re.findall(r"\d+", page.inner_text("#range")))
        widths.append(high - low)
    assert (np.diff(widths) < 0).all() and page.locator("#audit .guess, #audit small:not(:empty)").count() == 0
    press(page, "s", str(yt[int(order[11])]))
    assert int(page.inner_text("#range").partition("%")[0]) < low
    page.click("text=Answer 1 skipped item")
    expect(page.locator("#audit .id")).to_have_text(order[10])
    press(page, str(yt[int(order[10])]))
    write(page)
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["estimate_basis"], summary["n_audited"], summary["n_audit_skipped"]) == ("audit", 12, 0)
    assert page.inner_text("#range").startswith(f"{int(100 * summary['estimated_accuracy']['low'] + 1e-9)}% to")


def test_names_are_only_ever_text(visit, tmp_path):
    colours = dict(zip(HOSTILE, COLOURS.values(), strict=True))
    folders = [write_images(tmp_path / name, len(name), colours) for name in ("my source", "$(target)")]
    acclimate.adapt(*folders, backbone="pixels", out="<b>run", report=False)
    page = visit("<b>run")
    assert sorted(choices(page)) == sorted(HOSTILE)
    press(page, "/", "@new, </script>", "Shift+Enter")
    assert "\"'@new" in Path("<b>run/review-labels.csv").read_text() and [*saved("<b>run").values()] == [
        "@new, </script>"
    ]
    show_view(page, HOSTILE[0])
    press(page, "r")
    expect(page.locator("#result")).to_contain_text("'@new, </script>'")
    assert page.locator("img[src=x], code b").count() == 0


@pytest.mark.parametrize("width, scheme", [(360, "dark"), (1280, "light")])
def test_every_screen_is_readable_and_accessible_with_81_long_names(page, visit, tmp_path, width, scheme):
    colours = dict(zip(LONG_NAMES, np.random.default_rng(0).integers(0, 255, (81, 3)), strict=True))
    write_images(tmp_path / "pictures", 0, colours, count=1)
    X, ids = np.array([*colours.values()]) / 255, [f"{name}/{name}0.png" for name in LONG_NAMES]
    np.savez("source.npz", X=X, y=LONG_NAMES, ids=ids)
    np.savez("target.npz", X=X[:4] + 0.02, ids=ids[:4])
    acclimate.adapt("source.npz", "target.npz", method="1nn", labels={ids[0]: LONG_NAMES[0]}, out="run", report=False)
    page.set_viewport_size({"width": width, "height": 740})
    page.emulate_media(color_scheme=scheme)
    assert set(choices(visit(images="pictures", source_images="pictures"))) < set(LONG_NAMES)
    is_dark = page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    assert is_dark == (scheme == "dark")
    for keys, sign in [
        ([], "#label .choice img"),
        (["/", "pulp 1"], "#matches li"),
        (["Escape", "b", "/", "all items", "Enter", "Home", " "], "#grid .answered"),
        (["n"], "#near-target .tile"),
        (["Escape", "a"], "#audit .choice"),
        (["r"], "#result h1"),
        (["?"], "#help dd"),
    ]:
        press(page, *keys)
        expect(page.locator(sign).first).to_be_visible()
        assert clipped(page) == barriers(page) == [], sign
