"""From an origin and the embedded domains to the start that a fit is given, and to the memory that it leaves."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from acclimate.api.answers import Answers
from acclimate.api.origins import Origin
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.errors import InputError, some
from acclimate.features.extraction import Features
from acclimate.features.names import described_vectors
from acclimate.methods.start import beliefs
from acclimate.methods.start.remembering import Seen, kept_source, kept_target, recall
from acclimate.methods.table import BASELINE
from acclimate.methods.task import Altered, Start, Task
from acclimate.model.file import StoredModel
from acclimate.model.memory import Belief, KeptRows, Memory
from acclimate.numerics.refining import clarity
from acclimate.numerics.rows import spread_sample
from acclimate.report.findings import count
from acclimate.runtime.settings import Runtime
from acclimate.trust.audit import Audit

_CLEAR_NAMES = 2.0  # Meaningless words reach 1.5.
_ROWS_TO_JUDGE_NAMES = 5000


@dataclass(frozen=True)
class Opening:
    origin: Origin
    start: Start | None = None  # None if the source is all that there is
    earlier: Seen | None = None  # the target rows that the saved model kept
    needs_labels: bool = False  # whether the start tells the classes apart too little
    notes: list[str] = field(default_factory=list)

    @property
    def classes(self) -> set[str]:
        earlier = self.earlier.labels[self.earlier.given].tolist() if self.earlier else []
        return {*self.origin.classes, *earlier}

    def findings(self, has_source: bool, method: str) -> list[str]:
        """What came before the method's own fit."""
        found = []
        if self.start and not has_source and method != BASELINE:
            found.append("The target items that the start is surest of stood in for a source.")
        if self.start and (more := self.start.more_target):
            earlier = count(len(more.X), "item")
            found.append(f"{earlier} of earlier targets joined the fit, and the method's counts include them.")
        return found

    @property
    def facts(self) -> dict[str, Any]:
        """For the summary."""
        earlier = self.earlier.given.sum() if self.earlier else 0
        origin, labels = self.origin, {"needs_labels": self.needs_labels, "n_earlier_labels": int(earlier)}
        return {"kind": origin.kind, "name": origin.name} | labels


def remembered_sources(origin: Origin) -> list[Features]:
    """The source rows that a saved model kept. They are real, so they may judge a fit as the source itself would."""
    memory = origin.model and origin.model.stored.memory
    if not memory:
        return []
    X, labels, groups = memory.source.X, memory.source.labels, memory.source.groups
    sources = []
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        name = f"the source that {origin.name} keeps" + f" ({group})" * (len(rows) < len(groups))
        domain = Domain(name, [f"kept item {row}" for row in rows], labels[rows].tolist(), features=X[rows])
        sources.append(Features(domain, X[rows], np.arange(len(rows)), {}))
    return sources


def remembered_alterations(origin: Origin) -> Altered | None:
    memory = origin.model and origin.model.stored.memory
    if not (memory and (before := memory.altered_before) and (after := memory.altered_after)):
        return None
    return Altered(before.X, after.X, before.groups, before.labels)


def with_earlier_labels(answers: Answers, origin: Origin, target: Features) -> Answers:
    """An item that the user labelled for the saved model keeps that label, unless it is given another."""
    if not origin.model:
        return answers
    stored, earlier = origin.model.stored, np.full(len(answers.labels), "", dtype=object)
    if stored.memory:
        earlier[target.kept] = Seen.in_memory(stored.memory).labels_of(target.X)
    elif known := stored.predictor.known:
        earlier[target.kept] = np.append(stored.class_names, "")[known.look_up(target.X)]
    # A classifier that learnt an item's label cannot be measured on that item.
    audit, taught = answers.audit, target.kept[origin.classifier.was_taught(target.X)] if origin.classifier else []
    earlier[audit.rows] = np.where(spoilt := np.isin(audit.rows, taught), audit.labels, "")
    earlier[audit.skipped] = ""
    labels = np.where(answers.labels != "", answers.labels, earlier).astype(str)
    return replace(answers, labels=labels, audit=Audit(audit.rows[~spoilt], audit.labels[~spoilt], audit.skipped))


