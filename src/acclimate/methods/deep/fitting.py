"""From a task to a trained predictor: size the run, build its plan, train it, check it and store it."""

import hashlib
import itertools
import json
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from torch import nn

from acclimate.errors import InputError, check_choice
from acclimate.methods.deep import collapse
from acclimate.methods.deep.batches import Items, Loader
from acclimate.methods.deep.checkpoints import Checkpoints
from acclimate.methods.deep.conversion import Scaling, as_classifier, as_head, as_layers, as_steps, with_inputs
from acclimate.methods.deep.loop import Stage, seeded, train
from acclimate.methods.deep.networks import Encoder, Trunk
from acclimate.methods.deep.plans.base import Plan, Setup
from acclimate.methods.deep.shortcut import with_saved_shortcut, with_shortcut
from acclimate.methods.deep.stores import FeatureStore, GreyStore, ImageStore, Store
from acclimate.methods.task import Resources, Task
from acclimate.model.file import StoredModel
from acclimate.model.layers import Dense, Weights
from acclimate.model.parts import Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.shortcut import Shortcut
from acclimate.model.steps import Standardise, UnitLength
from acclimate.numerics.rows import column_deviations, column_means, content_order
from acclimate.runtime import distributed
from acclimate.runtime.hardware import choose_device, choose_precision, is_out_of_memory
from acclimate.storage.cache import cache_folder
from acclimate.version import __version__

_EPOCHS = 25
_STEPS_FROZEN, _STEPS_END_TO_END = (60, 600), (200, 4000)  # the least and the most
_LABELLED_SHARE = 0.25  # labelled target items are repeated until they are this many times the source
_ROWS_CHECKED = 256
_MOST_HALVINGS = 4


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    n_features: int
    history: list[dict[str, Any]]
    weights: Weights | None
    source_weights: Weights | None  # if the source has a backbone of its own


@dataclass(frozen=True)
class _Attempt:
    method: Any  # a DeepMethod
    resources: Resources
    device: str
    halvings: int  # of the default batch, for lack of memory

    @property
    def from_scratch(self) -> bool:
        return self.resources.network is not None and self.resources.network.from_scratch


def train_network(method: Any, task: Task, device: str) -> Trained:
    """Starts again with half the default batch for as long as the device runs out of memory."""
    for halvings in itertools.count():
        attempt = _Attempt(method, task.resources, device, halvings)
        try:
            return (
                _from_saved(attempt, saved, task.Xt) if (saved := task.resources.saved) else _from_source(attempt, task)
            )
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if method.batch_size or task.resources.runtime.distributed or halvings == _MOST_HALVINGS:
                break
        warnings.warn(f"For lack of memory, batches were cut to 1/{2 ** (halvings + 1)} of their size.", stacklevel=2)
    raise InputError("The device ran out of memory. Lower batch_size, or use a smaller backbone.")


def _from_source(attempt: _Attempt, task: Task) -> Trained:
    method = attempt.method
    # Batches are drawn by position, so the rows are first put in an order that depends only on what they hold.
    first, second = _ordered(task.Xs, task.ys), _ordered(task.Xt, task.yt)
    Xs, ys, Xt, yt = task.Xs[first], task.ys[first], task.Xt[second], task.yt[second]
    scaling = _scaling(Xs) if method.preprocess and not attempt.from_scratch else []
    rows = np.vstack([run_steps(scaling, X) for X in (Xs, Xt)], dtype=np.float32)
    source, target, labelled = np.arange(len(Xs)), len(Xs) + np.arange(len(Xt)), np.flatnonzero(yt >= 0)
    pooled = labelled[:0]
    if method.label_use == "optional" and len(labelled):
        pooled = np.tile(labelled, max(1, round(_LABELLED_SHARE * len(Xs) / len(labelled))))
    domains = {
        "source": Items(np.concatenate([source, target[pooled]]), np.concatenate([ys, yt[pooled]])),
        "target": Items(target),
        "labelled": Items(target[labelled], yt[labelled]),
    }
    run = _Run(attempt, rows, np.concatenate([first, len(Xs) + second]), domains, scaling)
    with seeded(run.seed, run.loader.device):
        setup = run.setup(task.n_classes, Xt)
        plan = _plan(method, setup)
        history = run.train(plan, plan.stages() if task.has_target else [plan.on_source("training", setup.steps)])
    if not task.has_target:
        plan.for_target().load_state_dict(plan.encoder.state_dict())

    sample = np.random.default_rng(0).permutation(len(Xs))[:_ROWS_CHECKED]
    predicted = run.logits(plan.encoder, plan, "source", sample).argmax(axis=1)
    collapse.check_source(predicted, collapse.nearest_mean_labels(rows[: len(Xs)], ys, rows[sample]), ys[sample])
    run.check_target(plan, lambda sample: collapse.nearest_mean_labels(rows[: len(Xs)], ys, rows[target[sample]]))
    network = _as_predictor(plan)
    if method.shortcut and not attempt.from_scratch:
        labels = np.concatenate([ys, yt[pooled]])[run.loader.sample("source")]
        inputs = run.inputs(plan.encoder, "source"), labels, run.inputs(plan.for_target(), "target")
        network = with_shortcut(network, *inputs, method.shortcut)
    return run.export(plan, network, history)


