import os
import shutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from samples import write_images

from acclimate.cli import main

BROWSERS = "chromium", "chromium-browser", "google-chrome"

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ACCLIMATE_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("ACCLIMATE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set ACCLIMATE_DATA to the folder of real data described in docs/benchmarks.md")
    return Path(folder)


@pytest.fixture
def folders(tmp_path):
    """A labelled source and a darker target, with 6 pictures in each of three classes."""
    return write_images(tmp_path / "source", seed=0), write_images(tmp_path / "target", seed=1, brightness=0.7)


@pytest.fixture(scope="module")
def browser():
    """An installed Chromium, or else the one that `make test` has Playwright fetch."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if not (path := next(filter(None, map(shutil.which, [*BROWSERS, playwright.chromium.executable_path])), None)):
            pytest.skip("needs Chromium: run `make browser`, or put one on the PATH")
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def page(browser):
    """Fails the test on any script error, dialog or request that would leave this machine."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(15_000)
    for event in ("weberror", "dialog"):
        context.on(event, lambda fault: faults.append(getattr(fault, "error", fault)))
    context.on("console", lambda said: said.text.startswith("Failed to load") or faults.append(said.text))
    context.on(
        "request", lambda sent: sent.url.startswith(("file:", "data:", "http://127.0.0.1:")) or faults.append(sent)
    )
    yield context.new_page()
    context.close()
    assert faults == []


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["acclimate", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Run(stopped.value.code, *capsys.readouterr())

    return run


class Stopped(Exception):
    """No OSError, which the command line would turn into a message."""


@pytest.fixture
def interrupt_training(monkeypatch):
    """Stops the block's training after some steps, with a checkpoint. Yields a list that grows with every step."""
    from acclimate.methods.deep import checkpoints

    @contextmanager
    def after(n_steps):
        steps, save = [], checkpoints.Checkpoints.save_if_due

        def step(*arguments):
            steps.append(None)
            if len(steps) == n_steps:
                with monkeypatch.context() as patch:
                    patch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
                    save(*arguments)
                raise Stopped

        monkeypatch.setattr(checkpoints.Checkpoints, "save_if_due", step)
        with pytest.raises(Stopped):
            yield steps

    return after
