"""One job: fit a method on a drawn split, and score it."""

import json
import time
import warnings
from dataclasses import asdict, replace
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from acclimate.api.assessing import case_of
from acclimate.api.fitting import fit_model
from acclimate.api.model import Model
from acclimate.api.tasks import gather_resources, make_task, network_to_train, with_altered_pictures
from acclimate.benchmark.datasets import LabelledSet, Pair
from acclimate.benchmark.splits import Split, draw_split
from acclimate.benchmark.starts import run_start, zero_shot
from acclimate.benchmark.suite import Job
from acclimate.data.domain import UNKNOWN, make_domain
from acclimate.errors import CollapseError, check_choice
from acclimate.features.base import Backbone
from acclimate.features.extraction import featurise
from acclimate.features.table import make_backbone
from acclimate.methods.base import Method
from acclimate.methods.making import preset_for_images
from acclimate.methods.table import BASELINE
from acclimate.methods.task import Resources, Task
from acclimate.model.file import StoredModel
from acclimate.runtime.settings import Runtime
from acclimate.scores.metrics import calibration_error, score_labels
from acclimate.scores.retrieval import retrieval_scores
from acclimate.trust.assessment import assess

CLASSIFICATION = ("accuracy", "os", "os_star", "unk", "hos")
_RANKS = (1, 5, 10, 20)
_MAPPED_ROWS = 1000  # of each domain
RETRIEVAL = tuple(f"{who}{what}" for who in ("", "seen_") for what in ("map", *(f"rank{rank}" for rank in _RANKS)))


def run_trial(job: Job, pair: Pair, runtime: Runtime) -> dict[str, Any]:
    method = job.estimator()
    if job.row.preset and pair.source.images:
        method.set_params(**preset_for_images(method, job.params))
    per_class = job.setting.source_per_class.get(job.domains[0])
    split = draw_split(pair.source, pair.target, job.setting, per_class, job.seed)
    if job.row.start:
        return _from_another_start(job, pair, split, runtime)
    if method.extra_backbone:
        if not pair.source.images:
            return {"warnings": "not run: its settings need the images"}
        extra = make_backbone(method.extra_backbone)
        sets = [_with_extra(rows, extra, runtime) for rows in (split.source, split.target, split.scored)]
        split = replace(split, source=sets[0], target=sets[1], scored=sets[2])
    source = split.source.take(split.drawn)
    if per_class and "n_per_class" in method.get_params():
        method.set_params(n_per_class=job.params.get("n_per_class", per_class))
        source = split.source
    if source.X.shape[1] != split.target.X.shape[1] and not method.mixed_widths:
        return {"warnings": "not run: it needs the same features in both domains"}
    network = (
        network_to_train(method, pair.backbone, []) if job.setting.finetune and "network" in method.takes else None
    )
    images = source.images + split.target.images
    resources = gather_resources(method, runtime, pair.backbone_name, set(source.y), images, network)
    resources = replace(resources, runtime=Runtime(runtime.device))
    task = with_altered_pictures(_task(source, split.target, None, resources), method, pair.backbone, runtime)
    resources = task.resources
    if job.row.picks:
        given = _picked(job, method, task, source, split.target)
        split = replace(split, given=given, scored=split.target)
    unlabelled = method.label_use == "no" or job.row.without_labels
    task = _task(source, split.target, None if unlabelled else split.given, resources)
    if source.parts is not None and job.row.sources == "apart":
        task = replace(task, sources=task.sources + source.parts)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        started = time.perf_counter()
        try:
            model = (fitted := fit_model(task, method, None, {}, Runtime(runtime.device, cache=False))).model
        except CollapseError as error:
            return {"warnings": str(error).partition(". ")[0]}
        scores = _retrieval(model, split) if job.setting.retrieval else _classification(model, split)
        seconds = time.perf_counter() - started
    if job.setting.halves == "unseen":
        scores["fitted_accuracy"] = _classification(model, replace(split, scored=split.target))["accuracy"]
    if job.setting.judged and job.row.name != BASELINE:
        found = assess(case_of(task, fitted, method))
        stored = replace(model.stored, sharpness=found.sharpness, calibration=found.calibration)
        scores |= _trust(stored, asdict(found.estimate), split, with_labels=len(task.labelled) > 0)
    if job.is_mapped:
        scores["points"] = _points(model, split)
    return scores | {
        "seconds": seconds,
        "params": json.dumps(method.plain_params()),
        "warnings": "; ".join(sorted({str(w.message) for w in caught if issubclass(w.category, UserWarning)})),
        "history": [float(value) for value in getattr(method, "objective_history_", [])],
    }


def _from_another_start(job: Job, pair: Pair, split: Split, runtime: Runtime) -> dict[str, Any]:
    """The seconds are those of the whole of `adapt`, and of every call of it."""
    started = time.perf_counter()
    if job.row.start == "zero-shot":
        scores: dict[str, Any] = _classification(zero_shot(pair, split, runtime), split)
    else:
        result, scores = run_start(job, pair, split, runtime)
        summary, stored = result.summary, result.model.stored
        scores |= _classification(result.model, split) | {"asks_for_labels": summary["start"]["needs_labels"]}
        if job.setting.judged and job.row.method != BASELINE:
            scores |= _trust(stored, summary["estimated_accuracy"], split, with_labels=summary["n_labelled"] > 0)
    params = json.dumps(job.estimator().plain_params())
    return scores | {"seconds": time.perf_counter() - started, "params": params, "warnings": ""}


