"""The package as users get it, and the docs as users read them."""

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
from acclimate.benchmark.suite import SUITES
from acclimate.cli import app
from acclimate.features.table import BACKBONES, BackboneEntry
from acclimate.methods.table import METHODS, MethodEntry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
RUN_WHOLE = TUTORIAL, ROOT / "docs/guides/own-method.md"


def python_blocks(name):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / name).read_text(encoding="utf-8"), re.DOTALL)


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
    names = {}
    exec("\n".join(python_blocks("python.md")), names)
    assert names["result"].summary["accuracy"] == 1 and names["accuracy"] > 0.7


def only_parsed(words):
    """test_bench.py, test_cluster.py, test_review_page.py and test_start_names.py run these."""
    elsewhere = words[0] in ("bench", "review") or bool({"--ray", "--classes"} & set(words))
    return elsewhere and typer.main.get_command(app).commands[words[0]].make_context(words[0], words[1:])


def examples(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [shlex.split(line, comments=True) for line in re.findall(r"\bacclimate (.*)", "".join(blocks))]


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p) and p not in RUN_WHOLE], ids=lambda page: page.name)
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
        if only_parsed(words):
            continue
        quick = ["--param", "steps=80", "--param", "batch_size=8"] * bool({"--finetune", "shot"} & set(words))
        run = cli(*({"resnet50": "lenet", "surf": "lbp"}.get(word, word) for word in words), *quick)
        assert run.code == 0, run.err


def test_a_method_takes_one_module_and_one_row(tmp_path, monkeypatch, cli, folders):
    module, row = python_blocks("architecture.md")
    (tmp_path / "centroids.py").write_text(module)
    monkeypatch.setattr("acclimate.methods.__path__", [*acclimate.methods.__path__, str(tmp_path)])
    exec(row, {"METHODS": (added := {}), "MethodEntry": MethodEntry})
    monkeypatch.setitem(METHODS, *added.popitem())
    options = "--method", "mean-shift", "--backbone", "pixels", "--out", tmp_path / "run"
    assert "100.0% with mean-shift" in cli("adapt", *folders, *options).out and "mean-shift" in cli("methods").out
    assert "share is 2" in cli("adapt", *folders, *options, "--param", "share=2").err


def test_a_backbone_takes_one_module_and_one_row(tmp_path, monkeypatch, folders):
    describe = "lambda image: np.mean(image, axis=(0, 1))"
    module = f"import numpy as np\nfrom .plain import Plain\ndef make(): return Plain('colour', 8, {describe})"
    (tmp_path / "colour.py").write_text(module)
    monkeypatch.setattr("acclimate.features.__path__", [*acclimate.features.__path__, str(tmp_path)])
    monkeypatch.setitem(BACKBONES, "colour", BackboneEntry("The mean colour", 3, "colour:make", 8))
    result = acclimate.adapt(*folders, backbone="colour", method="source-only", out=tmp_path / "run")
    assert result.summary["accuracy"] == 1
    assert acclimate.load(tmp_path / "run/model.acclimate").predict(folders[1] / "red").tolist() == ["red"] * 6


def test_the_tutorial_runs_as_written(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, block in re.findall(r"```(sh|python)\n(.*?)```", TUTORIAL.read_text(encoding="utf-8"), re.DOTALL):
        if kind == "python":
            exec(block, names)
        for line in block.splitlines() * (kind == "sh"):
            if not only_parsed(words := shlex.split(line)[1:]):
                run = cli(*words)
                assert run.code == 0, run.err
                assert words[0] != "demo" or run.out.endswith(" acclimate review digits\n")
    assert names["accuracy"]["auto"] > names["accuracy"]["source-only"]
