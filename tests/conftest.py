import os
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from samples import write_images

from acclimate.cli import main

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
