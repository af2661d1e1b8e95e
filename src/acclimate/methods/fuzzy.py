"""Fuzzy open-set domain adaptation."""

import warnings
from typing import Annotated, Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from acclimate.errors import InputError
from acclimate.methods.base import Representation
from acclimate.methods.classifiers import logistic_head, svm_cost, svm_head
from acclimate.methods.parameters import (
    Bounds,
    Positive,
    Share,
    UnknownMode,
    Whole,
    with_parameters,
)
from acclimate.methods.preprocessing import scale_domains
from acclimate.methods.task import Task
from acclimate.model.parts import Head, Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.steps import LowRankUpdate
from acclimate.numerics import fuzzy
from acclimate.numerics.neighbours import nearest_others
from acclimate.numerics.rows import class_means

_LOGISTIC_FACTOR = 10  # its loss is flatter than the hinge, so the same fit takes a higher cost


@with_parameters
class FDA(Representation):
    """Fuzzy domain adaptation: move the source onto the target, which may hold classes that the source lacks.

    Each round gives every target row t_j fuzzy memberships u_ij of the source's class centres v_i, keeps each
    row's largest, and maps the source by the W that minimises

        sum_ij u_ij^m ||v_i W - t_j||^2 + ridge ||W - I||^2.

    A linear SVM is then fitted on the mapped source and any labelled target rows. A source class named
    "unknown" (or -1) is learned like any other. Without one, `unknown="yes"` takes the target rows far from
    every centre as its examples. A round takes O(n C d) time, and W is never formed.

    A reconstruction, as the paper's formulas were not available. The paper keeps the round with the best
    target accuracy; this stops when no row changes class.

    Parameters
    ----------
    unknown
        "yes" rejects rows even if the source has no unknown examples. It then always rejects some, so use it only if
        the target has unknown classes. "auto" and "no" reject only as the source's examples teach.
    unknown_share
        With "yes" and no such examples, the share to reject; by default Otsu's rule decides.
    beta
        Rows that cost more than beta (largest + smallest cost) are outliers, left out of the map. Infinity gives the
        paper's FDA, and 0.5 its FDA-beta. "otsu" is ours: it splits the rows by Otsu's rule, and finds more of the
        unknown ones at some cost to the known.
    n_neighbors
        1 and 2 give FDA-N1 and FDA-N2, where disagreeing with a neighbour has a cost.
    fuzzifier
        m, above 1.
    alpha
        The ridge, relative to the centres' weighted squared length.
    prior
        The ridge pulls W towards the "identity" or towards "zero".
    classifier
        "svm" (one for each pair of classes), or "logistic", which takes any number of rows.
    C
        Its cost; for the SVM, 2 / the target's total variance by default.
    max_iter
        The most rounds.
    preprocess
        "auto" z-scores each domain, or scales rows to unit length when unknowns must be found without examples. Also
        "sqrt", "zscore", "unit", "root" or None.

    Attributes
    ----------
    memberships_
        Target rows x classes. They sum to 1 with `outlier_memberships_`, but are not probabilities.
    centers_
        The final class centres.
    outlier_cost_
        The cost beyond which a row is an outlier.

    References
    ----------
    Liu and Wang, "Fuzzy domain adaptation for open set image classification" (title translated).

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs(4, shift=0.3)
    >>> known = ys < 3  # The source lacks the last class.
    >>> method = acclimate.FDA(unknown="yes").fit(*acclimate.stack(Xs[known], ys[known], Xt))
    >>> method.predict(Xt[[0, 20, 40, 60]]).tolist()
    [0, 1, 2, -1]
    """

    unknown: UnknownMode = "auto"
    unknown_share: Share | None = None
    beta: float | str = np.inf
    n_neighbors: Whole = 0
    fuzzifier: Annotated[float, Bounds(1, above=True)] = 2.0
    alpha: Positive = 0.01
    prior: Literal["identity", "zero"] = "identity"
    classifier: Literal["svm", "logistic"] = "svm"
    C: Positive | None = None
    max_iter: Whole = 10
    preprocess: str | None = "auto"

    def memberships(self, X: Any) -> np.ndarray:
        """Of any target rows, by the final centres; the last column is the outlier membership."""
        check_is_fitted(self)
        costs = fuzzy.costs_to(np.asarray(self.transform(X)), self.centers_, self._has_centre)
        return fuzzy.memberships(costs, self.outlier_cost_, self.fuzzifier)

    def _fit(self, task: Task) -> Predictor:
        finding = self.unknown == "yes" and task.unknown not in task.ys
        self._check_params(finding)
        # Z-scores assume that the two domains have the same mix of classes.
        protocol = ("unit" if finding else "zscore") if self.preprocess == "auto" else self.preprocess
        scaled = scale_domains(task, protocol, unit=False)
        T, given = scaled.Xt, task.yt
        moves, chosen = self._align(task, scaled.Xs, T, finding)

        if finding:
            given = np.where(chosen < 0, task.unknown or 0, given)
        X = np.vstack([run_steps(moves, scaled.Xs), T[given >= 0]])
        y, C = np.concatenate([task.ys, given[given >= 0]]), self.C or svm_cost(T if len(T) > 1 else X)
        head: Head
        if self.classifier == "svm":
            head = svm_head(X, y, task.n_classes, C)
        else:
            head = logistic_head(X, y, task.n_classes, self.C or _LOGISTIC_FACTOR * C, balanced=True)
        return Predictor(scaled.source_steps + moves, scaled.target_steps, head)

    def _align(self, task: Task, S: np.ndarray, T: np.ndarray, finding: bool) -> tuple[list[Step], np.ndarray]:
        """The source's maps, in order, and each target row's final class or -1.

        A linear map takes class means to class means, so only the centres are moved here.
        """
        centres, counts = class_means(S, task.ys, task.n_classes)
        # A class known only from target labels has its centre in the target, where nothing moves.
        own_centres, own_counts = class_means(T, task.yt, task.n_classes)
        self._has_centre = (counts > 0) | (own_counts > 0)
        if finding:
            self._has_centre[task.unknown] = False
        neighbours = nearest_others(T, self.n_neighbors)[0] if self.n_neighbors else None
        keep = float(self.prior == "identity")

        moves: list[Step] = []
        chosen = np.full(len(T), -1)
        while True:
            self.centers_ = np.where(counts[:, None] > 0, centres, own_centres)
            costs = fuzzy.costs_to(T, self.centers_, self._has_centre)
            self.outlier_cost_ = self._outlier_cost(costs, finding)
            if neighbours is not None:
                raised = fuzzy.with_neighbour_costs(costs, self.outlier_cost_, task.yt, self.centers_, neighbours)
                # Disagreeing with a neighbour may change a row's class, but is no sign of an unknown one.
                costs = raised - (raised.min(axis=1) - costs.min(axis=1))[:, None] if finding else raised
            shares = fuzzy.memberships(costs, self.outlier_cost_, self.fuzzifier)
            shares[task.labelled] = np.eye(task.n_classes + 1)[task.yt[task.labelled]]
            previous, chosen = chosen, fuzzy.winners(costs, self.outlier_cost_, task.yt)
            if np.array_equal(previous, chosen) or (chosen < 0).all() or not self.max_iter:
                break
            if len(moves) == self.max_iter:
                changed = int(np.sum(previous != chosen))
                message = (
                    f"fda stopped at max_iter={self.max_iter}, when {changed} of {len(T)} rows still changed class."
                )
                warnings.warn(message, ConvergenceWarning, stacklevel=2)
                break
            weights = shares[np.arange(len(T)), chosen] ** self.fuzzifier
            right = fuzzy.low_rank_map(centres, T, chosen, weights, self.alpha, keep)
            moves.append(LowRankUpdate(keep, centres.T, right))
            centres = moves[-1].apply(centres)
        self.memberships_, self.outlier_memberships_, self.n_iter_ = shares[:, :-1], shares[:, -1], len(moves)
        return moves, chosen

    def _outlier_cost(self, costs: np.ndarray, finding: bool) -> float:
        if not finding and self.beta != "otsu":
            return float(self.beta) * float(costs[:, self._has_centre].max() + costs.min())
        least = costs.min(axis=1)
        return (
            fuzzy.otsu_threshold(least)
            if self.unknown_share is None
            else float(np.quantile(least, 1 - self.unknown_share))
        )

    def _check_params(self, finding: bool) -> None:
        if self.beta not in (np.inf, "otsu"):
            Bounds(0, above=True).check("beta", self.beta)
        if self.unknown_share is not None and not finding:
            raise InputError("unknown_share needs unknown=yes and a source with no class named unknown.")
        if finding and self.beta not in (np.inf, "otsu"):
            raise InputError("beta has no effect when unknowns are found without examples. Use unknown_share.")