def open_start(
    origin: Origin, sourced: set[str], Xt: np.ndarray, given: np.ndarray, backbone: str, runtime: Runtime
) -> Opening:
    """`sourced` has the classes with source rows, and `given` the user's label for each target row, or ""."""
    found, notes, needs_labels = [], [], False
    if origin.classifier:
        _check_width(origin, Xt)
        found.append(runtime.once("belief", lambda: _stored_form(origin, Xt)))
    earlier = recalled = None
    if origin.model and (memory := origin.model.stored.memory):
        earlier = Seen.in_memory(memory).without(Xt, given != "")
        guesses = runtime.once("earlier guesses", lambda: _guesses(origin, Xt))
        earlier = (recalled := recall(earlier, memory.source, Xt, guesses)).earlier
    labelled = {*given.tolist(), *(earlier.labels[earlier.given].tolist() if earlier else [])} - {"", UNKNOWN}
    others = sourced | {name for belief in found for name in belief.classes}
    if by_name := sorted(set(origin.named.descriptions) - others):
        texts = dict.fromkeys(sorted(others - {UNKNOWN}), "") | origin.named.descriptions
        vectors = runtime.once("name vectors", lambda: described_vectors(backbone, texts, cache=runtime.cache))
        if len(vectors) > 1 and all(len(vector) == Xt.shape[1] for vector in vectors.values()):
            found.append(names := beliefs.of_names(vectors))
            assert names.linear
            rows = spread_sample(Xt, _ROWS_TO_JUDGE_NAMES)
            needs_labels = clarity(Xt[rows], names.linear.weights) < _CLEAR_NAMES
            reason = "The class names tell the backbone little about these pictures, or the target holds only one class"
        else:
            needs_labels, reason = True, f"{backbone or 'A table of features'} cannot read class names"
            if not (labelled or others):
                raise InputError(
                    f"{reason}, so there is nothing to start from. Give images and leave the backbone at its default, "
                    "or give --labels with a few items of each class."
                )
        unlabelled = sorted(set(by_name) - labelled)
        if needs_labels := needs_labels and bool(unlabelled):
            classes = f"{count(len(unlabelled), 'class', 'classes')} that no label names: {some(unlabelled)}"
            notes.append(f"{reason}. Give labels; the result is little more than a guess for the {classes}.")
    if origin.kind == "model" and origin.model and not origin.model.stored.memory:
        notes.append(
            f"{origin.name} keeps no summary of its source, so its own classifier was the start. "
            "Adapting from the source's images can be more accurate."
        )
    if origin.kind == "source" and not by_name:
        return Opening(origin)
    more = (recalled.more_source, recalled.more_target) if recalled else ()
    return Opening(origin, Start(origin.classes, found, *more), earlier, needs_labels, notes)


def _check_width(origin: Origin, Xt: np.ndarray) -> None:
    if origin.n_features not in (None, Xt.shape[1]):
        raise InputError(
            f"The target has {Xt.shape[1]} features, but the classifier takes {origin.n_features}. Give the target "
            "as the features that it was fitted on, or give the backbone that made those."
        )


def _stored_form(origin: Origin, Xt: np.ndarray) -> Belief:
    assert origin.classifier
    return beliefs.as_storable(origin.classifier, Xt) or origin.classifier


def _guesses(origin: Origin, Xt: np.ndarray) -> np.ndarray:
    assert origin.model
    return beliefs.of_saved_model(origin.model.stored).labels(Xt)


def memory_of(opening: Opening, task: Task, predicted: np.ndarray, given: np.ndarray, fitted: StoredModel) -> Memory:
    """`task` has the real source rows only, and `predicted` and `given` are text for each of its target rows."""
    origin, old = opening.origin, opening.origin.model and opening.origin.model.stored.memory
    classifier = opening.start.beliefs[0] if opening.start and origin.classifier else None
    if classifier and not classifier.is_storable:
        classifier = beliefs.of_saved_model(fitted)
    seen, named = kept_target(task.Xt, predicted, given, opening.earlier), origin.named.descriptions
    target = KeptRows.of(seen.X, seen.labels, np.unique(np.append(seen.settings, 0)).searchsorted(seen.settings))
    if old:
        source, altered = old.source, [old.altered_before, old.altered_after]
    else:
        source, altered = kept_source(task.Xs, task.class_names[task.ys], task.sources), _of_source(task)
    return Memory(source, target, seen.keys, seen.given, [*named], [*named.values()], classifier, *altered)


def _of_source(task: Task) -> list[KeptRows | None]:
    if not (altered := task.resources.altered):
        return []
    own = altered.classes != ""
    return [KeptRows.of(X[own], altered.classes[own], altered.kinds[own]) for X in (altered.before, altered.after)]
