"""Every command as a whole process, and embedding beside the plain recipe."""

import contextlib
import tempfile
from pathlib import Path

import inputs
import numpy as np
from measuring import command, heading, show

ITEMS = 2000, 20_000  # of each domain
COMMANDS = [
    "adapt source.npz target.npz --out run",
    "predict run/model.acclimate target.npz --out p.csv",
    "evaluate p.csv target.npz",
    "match run/model.acclimate target.npz source.npz --out m.csv",
    "adapt source target --backbone pixels --out images",
    "predict images/model.acclimate target --out i.csv",
    "embed target --backbone pixels --out f.npz",
    "bench suite.toml --data . --out bench",
]
SUITE = """
title = "Timing"
protocol = ""
credit = ""
rows = [{ method = "sa" }]
[domains]
S = { path = "source.npz" }
T = { path = "target.npz" }
[settings.main]
title = "Timing"
tasks = ["S>T"]
"""


@contextlib.contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def acclimate(line):
    return command("-m", "acclimate", *line.split(), ACCLIMATE_CACHE="cache")


def write_domains(count, size):
    return [inputs.pictures(Path(name), count, size, seed) for seed, name in enumerate(("source", "target"), 1)]


def commands(counts):
    found = []
    for count in map(int, counts or ITEMS):
        with scratch():
            X, y, domains = inputs.features(count, count)
            for name, rows in (("source", domains > 0), ("target", domains < 0)):
                np.savez(name, X=X[rows], y=y[rows])
            write_domains(count, (64, 64))
            Path("suite.toml").write_text(SUITE)
            found.append([acclimate(line) for line in COMMANDS])
    heading("Command", "Time, s", "Peak, MB")
    for line, *sizes in zip(COMMANDS, *found, strict=True):
        show(f"`{line.partition(' --out')[0]}`", *zip(*sizes, strict=True))
    with scratch():
        for line in ("demo", "methods", "backbones", "cache", "--help"):
            show(f"`{line}`", *acclimate(line))