def _with_extra(rows: LabelledSet, backbone: Backbone, runtime: Runtime) -> LabelledSet:
    [extra] = featurise([make_domain("A benchmark's domain", rows.images)], backbone, runtime)
    held_out = rows.held_out and _with_extra(rows.held_out, backbone, runtime)
    return replace(rows, X=np.hstack([rows.X, extra.X]), held_out=held_out)


def _task(source: LabelledSet, target: LabelledSet, given: np.ndarray | None, resources: Resources) -> Task:
    given = np.full(len(target.y), "") if given is None else given
    return make_task(
        [source.X], [source.y], target.X, given, sorted({*source.y.tolist(), *given.tolist()} - {""}), resources
    )


def _inputs(model: Model, rows: LabelledSet, role: str = "target") -> np.ndarray:
    return model.featurise(model.read(rows.images), role)[1] if model.stored.weights else rows.X


def _represent(model: Model, rows: LabelledSet, role: str = "target") -> np.ndarray:
    return model.stored.predictor.transform(_inputs(model, rows, role), source=role == "source")


def _classification(model: Model, split: Split) -> dict[str, Any]:
    predicted = model.classes[model.logits(_inputs(model, split.scored)).argmax(axis=1)]
    scores = score_labels(split.scored.y.tolist(), predicted.tolist(), {*split.source.y, split.watched} - {""})
    kept = {name: scores[name] for name in (*CLASSIFICATION, "mean_class_accuracy", "n_scored") if name in scores}
    known = np.isin(split.scored.y, split.source.y) & (split.scored.y != UNKNOWN)
    if split.watched:
        kept["watched_recall"] = float(np.mean(predicted[split.scored.y == split.watched] == split.watched))
    return kept | {"per_class": scores["per_class_accuracy"], "rejected": float(np.mean(predicted[known] == UNKNOWN))}


def _picked(job: Job, method: Method, task: Task, source: LabelledSet, target: LabelledSet) -> np.ndarray:
    """Labels for the first rows of to-label.csv after a fit with none, or for as many random rows."""
    check_choice("picks", job.row.picks, ("suggested", "any"))
    order, given = np.random.default_rng(job.seed).permutation(len(target.y)), np.full_like(target.y, "")
    if job.row.picks == "suggested":
        order = assess(case_of(task, fit_model(task, method, None, {}, Runtime(cache=False)), method)).to_label
    chosen = order[: job.row.labels_times * job.setting.labels_per_class * len(set(source.y))]
    given[chosen] = target.y[chosen]
    return given


def _trust(stored: StoredModel, estimate: dict[str, Any], split: Split, *, with_labels: bool) -> dict[str, float]:
    """Of the accepted items, which are what the estimate speaks of."""
    X = split.scored.X
    logits = stored.predictor.logits(X)
    predicted, confidence = (
        stored.class_names[logits.argmax(axis=1)],
        stored.beliefs(X, logits).probabilities.max(axis=1),
    )
    correct, accepted = predicted == split.scored.y, predicted != UNKNOWN
    return {
        "accepted_accuracy": float(correct[accepted].mean()),
        "estimate": np.nan if estimate["value"] is None else estimate["value"],
        "low": estimate["low"],
        "high": estimate["high"],
        "ece": calibration_error(confidence[accepted], correct[accepted]),
        "with_labels": with_labels,
    }


def _retrieval(model: Model, split: Split) -> dict[str, Any]:
    """The identities of the fit, and then the held-out ones, each against a gallery of their own."""
    found: dict[str, Any] = {}
    sets = {"seen_": (split.target, split.source), "": (split.target.held_out, split.source.held_out)}
    for who, (queries, gallery) in sets.items():
        if queries and gallery:
            Zq, Zg = _represent(model, queries), _represent(model, gallery, "source")
            if scores := retrieval_scores(Zq, Zg, queries.y, gallery.y):
                found |= {f"{who}rank{rank}": scores["cmc"][rank - 1] for rank in _RANKS}
                found |= {f"{who}map": scores["map"], "cmc": scores["cmc"]}
    return found


def _points(model: Model, split: Split) -> list[list[Any]]:
    """One t-SNE of both domains' representations: x, y, the label, and whether the row is the source's."""
    rng = np.random.default_rng(0)
    source, target = (rows.take(rng.permutation(len(rows.y)) < _MAPPED_ROWS) for rows in (split.source, split.scored))
    Z = np.vstack([_represent(model, source, "source"), _represent(model, target)])
    places = TSNE(perplexity=min(30, len(Z) - 1), random_state=0).fit_transform(Z).astype(float).round(2).tolist()
    labels = [*source.y.tolist(), *target.y.tolist()]
    return [[*place, label, row < len(source.y)] for row, (place, label) in enumerate(zip(places, labels, strict=True))]
