"""Time the review page in Chromium, and print the table of docs/guides/reviewing.md. Run it on an idle machine.

python benchmarks/time_review.py FOLDER [ITEMS,CLASSES ...]

The runs are made in FOLDER, and are used again if they are there. Items are made-up rows of 768 features, shown as
photos of 640 x 480 pixels. The server is the real command, in a process of its own, and refits while it is timed.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measuring import heading, show
from PIL import Image
from playwright.sync_api import sync_playwright

import acclimate

# Milliseconds from an action until `selector` shows something new, with its pictures loaded and painted.
UNTIL_SHOWN = """async ([key, selector]) => {
  const before = document.querySelector(selector), started = key ? performance.now() : 0;
  if (key) document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  const inSight = (image) => image.checkVisibility() && image.getBoundingClientRect().top < innerHeight;
  const isNew = (found) => found?.checkVisibility() && (!key || found !== before);
  while (!isNew(document.querySelector(selector)) || [...document.images].some((i) => inSight(i) && !i.complete)) {
    await new Promise((done) => setTimeout(done));
  }
  await new Promise(requestAnimationFrame);
  return performance.now() - started;
}"""
SCREENS = {"b": "#grid .tile", "a": "#audit .picture img", "r": "#result h1", "l": "#label .picture img"}


def make_run(folder, n_items, n_classes):
    Xs, ys, Xt, _ = acclimate.make_shifted_blobs(n_classes, n_items // n_classes, 768, noise=10)
    source = slice(None, None, max(1, n_items // 4000))
    rng, photos = np.random.default_rng(0), [folder / f"photo{number}.jpg" for number in range(50)]
    (folder / "pictures").mkdir(parents=True)
    for photo in photos:
        Image.fromarray(rng.integers(0, 255, (60, 80, 3), np.uint8)).resize((640, 480)).save(photo)
    ids = np.array([f"{row}.jpg" for row in range(n_items)])
    for row, name in enumerate(ids):
        os.link(photos[row % len(photos)], folder / "pictures" / name)
    np.savez(folder / "source.npz", X=Xs[source].astype(np.float32), y=ys[source].astype(str), ids=ids[source])
    np.savez(folder / "target.npz", X=Xt.astype(np.float32), ids=ids)
    acclimate.adapt(folder / "source.npz", folder / "target.npz", out=folder / "run", report=False)


def refit_seconds(page):
    """From an answer until the page says what the refit changed."""
    page.wait_for_selector("#work:has-text('changed')")
    started = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_selector("#work:has-text('Learning')")
    page.evaluate(
        "async () => { while (/Learning/.test(work.textContent)) await new Promise((r) => setTimeout(r, 20)) }"
    )
    return time.perf_counter() - started


def measure(browser, folder, n_items):
    (folder / "run/review-labels.csv").unlink(missing_ok=True)
    pictures = [word for option in ("--images", "--source-images") for word in (option, folder / "pictures")]
    command, started = [sys.executable, "-m", "acclimate", "review", folder / "run", *pictures], time.perf_counter()
    with subprocess.Popen([*command, "--no-browser"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address, start = server.stdout.readline().split()[-1].decode(), time.perf_counter() - started
            (page := browser.new_page(viewport={"width": 1280, "height": 760})).goto(address)
            screens = [page.evaluate(UNTIL_SHOWN, ["", SCREENS["l"]])]
            screens += [page.evaluate(UNTIL_SHOWN, [key, selector]) for key, selector in SCREENS.items()]
            answers = []
            for _ in range(20):
                time.sleep(0.7)  # A quick person looks for this long.
                answers.append(page.evaluate(UNTIL_SHOWN, ["Enter", SCREENS["l"]]))
            busy = [page.evaluate(UNTIL_SHOWN, [key, selector]) for key, selector in SCREENS.items()]
            refit = np.median([refit_seconds(page) for _ in range(3)]) if n_items <= 20_000 else ""
            page.close()
        finally:
            server.kill()
    return start, (max(screens), max(busy)), (np.median(answers), np.quantile(answers, 0.9), max(answers)), refit


heading(
    "Items / classes",
    "Start, s",
    "Slowest screen, ms: idle / refitting",
    "Next item, ms: median / 90% / most",
    "Refit, s",
)
with sync_playwright() as playwright:
    quiet = ["--disable-background-networking", "--disable-component-update"]
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
    for size in sys.argv[2:] or ["2000,20", "100000,200"]:
        n_items, n_classes = map(int, size.split(","))
        if not (folder := Path(sys.argv[1], size)).exists():
            make_run(folder, n_items, n_classes)
        show(f"{n_items:,} / {n_classes}", *measure(chromium, folder, n_items))
