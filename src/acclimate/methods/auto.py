"""The default method."""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from acclimate.errors import check_choice
from acclimate.methods.base import Representation, check_number, with_parameters
from acclimate.methods.budget import check_budget
from acclimate.methods.classifiers import logistic_head
from acclimate.methods.fuzzy import FDA
from acclimate.methods.preprocessing import unit_steps
from acclimate.methods.task import Task
from acclimate.model.heads import LinearHead, SmoothedHead
from acclimate.model.parts import Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.steps import LinearMap, Standardise, UnitLength
from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.rows import class_means, column_means, mean_squared_distance, ranks_in_class, softmax, unit_rows
from acclimate.numerics.self_training import crowding_bias, discriminant, random_walk, smooth

_SHARPNESS = 15.0  # turns cosines into logits
_ANCHOR = 2.0  # the first weight of the unadapted classifier's logits
_ANCHOR_COST = 100.0  # its C, times the rows' mean squared distance
_ROWS_TO_TRUST_A_MEAN = 10
_ROWS_A_CLASS_TO_SMOOTH = 3


@with_parameters
class AutoAdapt(Representation):
    """Self-training in a discriminant subspace. Use it unless you are studying a particular paper.

    It starts from logistic regression, whose say fades over the rounds. Each round projects onto the directions
    that separate the classes, classifies the target by cosine to the class means, holds back overcrowded classes,
    averages over each row's neighbours, and adds the surest rows of each class to the training set. The target is
    centred on the source reweighted to the target's estimated class shares, so missing and rare classes are not
    mistaken for a shift.

    Time is O(n d^2 + nt^2 k) for n rows of d features, nt target rows and k components; memory is O(n d).

    Parameters
    ----------
    unknown : "yes" rejects rows of classes that the source lacks. It then always rejects some. "auto" and
        "no" reject only if there are labelled examples of a class named "unknown".
    n_components : principal components kept.
    n_neighbors : neighbours that a target row's class probabilities are averaged with.
    shrinkage : ridge on the within-class covariance, as a multiple of its mean eigenvalue.
    balance : from 0 to 1, how hard overcrowded classes are held back.
    smoothing : from 0 to 1, the neighbours' share of a row's probabilities.
    max_iter : rounds of self-training.
    preprocess : "auto" takes square roots of non-negative features and scales rows to unit length; None does not.

    Attributes
    ----------
    class_shares_ : the estimated share of each class in the target.
    """

    unknown: str = "auto"
    n_components: int = 128
    n_neighbors: int = 5
    shrinkage: float = 0.5
    balance: float = 0.7
    smoothing: float = 0.6
    max_iter: int = 10
    preprocess: str | None = "auto"

    def _fit(self, task: Task) -> Predictor:
        for name in ("n_components", "n_neighbors", "max_iter"):
            check_number(name, getattr(self, name), 1, whole=True)
        for name in ("balance", "smoothing"):
            check_number(name, getattr(self, name), 0, 1)
        check_number("shrinkage", self.shrinkage, 0)
        check_choice("preprocess", self.preprocess, ("auto", None))
        operations = 4.0 * len(task.Xt) ** 2 * min(self.n_components, task.Xt.shape[1])
        alternative = "a sample of the target and then predict on the whole"
        check_budget(f"auto on {len(task.Xt):,} target rows", operations=operations, alternative=alternative)
        reduce = self._reduction(task)
        Xs, Xt = run_steps(reduce, task.Xs), run_steps(reduce, task.Xt)
        return self._self_train(task, reduce, Xs, Xt, self._with_unknowns(task))

    def _with_unknowns(self, task: Task) -> np.ndarray:
        """The target's labels, plus the rows that `FDA` rejects. Unknown is too varied for one class mean to find."""
        has_examples = task.unknown in task.ys and task.n_classes > 2
        if task.unknown is None or not (self.unknown == "yes" or has_examples):
            return task.yt
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):  # A start need not settle.
            finder = FDA(unknown="yes", classifier="logistic")._fit(task)
        rejected = finder.scores(task.Xt).argmax(axis=1) == task.unknown
        return np.where(rejected & (task.yt < 0), task.unknown, task.yt)

    def _reduction(self, task: Task) -> list[Step]:
        steps = unit_steps(task, root=True) if self.preprocess else []
        scaled = [run_steps(steps, X) for X in (task.Xs, task.Xt)]
        centre = (column_means(scaled[0]) + column_means(scaled[1])) / 2
        for i, X in enumerate(scaled):
            scaled[i] = run_steps([Standardise(centre), UnitLength()], X)
        return [*steps, Standardise(centre), LinearMap(principal_axes(scaled, 0.0, self.n_components)[1])]

    def _self_train(
        self, task: Task, reduce: list[Step], Xs: np.ndarray, Xt: np.ndarray, given: np.ndarray
    ) -> Predictor:
        n, n_classes = len(Xt), task.n_classes
        source_means, source_counts = class_means(Xs, task.ys, n_classes)
        source_mean, target_mean = column_means(Xs), column_means(Xt)
        fixed, named = given >= 0, np.arange(n_classes) != task.unknown
        # A target with few rows a class has few neighbours of the same class.
        k = max(1, min(self.n_neighbors, n // n_classes))
        smoothing = self.smoothing * min(1, n / n_classes / _ROWS_A_CLASS_TO_SMOOTH)
        walk = random_walk(unit_rows(Xt), k)
        anchor = _unadapted_logits(replace(task, yt=given), Xs, Xt)

        shift, labels, chosen = np.zeros_like(target_mean), given, fixed
        for done in range(self.max_iter + 1):
            source_centre = (source_mean + target_mean - shift) / 2
            target_centre = source_centre + shift
            Zs, Zt = unit_rows(Xs - source_centre), unit_rows(Xt - target_centre)
            Z, y = np.vstack([Zs, Zt[chosen]]), np.concatenate([task.ys, labels[chosen]])
            centre, projection, means, present = discriminant(Z, y, n_classes, self.shrinkage)
            project: list[Step] = [Standardise(centre), LinearMap(projection), UnitLength()]
            weights = _SHARPNESS * unit_rows(means).T
            rejected = labels == task.unknown
            bias = np.where(present, 0, -np.inf)
            # The first guesses are the anchor's alone. It then fades, so the last round stands by itself.
            logits = run_steps(project, Zt) @ weights * (done > 0) + _ANCHOR * (1 - done / self.max_iter) * anchor
            # Unknown is many classes in one, so it is not expected to be of a usual size.
            bias[named] += crowding_bias((logits + bias)[~rejected][:, named], self.balance)

            own = softmax(logits + bias)
            own[fixed] = np.eye(n_classes)[given[fixed]]
            probabilities = smooth(own, walk, smoothing)
            probabilities[fixed] = own[fixed]
            labels = probabilities.argmax(axis=1)
            quota = np.bincount(labels)[labels] * (done + 1) / self.max_iter
            chosen = fixed | (ranks_in_class(labels, probabilities.max(axis=1)) < quota)

            shared = probabilities * (source_counts > 0)
            weight = shared.sum(axis=1)
            shift = (weight @ Xt - shared.sum(axis=0) @ source_means) / (weight.sum() + _ROWS_TO_TRUST_A_MEAN)

        self.class_shares_, self.n_iter_ = np.bincount(labels, minlength=n_classes) / n, self.max_iter
        pool, pool_probabilities = Zt.astype(np.float32), probabilities.astype(np.float32)
        head = SmoothedHead(project, LinearHead(weights, bias), pool, pool_probabilities, k + 1, smoothing)
        return Predictor(
            [*reduce, Standardise(source_centre), UnitLength()],
            [*reduce, Standardise(target_centre), UnitLength()],
            head,
        )


def _unadapted_logits(task: Task, Xs: np.ndarray, Xt: np.ndarray) -> np.ndarray:
    """Self-training can turn a poor start into a whole class lost, so it starts from logistic regression."""
    X, y = task.training_set(Xs, Xt)
    mean, spread = column_means(X), mean_squared_distance(X) ** 0.5
    head = logistic_head((X - mean) / spread, y, task.n_classes, _ANCHOR_COST)
    return np.nan_to_num(head.scores((Xt - mean) / spread), neginf=0)
