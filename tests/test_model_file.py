import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import acclimate
from acclimate.model.file import FORMAT_VERSION
from acclimate.model.parts import Part

FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(FIXTURES.glob("format-*/*.acclimate"))
INTACT = (FIXTURES / "format-1/auto.acclimate").read_bytes()


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_models_keep_their_predictions(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model, items = acclimate.load(path), np.array(expected["items"])
    assert model.predict(items).tolist() == expected["labels"]
    np.testing.assert_allclose(model.predict_proba(items), expected["probabilities"], atol=1e-3)
    for column, values in expected.get("table", {}).items():
        assert model.predict_table(items)[column].tolist() == pytest.approx(values, abs=1e-3)


def test_every_format_and_every_kind_of_part_has_a_fixture():
    assert {path.parent.name for path in MODELS} == {f"format-{v}" for v in range(1, FORMAT_VERSION + 1)}
    headers = "".join(safetensors.safe_open(path, "numpy").metadata()["acclimate"] for path in MODELS)
    assert [kind for kind in Part.kinds if f'"kind": "{kind}"' not in headers] == []


@given(st.integers(0, len(INTACT) - 1), st.booleans())
def test_a_truncated_or_altered_file_is_refused(tmp_path_factory, position, truncate):
    path = tmp_path_factory.mktemp("model") / "damaged.acclimate"
    tail = b"" if truncate else bytes([INTACT[position] ^ 1]) + INTACT[position + 1 :]
    path.write_bytes(INTACT[:position] + tail)
    with pytest.raises(acclimate.InputError, match=r"damaged\.acclimate"):
        acclimate.load(path)


def test_a_newer_format_is_refused_by_name(tmp_path, cli):
    header = {"acclimate": json.dumps({"format_version": FORMAT_VERSION + 1})}
    safetensors.numpy.save_file({}, tmp_path / "new.acclimate", header)
    run = cli("predict", tmp_path / "new.acclimate", tmp_path)
    assert run.code == 2 and f"format version {FORMAT_VERSION + 1}" in run.err


def test_the_wrong_width_is_refused():
    with pytest.raises(acclimate.InputError, match="has 3 features"):
        acclimate.load(FIXTURES / "format-1/auto.acclimate").predict(np.ones((2, 3)))
