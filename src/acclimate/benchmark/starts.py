"""A job whose row starts from something other than the source's rows. It goes through `adapt`, as a user would."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from acclimate.api.adaptation import adapt
from acclimate.api.model import Model
from acclimate.api.result import Result
from acclimate.benchmark.datasets import LabelledSet, Pair
from acclimate.benchmark.splits import Split
from acclimate.benchmark.suite import Job
from acclimate.errors import InputError, check_choice
from acclimate.features.names import name_vectors
from acclimate.methods.start.beliefs import of_names
from acclimate.model.file import StoredModel, model_bytes
from acclimate.runtime.settings import Runtime

_MIX_CONCENTRATION = 0.5  # of the Dirichlet distribution by which a class is dealt over the batches


def zero_shot(pair: Pair, split: Split, runtime: Runtime) -> Model:
    """One prompt for each class, and the nearest wins."""
    if not (vectors := name_vectors(pair.backbone_name, np.unique(split.source.y).tolist(), cache=runtime.cache)):
        raise InputError("Zero-shot needs classes with names, and a backbone that reads text.")
    belief = of_names(vectors)
    return Model(StoredModel(belief.predictor, belief.classes, split.target.X.shape[1], "zero-shot", {}), runtime)


def run_start(job: Job, pair: Pair, split: Split, runtime: Runtime) -> tuple[Result, dict[str, float]]:
    """The last result, and what there is to say of its model's size."""
    check_choice("start", job.row.start, ("names", "model", "classifier", "logistic", "zero-shot"))
    source, target, names = split.source.take(split.drawn), split.target, np.unique(split.source.y).tolist()
    options: dict[str, Any] = {"method": job.estimator(), "device": runtime.device, "report": False}
    backbone: dict[str, Any] = {"backbone": pair.backbone or pair.backbone_name or None}
    labels = split.given if any(split.given) and not job.row.without_labels else None
    if job.row.start == "names":
        return adapt(None, _items(target), classes=names, labels=labels, **options | backbone), {}
    if job.row.start == "classifier":
        classes = {name: job.setting.classifier_labels.get(name, "") for name in names}
        return adapt(job.setting.classifier, _items(target), classes=classes, labels=labels, **options), {}
    if job.row.start == "logistic":
        return adapt(_logistic(source), target.X, labels=labels, **options), {}

    result, sizes = adapt((_items(source), source.y), _items(source), **options | backbone), []
    for batch in _batches(split, job.row.updates, job.seed):
        own = None if labels is None else labels[batch]
        result = adapt(result.model, _items(target.take(batch)), labels=own, **options)
        sizes.append(len(model_bytes(result.model.stored, Path())) / 1e6)
    return result, {"megabytes": sizes[-1]} | ({"megabytes_halfway": sizes[len(sizes) // 2 - 1]} if sizes[1:] else {})


def _items(rows: LabelledSet) -> Any:
    return list(rows.images) or rows.X


def _logistic(source: LabelledSet) -> Any:
    """That of `source-only`, as a user's own pipeline."""
    scale = FunctionTransformer(lambda X, by: X / by, kw_args={"by": np.sqrt(source.X.var(axis=0).mean())})
    steps = StandardScaler(with_std=False), scale, LogisticRegression(C=0.1, max_iter=1000)
    return make_pipeline(*steps).fit(source.X, source.y)


def _batches(split: Split, count: int, seed: int) -> list[np.ndarray]:
    """Each has a class mix of its own, and the watched class comes only in the first half of them."""
    rng, y = np.random.default_rng(seed), split.target.y
    turns = np.zeros(len(y), dtype=int)
    for name in np.unique(y):
        among = max(count // 2, 1) if name == split.watched else count
        turns[y == name] = rng.choice(among, np.sum(y == name), p=rng.dirichlet([_MIX_CONCENTRATION] * among))
    return [turns == turn for turn in np.unique(turns)]
