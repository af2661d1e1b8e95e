"""`AutoAdapt`: from a task to the committee's verdict, and from that to a predictor."""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import Literal

import numpy as np
from scipy.special import expit

from acclimate.methods.auto import space
from acclimate.methods.auto.committee import Verdict, decide
from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.evidence import Evidence, changes_of, names_of, rows_of
from acclimate.methods.auto.sources import useful_rows
from acclimate.methods.base import Representation
from acclimate.methods.parameters import Count, NonNegative, Share, UnknownMode, with_parameters
from acclimate.methods.table import Takes
from acclimate.methods.task import Task
from acclimate.model.heads import InterpolatingHead
from acclimate.model.predictor import Predictor
from acclimate.model.steps import Standardise
from acclimate.numerics.rows import spread_sample

MOST_FITTED_ROWS = 100_000  # of the target
_SMOOTHING_OF_NEW_ROWS = 0.55  # of that of fitted rows, whose neighbours also hear from them
_EVENNESS = {"auto": None, "even": 1.0, "uneven": 0.0}


@with_parameters
class AutoAdapt(Representation):
    """The default method: a committee of every kind of evidence, refined by self-training on the target.

    The source's classifiers, the class names, the target's neighbour graph and any labels each count by a weight that
    follows the data. Rows that fit no class are rejected. Class names and altered pictures come only through `adapt`.

    Time is O(n d^2) for n rows of d features, and memory is O(n d). Beyond 16,000 target rows neighbours are
    approximate, and beyond 100,000 it fits on a sample.

    Parameters
    ----------
    unknown
        "auto" rejects rows as far as the target shows that it holds strays or unknown classes, and "yes" takes such
        classes as given. "no" rejects only as labelled examples of a class named "unknown" teach.
    mix
        "even" or "uneven", if you know whether the target holds all classes in similar numbers; or "auto".
    n_components
        Principal components kept, or the number of classes if that is more.
    n_neighbors
        Neighbours that a target row's class probabilities are averaged with.
    shrinkage
        The ridge on the within-class covariance, as a multiple of its mean eigenvalue.
    balance
        From 0 to 1, how hard class shares are pushed towards equal in a target that seems even.
    smoothing
        From 0 to 1, the neighbours' share of a row's probabilities.
    max_iter
        Rounds of self-training.
    damping
        How much to shrink the directions in which altering a picture moves its features. With 0, none is altered.
    use_names
        Whether `adapt` reads the class names, if the backbone can.
    preprocess
        "auto" takes square roots of non-negative features and scales rows to unit length; None does not.
    device
        Where the neighbours and principal axes are found. "auto" takes a CUDA device for large inputs.

    Attributes
    ----------
    class_shares_
        The estimated share of each class in the target.
    evenness_
        From 0 to 1, its belief that the target holds all classes in similar numbers.
    member_weights_
        The weight of each member of the committee, by name.
    findings_
        What it found and did, in sentences.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> model = acclimate.AutoAdapt().fit(*acclimate.stack(Xs, ys, Xt))
    >>> model.score(Xt, yt) > 0.9
    True
    """

    unknown: UnknownMode = "auto"
    mix: Literal["auto", "even", "uneven"] = "auto"
    n_components: Count = Constants.n_components
    n_neighbors: Count = Constants.n_neighbors
    shrinkage: NonNegative = Constants.shrinkage
    balance: Share = Constants.balance
    smoothing: Share = Constants.smoothing
    max_iter: Count = Constants.max_iter
    damping: NonNegative = Constants.damping
    use_names: bool = True
    preprocess: Literal["auto", None] = "auto"
    device: str = "auto"

    @property
    def takes(self) -> Collection[Takes]:
        wanted: dict[Takes, bool] = {"names": self.use_names, "altered": self.damping > 0}
        return {need for need in super().takes if wanted.get(need, True)}

    def _fit(self, task: Task) -> Predictor:
        self.findings_: list[str] = []
        task, constants = self._with_useful_sources(self._with_sampled_target(task)), self._constants()
        steps, Xs, Xt = space.reduce(task, max(self.n_components, task.n_classes), scale=self.preprocess is not None)
        rejection = self.unknown if self._may_reject(task) else "no"
        rows, classes = rows_of(task, Xs, Xt, constants.mix_variance, rejects=rejection != "no")
        names = names_of(task, classes, Xs, Xt) if self.use_names else None
        evidence = Evidence(rows, task.yt == task.unknown, names, changes_of(task, steps, classes))
        verdict = decide(evidence, constants, _EVENNESS[self.mix], rejection)

        head = self._head(task, verdict, classes)
        labels = head.pool_probabilities.argmax(axis=1)
        self.class_shares_, self.n_iter_ = np.bincount(labels, minlength=len(self.classes_)) / len(Xt), self.max_iter
        self.evenness_, self.member_weights_ = verdict.evenness, {m.name: m.weight for m in verdict.members}
        if task.has_target:
            self._describe(task, int(np.sum(labels == self._unknown)))
        # The head takes rows like the target's, so the source's are moved there.
        shift = rows.shift(rows.shares(verdict.probabilities))
        return Predictor([*steps, Standardise(-np.append(shift[:-1], 0))], steps, head)

    def _constants(self) -> Constants:
        params = self.get_params(deep=False)
        return Constants(**{field.name: params[field.name] for field in fields(Constants) if field.name in params})

    def _may_reject(self, task: Task) -> bool:
        """Unasked, it adds no label that the classes' type cannot hold."""
        has_room = task.unknown is not None or (task.classes.dtype.kind != "b" and -1 not in task.classes.tolist())
        return self.unknown == "yes" or (task.has_target and has_room)

    def _head(self, task: Task, verdict: Verdict, classes: np.ndarray) -> InterpolatingHead:
        """The class of rejected rows is added only if some row would get it."""
        graph, unknown, column = verdict.graph, expit(verdict.unknown_odds), task.unknown
        probabilities = np.zeros((len(unknown), task.n_classes), dtype=np.float32)
        probabilities[:, classes] = verdict.probabilities
        if column is None and np.any(unknown > (1 - unknown) * probabilities.max(axis=1)):
            column = self._add_unknown_class(task)
            probabilities = np.insert(probabilities, column, 0, axis=1)
        if column is not None:
            probabilities *= 1 - unknown[:, None]
            probabilities[:, column] += unknown
        smoothing, known = _SMOOTHING_OF_NEW_ROWS * self.smoothing, None if column is None else verdict.familiarity
        return InterpolatingHead(
            verdict.head, graph.steps, graph.rows, probabilities, graph.k, smoothing, known, column
        )

    def _describe(self, task: Task, n_rejected: int) -> None:
        weights = ", ".join(f"{name} {weight:.2f}" for name, weight in self.member_weights_.items())
        self.findings_.append(f"The evidence was weighted as follows: {weights}.")
        if self.evenness_ > 0.5:
            self.findings_.append("The target seems to hold all classes in similar numbers, so they were balanced.")
        if n_rejected := n_rejected - int(np.sum(task.yt == task.unknown)):
            self.findings_.append(
                f"{n_rejected} of the target items fit no class of the source, and were set aside as unknown."
                + " If you know that there are none, pass --unknown no." * (self.unknown == "auto")
            )

    def _with_sampled_target(self, task: Task) -> Task:
        """More rows would teach it no more, and the model keeps each one."""
        if len(task.Xt) <= MOST_FITTED_ROWS:
            return task
        rows = np.union1d(spread_sample(task.Xt, MOST_FITTED_ROWS), task.labelled)
        self.findings_.append(f"It was fitted on {len(rows):,} of the target items, which the counts below are of.")
        return replace(task, Xt=task.Xt[rows], yt=task.yt[rows])

    def _with_useful_sources(self, task: Task) -> Task:
        if (kept := useful_rows(task)).all():
            return task
        for name in np.unique(task.sources[~kept]):
            how = "thinned" if kept[task.sources == name].any() else "left out"
            self.findings_.append(f"Source {name} was {how}: its labels tell little about the target.")
        return replace(task, Xs=task.Xs[kept], ys=task.ys[kept], sources=task.sources[kept])