def _from_saved(attempt: _Attempt, saved: StoredModel, Xt: np.ndarray) -> Trained:
    """SHOT's second stage alone, from a stored network. `Xt` holds the features that the stored predictor takes."""
    method, order, before = attempt.method, content_order(Xt), saved.predictor
    n_fixed = next(i for i, step in enumerate(before.target_steps) if isinstance(step, Dense | Shortcut))
    scaling, layers, head, Xt = before.target_steps[:n_fixed], before.target_steps[n_fixed:], before.head, Xt[order]
    if shortcut := next((step for step in layers if isinstance(step, Shortcut)), None):
        layers, head = shortcut.layers, with_inputs(head, shortcut.layers[0].widest())
    rows = run_steps(scaling, Xt).astype(np.float32)
    run = _Run(attempt, rows, order, {"target": Items(np.arange(len(Xt)))}, scaling, saved.digest())
    with seeded(run.seed, run.loader.device):
        plan: Any = _plan(method, run.setup(len(saved.classes), Xt))
        plan.start_from(as_layers(layers), as_classifier(head))
        history = run.train(plan, [plan.adaptation()])
    run.check_target(plan, lambda sample: before.scores(Xt[sample]).argmax(axis=1))
    network = _as_predictor(plan)
    if shortcut:
        network = with_saved_shortcut(network, shortcut, run.inputs(plan.for_target(), "target"))
    trained = run.export(plan, network, history)
    predictor = replace(trained.predictor, source_steps=before.source_steps)
    return replace(trained, predictor=predictor, source_weights=saved.source_weights or trained.source_weights)


