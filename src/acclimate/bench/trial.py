"""One job: fit a method on a drawn split, and score it."""

import json
import time
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from acclimate.backbones.base import Backbone
from acclimate.bench.datasets import Pair, Rows
from acclimate.bench.splits import Split, draw_split
from acclimate.bench.suite import BASELINE, Job
from acclimate.data.domain import make_domain
from acclimate.errors import CollapseError, check_choice
from acclimate.evaluation.assessment import Assessment, Guesses, Refit, assess
from acclimate.evaluation.metrics import calibration_error, score_labels
from acclimate.evaluation.retrieval import retrieval_scores
from acclimate.methods.base import Method
from acclimate.methods.deep.base import DeepMethod
from acclimate.methods.table import make_method
from acclimate.methods.task import stack
from acclimate.numerics.rows import softmax
from acclimate.runtime import Runtime
from acclimate.workflow import training
from acclimate.workflow.features import featurise

CLASSIFICATION = ("accuracy", "os", "os_star", "unk", "hos")
_RANKS = (1, 5, 10, 20)
_MAPPED_ROWS = 1000  # of each domain
RETRIEVAL = tuple(f"{who}{what}" for who in ("", "seen_") for what in ("map", *(f"rank{rank}" for rank in _RANKS)))


@dataclass(frozen=True)
class _Fitted:
    method: Method
    tuned_from: Backbone | None
    runtime: Runtime

    def inputs(self, rows: Rows, *, source: bool = False) -> np.ndarray:
        if not self.tuned_from:
            return rows.X
        backbone = training.tuned_backbone(self.method, self.tuned_from, source=source)
        return featurise([make_domain("the images", rows.images)], backbone, self.runtime)[0].X

    def represent(self, rows: Rows, *, source: bool = False) -> np.ndarray:
        return self.method.predictor_.transform(self.inputs(rows, source=source), source=source)


def run_trial(job: Job, pair: Pair, runtime: Runtime) -> dict[str, Any]:
    per_class = job.setting.source_per_class.get(job.domains[0])
    split = draw_split(pair.source, pair.target, job.setting, per_class, job.seed)
    method = make_method(job.row.method, **{"random_state": job.seed} | job.params)
    source = split.source.take(split.drawn)
    if per_class and "n_per_class" in method.get_params():
        method.set_params(n_per_class=job.params.get("n_per_class", per_class))
        source = split.source
    if source.X.shape[1] != split.target.X.shape[1] and not method.mixed_widths:
        return {"warnings": "not run: it needs the same features in both domains"}
    names = training.read_names(method, pair.backbone_name, source.y, runtime)
    if job.row.picks:
        split = replace(split, given=_picked(job, method, source, split.target, names), scored=split.target)
    given = None if method.label_use == "no" or job.row.without_labels else split.given
    inputs = stack(source.X, source.y, split.target.X, given)
    if source.parts is not None and job.row.sources == "apart":
        inputs[2][: len(source.y)] += source.parts
    finetuning = None
    if job.setting.finetune and isinstance(method, DeepMethod) and pair.backbone:
        training.check_can_finetune(method, pair.backbone, [])
        finetuning = training.Finetuning(pair.backbone, source.images + split.target.images)
    fitted = _Fitted(method, finetuning.backbone if finetuning else None, Runtime(runtime.device, cache=False))

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        started = time.perf_counter()
        try:
            training.fit(method, inputs, Runtime(runtime.device), finetuning, names)
        except CollapseError as error:
            return {"warnings": str(error).partition(". ")[0]}
        scores = _retrieval(fitted, split) if job.setting.retrieval else _classification(fitted, split)
        seconds = time.perf_counter() - started
    if job.setting.halves == "unseen":
        scores["fitted_accuracy"] = _classification(fitted, replace(split, scored=split.target))["accuracy"]
    if job.setting.judged and job.row.name != BASELINE:
        scores |= _trust(method, source, split, training.refitter(method, inputs, names) if any(split.given) else None)
    if job.is_mapped:
        scores["points"] = _points(fitted, split)
    return scores | {
        "seconds": seconds,
        "params": json.dumps(method.plain_params()),
        "warnings": "; ".join(sorted({str(w.message) for w in caught if issubclass(w.category, UserWarning)})),
        "history": [float(value) for value in getattr(method, "objective_history_", [])],
    }


