"""Every public name explains all its parameters, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import acclimate

# Their constructors are not for users: other calls return or raise them.
RETURNED = {"Benchmark", "Comparison", "Embeddings", "Matches", "Model", "Predictions", "Result", "Review"}
RETURNED |= {"CollapseError", "DriftError", "InputError"}


def described(text):
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n|\Z)", text, re.DOTALL)
    entries = re.findall(r"^(\S.*?)(?: : .*|\n +\S)", section[1] if section else "", re.MULTILINE)
    return {name.strip("* ") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", sorted(set(acclimate.__all__) - RETURNED))
def test_the_parameters_described_are_those_taken(name):
    public = getattr(acclimate, name)
    assert described(inspect.getdoc(public)) == set(inspect.signature(public).parameters)


@pytest.mark.parametrize("name", acclimate.__all__)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = getattr(acclimate, name).__doc__
    example = doctest.DocTestParser().get_doctest(text, {"acclimate": acclimate}, name, None, 0)
    outcome = doctest.DocTestRunner(verbose=False).run(example)
    assert outcome.attempted and not outcome.failed
