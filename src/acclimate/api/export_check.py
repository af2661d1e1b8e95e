"""Run an exported file, and compare it with the model that it was made from."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from acclimate.api.model import Model
from acclimate.data.domain import make_domain
from acclimate.data.exposure import apply_pixel_rule
from acclimate.data.pixels import PixelRule
from acclimate.errors import InputError, cause
from acclimate.features.engine.session import open_model
from acclimate.features.exporting import runs_in_int8
from acclimate.model.file import StoredModel

FEATURES = "features"  # the name, inside the graph, of the backbone's row
_SIZES = (301, 187), (40, 61)  # One shrinks and one grows, and neither is square.
_N_ROWS = 200
_MOST_GAP = 0.01  # between two probabilities
_LEAST_AGREEING = 0.98  # Rounding may break a tie between neighbours, or put a row on the other side of a limit.
# Of the features, over their length. In int8, a runtime that adds in another order changes the rounding throughout.
_MOST_ERROR, _MOST_ERROR_IN_INT8 = 0.05, 0.2


def check_export(path: Path, model: Model, of_rows: Any) -> None:
    """`of_rows` is the ONNX model of the same predictor, for rows."""
    import onnx

    written, stored = onnx.load(path, format="protobuf"), model.stored
    if stored.backbone:
        written.graph.output.add(name=FEATURES)
        _check_pictures(_opened(written), model)
    # Made-up pictures are all novel, and so get nearly even probabilities. Rows like the target's are a harder test.
    rows = _usual_rows(stored)
    _check_answers(_opened(of_rows if stored.backbone else written).run(None, {"rows": rows}), rows, stored)


def _opened(model: Any) -> Any:
    try:
        return open_model(model)
    except Exception as error:  # ONNX Runtime's errors have no common class.
        raise _failed(f"ONNX Runtime cannot open it ({cause(error)})") from error


def _check_pictures(session: Any, model: Model) -> None:
    rng = np.random.default_rng(0)
    pictures = [np.asarray(Image.fromarray(rng.integers(0, 256, (9, 7, 3), np.uint8)).resize(size)) for size in _SIZES]
    *answers, features = zip(*(session.run(None, {"image": picture}) for picture in pictures), strict=True)
    rows, domain, bands = np.vstack(features), make_domain("a picture", pictures), model.pixel_rule().bands
    apply_pixel_rule(domain, PixelRule(bands if max(bands, default=0) <= 3 else []), fitted=True)
    expected = model.featurise(domain)[1]
    most_error = _MOST_ERROR_IN_INT8 if runs_in_int8(model.backbone()) else _MOST_ERROR
    if not np.linalg.norm(rows - expected) <= most_error * np.linalg.norm(expected):
        raise _failed("its features differ from the backbone's")
    _check_answers([np.stack(answer) for answer in answers], rows, model.stored)


def _usual_rows(stored: StoredModel) -> np.ndarray:
    """Near the means of the target's groups, and between them. A model that was never assessed keeps none."""
    rng, novelty = np.random.default_rng(0), stored.calibration and stored.calibration.novelty
    rows = rng.normal(size=(_N_ROWS, stored.n_features))
    if novelty:
        first, second = novelty.group_means[rng.integers(len(novelty.means), size=(2, _N_ROWS))]
        between = first + rng.random((_N_ROWS, 1)) ** 2 * (second - first)
        rows = between + rows * novelty.step * 127 / 10
    return rows.astype(np.float32)


def _check_answers(answers: list[np.ndarray], rows: np.ndarray, stored: StoredModel) -> None:
    stored = replace(stored, predictor=replace(stored.predictor, known=None))
    logits, (label, probabilities, confidence, review) = stored.predictor.logits(rows), answers
    beliefs = stored.beliefs(rows, logits)
    agreeing = (
        (logits[np.arange(len(rows)), label] >= logits.max(axis=1) - _MOST_GAP)
        & (np.abs(probabilities - beliefs.probabilities).max(axis=1) <= _MOST_GAP)
        & (np.abs(confidence - beliefs.confidences.max(axis=1)) <= _MOST_GAP)
        & (review == beliefs.review)
    )
    if agreeing.mean() < _LEAST_AGREEING:
        raise _failed(f"its answers differ from the model's on {np.sum(~agreeing)} of {len(rows)} made-up items")


def _failed(reason: str) -> InputError:
    return InputError(
        f"The ONNX file failed its check, and was not kept: {reason}. If you gave --portable, try without it; "
        "or serve the model from Python with acclimate.load."
    )
