"""The package as users get it, and the docs as users read them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from samples import shifted_blobs, write_strokes

import acclimate
from acclimate.bench.suite import SUITES
from acclimate.cli import app
from acclimate.features.table import BACKBONES
from acclimate.methods.table import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_an_installed_wheel_runs_outside_the_checkout(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site", ROOT]
    subprocess.run(install, check=True, capture_output=True)
    for command, expected in (("demo", "without adaptation"), ("bench", "office-caltech-surf")):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        run = subprocess.run(
            [tmp_path / "site/bin/acclimate", command], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert expected in run.stdout, run.stderr
    assert (tmp_path / "site/acclimate/py.typed").is_file()


def test_importing_changes_no_setting_and_loads_no_torch():
    code = """
import sys, sklearn
before = sklearn.get_config()
from acclimate import *
assert sklearn.get_config() == before and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_docs_list_every_method_backbone_and_suite():
    page = (ROOT / "docs/methods/README.md").read_text(encoding="utf-8")
    for name, entry in METHODS.items():
        method = acclimate.make_method(name)
        cells = f"[`{name}`]({entry.family}.md)", f"`{entry.class_name}`", entry.use, method.label_use, entry.reference
        assert "| " + " | ".join(cells) + " |" in page
    for names, path in ((BACKBONES, "docs/backbones.md"), (SUITES, "docs/bench.md")):
        assert [name for name in names if f"| `{name}` |" not in (ROOT / path).read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_python_examples_run(folders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(blocks), names)
    assert names["result"].summary["accuracy"] == 1 and names["accuracy"] > 0.7


def examples(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [shlex.split(line, comments=True) for line in re.findall(r"\bacclimate (.*)", "".join(blocks))]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_command_examples_run(page, cli, tmp_path, monkeypatch):
    """As written, but on small pictures and quick backbones."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("acclimate.api.featurising.DEFAULT_BACKBONE", "pixels")
    for name in ("source", "target", "new-photos", "new-target", "usps", "mnist", "catalog", "store"):
        write_strokes(tmp_path / name, len(name), count=4)
    Xs, ys, Xt, _ = shifted_blobs()
    np.savez("source-800.npz", X=Xs, y=ys)
    np.savez("target-600.npz", X=Xt[:, :6])
    Path("labels.csv").write_text("id,label\n0,0\n20,1\n40,2\n")
    for words in examples(page):
        if words[0] == "bench" or "--ray" in words:  # test_bench.py and test_cluster.py run these.
            typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])
            continue
        quick = ["--param", "steps=80", "--param", "batch_size=8"] * bool({"--finetune", "shot"} & set(words))
        run = cli(*({"resnet50": "lenet", "surf": "lbp"}.get(word, word) for word in words), *quick)
        assert run.code == 0, run.err