def _classification(fitted: _Fitted, split: Split) -> dict[str, Any]:
    predicted = fitted.method.predict(fitted.inputs(split.scored))
    scores = score_labels(split.scored.y.tolist(), predicted.tolist(), set(split.source.y))
    kept = {name: scores[name] for name in (*CLASSIFICATION, "mean_class_accuracy", "n_scored") if name in scores}
    return kept | {"per_class": scores["per_class_accuracy"]}


def _assess(method: Method, source: Rows, Xt: np.ndarray, given: np.ndarray, refit: Refit | None) -> Assessment:
    return assess(source.X, source.y, Xt, given, Guesses(method.classes_, method.predictor_.logits(Xt)), refit)


def _picked(job: Job, method: Method, source: Rows, target: Rows, names: dict[str, np.ndarray]) -> np.ndarray:
    """Labels for the first rows of to-label.csv after a fit with none, or for as many random rows."""
    check_choice("picks", job.row.picks, ("suggested", "any"))
    order, given = np.random.default_rng(job.seed).permutation(len(target.y)), np.full_like(target.y, "")
    if job.row.picks == "suggested":
        training.fit(method, stack(source.X, source.y, target.X), Runtime(), None, names)
        order = _assess(method, source, target.X, given, None).to_label
    chosen = order[: job.row.labels_times * job.setting.labels_per_class * len(set(source.y))]
    given[chosen] = target.y[chosen]
    return given


def _trust(method: Method, source: Rows, split: Split, refit: Refit | None) -> dict[str, float]:
    found, logits = (
        _assess(method, source, split.target.X, split.given, refit),
        method.predictor_.logits(split.scored.X),
    )
    correct = method.classes_[logits.argmax(axis=1)] == split.scored.y
    ece = calibration_error(softmax(found.sharpness * logits).max(axis=1), correct)
    interval = {"estimate": found.estimate.value, "low": found.estimate.low, "high": found.estimate.high}
    return interval | {"ece": ece, "with_labels": refit is not None}


def _retrieval(fitted: _Fitted, split: Split) -> dict[str, Any]:
    """The identities of the fit, and then the held-out ones, each against a gallery of their own."""
    found: dict[str, Any] = {}
    sets = {"seen_": (split.target, split.source), "": (split.target.held_out, split.source.held_out)}
    for who, (queries, gallery) in sets.items():
        if queries and gallery:
            Zq, Zg = fitted.represent(queries), fitted.represent(gallery, source=True)
            if scores := retrieval_scores(Zq, Zg, queries.y, gallery.y):
                found |= {f"{who}rank{rank}": scores["cmc"][rank - 1] for rank in _RANKS}
                found |= {f"{who}map": scores["map"], "cmc": scores["cmc"]}
    return found


def _points(fitted: _Fitted, split: Split) -> list[list[Any]]:
    """One t-SNE of both domains' representations: x, y, the label, and whether the row is the source's."""
    rng = np.random.default_rng(0)
    source, target = (rows.take(rng.permutation(len(rows.y)) < _MAPPED_ROWS) for rows in (split.source, split.scored))
    Z = np.vstack([fitted.represent(source, source=True), fitted.represent(target)])
    places = TSNE(perplexity=min(30, len(Z) - 1), random_state=0).fit_transform(Z).astype(float).round(2).tolist()
    labels = [*source.y.tolist(), *target.y.tolist()]
    return [[*place, label, row < len(source.y)] for row, (place, label) in enumerate(zip(places, labels, strict=True))]
