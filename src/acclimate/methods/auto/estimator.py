"""`AutoAdapt`: what it runs, and how it chooses among the results."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import numpy as np

from acclimate.methods import space
from acclimate.methods.auto import anchors
from acclimate.methods.auto.diagnosis import LEAST_ROWS_A_CLASS, MANY_CLASSES, Kind, classes_in_effect, diagnose
from acclimate.methods.auto.passes import Outcome, Pass, estimated_shift, renamed, self_train
from acclimate.methods.auto.sources import useless_sources
from acclimate.methods.auto.unknowns import Unknowns, find_unknowns
from acclimate.methods.base import Representation
from acclimate.methods.parameters import (
    Count,
    NonNegative,
    Share,
    UnknownMode,
    with_parameters,
)
from acclimate.methods.space import Graph, Rows
from acclimate.methods.table import Takes
from acclimate.methods.task import Task
from acclimate.model.heads import InterpolatingHead, MappedHead
from acclimate.model.predictor import Predictor
from acclimate.model.steps import Standardise
from acclimate.numerics.cells import EXACT_UP_TO
from acclimate.numerics.rows import column_means, softmax

MOST_FITTED_ROWS = 100_000  # of the target
_LARGE_CLASS = 50  # rows
_WORTH_A_HINT = 0.3
_NAME_WEIGHT = 0.7
_LEAST_NAME_ACCURACY = 0.5  # of the way from guessing to perfect
_ANCHOR_AT_THE_END = 0.15  # keeps a sure row of a rare class from following its neighbours
_SMOOTHING_OF_NEW_ROWS = 0.55  # of that of fitted rows, whose neighbours also hear from them


@with_parameters
class AutoAdapt(Representation):
    """Self-training under two opposite beliefs about the target's class mix. Use it unless you are studying a paper.

    A cautious pass assumes nothing about the mix, and an even pass takes every class to be about equally common.
    If the target's own neighbour graph bears the even pass out, that is refined and kept. Otherwise the unadapted
    classifier is overruled only where both passes agree.

    Time is O(n d^2) for n rows of d features, and memory is O(n d). Beyond 16,000 target rows neighbours are
    approximate, and beyond 100,000 it fits on a sample.

    Parameters
    ----------
    unknown : "yes" rejects rows that fit no class, and "auto" does so if the target shows clear signs of unknown
        classes. "no" rejects only as labelled examples of a class named "unknown" teach.
    mix : "even" or "uneven", if you know whether the target holds all classes in similar numbers; or "auto".
    n_components : principal components kept, or the number of classes if that is more.
    n_neighbors : neighbours that a target row's class probabilities are averaged with.
    shrinkage : ridge on the within-class covariance, as a multiple of its mean eigenvalue.
    balance : from 0 to 1, how hard class shares are pushed towards each pass's belief.
    smoothing : from 0 to 1, the neighbours' share of a row's probabilities.
    max_iter : rounds of the even pass. The cautious one has half as many.
    agreement : whether an uneven target needs both passes to agree; if not, the cautious pass decides.
    refine : whether an even target gets three more rounds in kernel features.
    use_names : whether `adapt` reads the class names, if the backbone can.
    preprocess : "auto" takes square roots of non-negative features and scales rows to unit length; None does not.
    device : where the neighbours and principal axes are found. "auto" takes a CUDA device for large inputs.

    Attributes
    ----------
    class_shares_ : the estimated share of each class in the target.
    findings_ : what it found and did, in sentences.
    """

    unknown: UnknownMode = "auto"
    mix: Literal["auto", "even", "uneven"] = "auto"
    n_components: Count = 128
    n_neighbors: Count = 10
    shrinkage: NonNegative = 0.25
    balance: Share = 0.8
    smoothing: Share = 0.7
    max_iter: Count = 10
    agreement: bool = True
    refine: bool = True
    use_names: bool = True
    preprocess: Literal["auto", None] = "auto"
    device: str = "auto"

    @property
    def takes(self) -> Collection[Takes]:
        return {*super().takes} - (set() if self.use_names else {"names"})

    def _fit(self, task: Task) -> Predictor:
        self.findings_: list[str] = []
        task = self._with_useful_sources(self._with_sampled_target(task))
        steps, Xs, Xt = space.reduce(task, max(self.n_components, task.n_classes), scale=self.preprocess is not None)
        rows = Rows(Xs, task.ys, Xt, task.yt, anchors.unadapted_logits(task), self._hints(task))
        if len(Xt) > EXACT_UP_TO:  # With neighbours close in memory, smoothing takes about a quarter less time.
            rows = rows.of_target(np.argsort(rows.anchor.argmax(axis=1), kind="stable"))
            Xt = rows.Xt
        graph = self._graph(rows)
        unknowns = self._unknowns(task, rows, graph)
        accepted = np.ones(len(Xt), dtype=bool) if unknowns is None else ~unknowns.rejected
        known = rows if accepted.all() else rows.of_target(accepted)

        outcome = self._classify(known, graph if accepted.all() else self._graph(known), task)
        probabilities = np.zeros(rows.anchor.shape, dtype=np.float32)
        probabilities[accepted] = outcome.probabilities
        head = InterpolatingHead(
            outcome.head, graph.steps, graph.rows, probabilities, graph.k, _SMOOTHING_OF_NEW_ROWS * self.smoothing
        )
        if unknowns is not None:
            head = self._rejecting(head, unknowns, task)
        labels = head.pool_probabilities.argmax(axis=1)
        self.class_shares_, self.n_iter_ = np.bincount(labels, minlength=len(self.classes_)) / len(Xt), self.max_iter
        # `transform` centres each domain, so that their rows can be compared; the head takes them as the target's.
        centre = column_means(Xs) + outcome.shift
        moved = MappedHead([Standardise(-centre)], head)
        return Predictor([*steps, Standardise(centre - outcome.shift)], [*steps, Standardise(centre)], moved)

    def _classify(self, rows: Rows, graph: Graph, task: Task) -> Outcome:
        strength, shared = self.smoothing, (self.balance, self.shrinkage, task.unknown)
        cautious = Pass(False, False, max(1, self.max_iter // 2), (1, 1), (0.85 * strength,) * 2, *shared)
        # Where classes are large, heavy smoothing at first moves them whole, before single rows have settled.
        at_first = strength ** (1 / 3) if len(rows.Xt) >= _LARGE_CLASS * task.n_classes else strength
        even = Pass(True, True, self.max_iter, (0, 0.2), (at_first, strength), *shared)
        first, second = self_train(rows, graph, cautious), self_train(rows, graph, even)
        matched, likeness = renamed(rows, second.probabilities, self.shrinkage)
        kind = Kind.EVEN if self.mix == "even" else Kind.UNEVEN
        if self.mix == "auto":
            kind = diagnose(rows, graph, first, second, likeness, task.unknown)

        probabilities = softmax(rows.anchor)
        if kind is Kind.EVEN:
            probabilities = matched
        elif kind is Kind.UNEVEN:
            agree = (first.labels == second.labels) | (not self.agreement)
            adapted = softmax(np.log(first.probabilities + 1e-12) + _ANCHOR_AT_THE_END * rows.anchor)
            probabilities[agree] = adapted[agree]
        probabilities[rows.given >= 0] = first.probabilities[rows.given >= 0]
        # Among few classes, a small error in the mix moves the mean far.
        centred = kind is Kind.EVEN and task.n_classes >= MANY_CLASSES
        shift = second.shift if centred else estimated_shift(rows, probabilities)

        steps, lifted = space.lift(rows, shift)
        if kind is Kind.EVEN and self.refine:
            refining = replace(even, centred=centred, rounds=5, anchor=(0.2, 0.2), smoothing=(strength**0.75,) * 2)
            last = self_train(lifted, graph, refining, probabilities, first=3)
            probabilities = last.probabilities
        else:  # One round on the settled labels gives the classifier for rows that the fit never saw.
            last = self_train(lifted, graph, replace(cautious, rounds=1, smoothing=(0, 0)), probabilities, first=1)
        if task.has_target:
            changed = int(np.sum(probabilities.argmax(axis=1) != rows.anchor.argmax(axis=1)))
            self.findings_.append(kind.value + f" That changed {changed} of {len(rows.Xt)} labels." * (changed > 0))
        return Outcome(probabilities, shift, MappedHead([*steps, *last.head.steps], last.head.head))

    def _graph(self, rows: Rows) -> Graph:
        """A target with few rows a class has few neighbours of the same class."""
        per_class = len(rows.Xt) / classes_in_effect(rows.anchor.argmax(axis=1))
        graph = space.neighbour_graph_of(rows.Xt, int(np.clip(per_class / 1.5, 1, self.n_neighbors)))
        return replace(graph, support=graph.support * np.clip((per_class - 1) / (LEAST_ROWS_A_CLASS - 1), 0, 1))

    def _unknowns(self, task: Task, rows: Rows, graph: Graph) -> Unknowns | None:
        has_examples = task.unknown in task.ys or task.unknown in task.yt
        may_add = self.unknown == "auto" and self.classes_.dtype.kind != "b" and -1 not in self.classes_.tolist()
        if not (self.unknown == "yes" or (task.has_target and (may_add or has_examples))):
            return None
        unknowns = find_unknowns(rows, graph, task.unknown)
        if not (self.unknown == "yes" or unknowns.evident) or unknowns.rejected.all():
            if self.unknown == "auto" and unknowns.strange_share >= _WORTH_A_HINT:
                self.findings_.append(
                    f"{unknowns.strange_share:.0%} of the target fits no class well, which the shift may explain. "
                    "If it may hold classes that the source lacks, pass --unknown yes."
                )
            return None
        self.findings_.append(
            f"{unknowns.rejected.sum()} target items fit no class of the source, and were set aside as unknown."
            + " If you know that there are none, pass --unknown no." * (self.unknown == "auto")
        )
        return unknowns

    def _rejecting(self, head: InterpolatingHead, unknowns: Unknowns, task: Task) -> InterpolatingHead:
        probabilities, column = head.pool_probabilities, task.unknown
        if column is None:
            column = self._add_unknown_class(task)
            probabilities = np.insert(probabilities, column, 0, axis=1)
        probabilities[unknowns.rejected, column] = 1
        return replace(head, pool_probabilities=probabilities, known=unknowns.head, unknown=column)

    def _with_sampled_target(self, task: Task) -> Task:
        """More rows would teach it no more, and the model keeps each one."""
        if len(task.Xt) <= MOST_FITTED_ROWS:
            return task
        rows = np.union1d(space.spread_sample(task.Xt, MOST_FITTED_ROWS), task.labelled)
        self.findings_.append(f"It was fitted on {len(rows):,} of the target items, which the counts below are of.")
        return replace(task, Xt=task.Xt[rows], yt=task.yt[rows])

    def _with_useful_sources(self, task: Task) -> Task:
        if not (useless := useless_sources(task)):
            return task
        for name in useless:
            self.findings_.append(f"Source {name} was left out: its labels tell little about the target.")
        kept = ~np.isin(task.sources, useless)
        return replace(task, Xs=task.Xs[kept], ys=task.ys[kept], sources=task.sources[kept])

    def _hints(self, task: Task) -> np.ndarray | float:
        name_vectors = task.resources.name_vectors
        if not name_vectors or len(next(iter(name_vectors.values()))) != task.Xs.shape[1]:
            return 0.0
        vectors = np.stack([name_vectors.get(str(name), np.zeros(task.Xs.shape[1])) for name in self.classes_])
        if not vectors[task.ys].any():
            return 0.0
        logits, accuracy = anchors.name_logits(task, vectors)
        chance = 1 / len(name_vectors)
        helps = accuracy - chance >= _LEAST_NAME_ACCURACY * (1 - chance)
        self.findings_.append(
            f"The class names alone get {accuracy:.0%} of the source right, so they were {'' if helps else 'not '}used."
        )
        return _NAME_WEIGHT * logits if helps else 0.0