class _Run:
    """`rows` are the scaled frozen features, and row i belongs to the task's image `order[i]`."""

    def __init__(
        self,
        attempt: _Attempt,
        rows: np.ndarray,
        order: np.ndarray,
        domains: dict[str, Items],
        scaling: list[Step],
        start: str = "",
    ) -> None:
        method, self.runtime, self.backbone = attempt.method, attempt.resources.runtime, attempt.resources.network
        self.method, self.attempt, self.rows, self.scaling, self.start = method, attempt, rows, scaling, start
        self.seed = int(check_random_state(method.random_state).randint(2**31))
        self.largest = max(len(items.positions) for items in domains.values())
        store, batch_size = Store(rows), 64
        if backbone := self.backbone:
            images = [attempt.resources.images[item] for item in order]
            store = GreyStore(images, backbone) if attempt.from_scratch else ImageStore(images, backbone)
            batch_size = 64 if attempt.from_scratch else 32
        elif method.noise and (source := domains.get("source")) and source.labels is not None:
            store = FeatureStore(rows, source.labels[: len(rows) - len(domains["target"].positions)], method.noise)
        store.pass_size = max(1, store.pass_size >> attempt.halvings)
        batch_size = method.batch_size or max(2, min(batch_size >> attempt.halvings, self.largest))
        augment = method.augment or not backbone
        place = (distributed.rank(), distributed.size()) if self.runtime.distributed else ()
        device = choose_device(attempt.device)
        self.loader = Loader(store, domains, batch_size, method.per_class, augment, device, *place)

    def setup(self, n_classes: int, target_rows: np.ndarray) -> Setup:
        method, loader, backbone = self.method, self.loader, self.backbone
        trunk, scaling, trunk_width = nn.Identity(), nn.Identity(), self.rows.shape[1]
        if backbone:
            pretrained, precision = not self.attempt.from_scratch, backbone.recipe.precision
            check_choice("precision, for fine-tuning,", precision, ("auto", "float32", "bfloat16"))
            # LeNet is too small to gain from reduced precision.
            bfloat16 = pretrained and choose_precision(precision, loader.device) == "bfloat16"
            trunk = Trunk(backbone.trainable(), pretrained=pretrained, bfloat16=bfloat16).to(loader.device)
            scaling, trunk_width = Scaling(self.scaling), loader.through(trunk, "target", slice(1)).shape[1]
        bounds = _STEPS_END_TO_END if backbone else _STEPS_FROZEN
        steps = method.steps or int(np.clip(_EPOCHS * self.largest / (loader.batch_size * loader.n_processes), *bounds))
        width = method.width or max(500 if self.attempt.from_scratch else 256, n_classes)
        labels = loader.domains["source"].labels if "source" in loader.domains else None
        has_labels = "labelled" in loader.domains and len(loader.domains["labelled"].positions) > 0
        return Setup(
            trunk, scaling, trunk_width, width, n_classes, steps, method.learning_rate, labels, target_rows, has_labels
        )

    def train(self, plan: Plan, stages: list[Stage]) -> list[dict[str, Any]]:
        path = cache_folder() / "checkpoints" / f"{self._name()}.safetensors" if self.runtime.cache else None
        checkpoints = Checkpoints(path, shared=self.runtime.distributed)
        history = train(plan, stages, self.loader, self.seed, checkpoints, self.runtime.progress)
        plan.finish(self.loader)
        collapse.warn_if_discriminator_won(history[-1])
        return history

    def logits(self, encoder: nn.Module, plan: Plan, domain: str, rows: np.ndarray) -> np.ndarray:
        return self.loader.through(nn.Sequential(encoder, plan.classifier).eval(), domain, rows).cpu().numpy()

    def check_target(self, plan: Plan, reference: Callable[[np.ndarray], np.ndarray]) -> None:
        sample = np.random.default_rng(0).permutation(len(plan.setup.target_rows))[:_ROWS_CHECKED]
        collapse.check_target(self.logits(plan.for_target(), plan, "target", sample), reference(sample))

    def inputs(self, encoder: Encoder, domain: str) -> np.ndarray:
        """What reaches the encoder's neck, for a sample of the domain."""
        before_neck = nn.Sequential(encoder.trunk, encoder.scaling).eval()
        return self.loader.through(before_neck, domain, self.loader.sample(domain)).cpu().numpy()

    def export(self, plan: Plan, network: Predictor, history: list[dict[str, Any]]) -> Trained:
        source, target = plan.encoder, plan.for_target()
        weights = source_weights = None
        if backbone := self.backbone:
            weights = backbone.weights_of(target.trunk.network)
            source_weights = None if source.trunk is target.trunk else backbone.weights_of(source.trunk.network)
        predictor = Predictor(self.scaling + network.source_steps, self.scaling + network.target_steps, network.head)
        return Trained(predictor, plan.setup.trunk_width, history, weights, source_weights)

    def _name(self) -> str:
        """Equal only for runs that would take the very same steps, on whatever device."""
        backbone = self.backbone
        params = self.method.plain_params() | {"device": None, "random_state": self.seed}
        facts: list[Any] = [__version__, self.method.plan, params, backbone and asdict(backbone.recipe), self.start]
        facts += [self.loader.batch_size, self.loader.n_processes]
        digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
        arrays = [array for items in self.loader.domains.values() for array in (items.positions, items.labels)]
        for array in (self.rows, *(array for array in arrays if array is not None)):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:32]


def _plan(method: Any, setup: Setup) -> Plan:
    module, name = method.plan.split(":")
    return getattr(import_module(module, __package__), name)(method, setup)


def _as_predictor(plan: Plan) -> Predictor:
    """The trained layers, from the necks on."""
    target = as_steps(plan.for_target().neck)
    source = target if plan.encoder is plan.for_target() else as_steps(plan.encoder.neck)
    return Predictor(source, target, as_head(plan.classifier))


def _ordered(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    by_content = content_order(X)
    return by_content[np.argsort(labels[by_content], kind="stable")]


def _scaling(Xs: np.ndarray) -> list[Step]:
    unit = run_steps([UnitLength()], Xs)
    mean = column_means(unit)
    return [UnitLength(), Standardise(mean, float(np.sqrt(np.mean(column_deviations(unit, mean) ** 2))) or 1.0)]
