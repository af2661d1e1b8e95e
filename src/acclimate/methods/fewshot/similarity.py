"""ARC-t, and mmf, which projects and selects the source before it."""

import warnings
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from acclimate.errors import InputError
from acclimate.methods.budget import check_budget
from acclimate.methods.fewshot.base import FewShotMethod, Pairs
from acclimate.methods.parameters import (
    Bounds,
    Count,
    Positive,
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled
from acclimate.methods.task import Task
from acclimate.model.heads import MostSimilarHead
from acclimate.model.parts import Step
from acclimate.model.predictor import Predictor
from acclimate.model.steps import GaussianKernel, LinearMap, UnitLength
from acclimate.numerics.margin import centrality, margin_graphs, margin_projection
from acclimate.numerics.rows import content_order, gaussian_kernel, ranks_in_class
from acclimate.numerics.similarity import learn_similarity

_SHARPNESS = 10.0  # logits across the gap between the two bounds


@with_parameters
class _CrossDomainSimilarity(FewShotMethod):
    """Learns a similarity of source rows to target rows, in a Gaussian kernel's space.

    Parameters
    ----------
    shared
        Whether the domains share a feature space (w0 = 1) or not (w0 = 0); "auto" goes by their widths.
    lam
        The weight of the constraints.
    sigma
        The kernel's width.
    tol
        The relative duality gap at which to stop.
    max_iter
        The most solver steps.

    Attributes
    ----------
    objective_
        The objective reached.
    lower_bound_
        A value that the objective cannot go below.
    """

    _: KW_ONLY
    shared: Literal["auto", True, False] = "auto"
    lam: Positive = 1000.0
    sigma: Positive = 1.0
    tol: Positive = 0.01
    max_iter: Count = 500

    mixed_widths = True

    def _is_shared(self, task: Task) -> bool:
        same_width = task.Xs.shape[1] == task.Xt.shape[1]
        if self.shared is True and not same_width:
            raise InputError("shared is True, but the source and the target have different widths. Use auto.")
        return same_width and bool(self.shared)

    def _learn(self, task: Task, scaled: Scaled, pairs: Pairs, shared: bool) -> Predictor:
        A, B, gamma = pairs.A, pairs.B, 0.5 / self.sigma**2
        KA, KB = gaussian_kernel(A, A, gamma), gaussian_kernel(B, B, gamma)
        F0 = gaussian_kernel(A, B, gamma) if shared else np.zeros((len(A), len(B)))
        values = np.concatenate([K.ravel() for K in ([KA, KB, F0, F0] if shared else [KA, KB])])
        low, high = np.percentile(values, [2, 98])
        if high <= low:
            raise InputError(
                f"With sigma={self.sigma}, {self.name} finds all rows equally alike (n_features={A.shape[1]}). "
                "Check that the rows differ, and keep preprocess=auto or change sigma."
            )
        found = learn_similarity(KA, KB, F0, pairs.same, (low, high), self.lam, self.tol, self.max_iter)
        self.objective_, self.lower_bound_, self.n_iter_ = found.objective, found.lower_bound, found.n_steps
        if found.objective - found.lower_bound > self.tol * found.objective:
            warnings.warn(f"{self.name} stopped at max_iter, before tol.", ConvergenceWarning, stacklevel=2)

        rows, weights = B, (KA @ found.S).T
        if shared:
            rows, weights = np.vstack([A, B]), np.vstack([np.eye(len(A)), weights])
        source: list[Step] = [GaussianKernel(A, gamma)]
        target: list[Step] = [GaussianKernel(rows, gamma), LinearMap(weights)]
        head = MostSimilarHead(np.searchsorted(pairs.ya, np.arange(task.n_classes + 1)), _SHARPNESS / (high - low))
        return Predictor(scaled.source_steps + source, scaled.target_steps + target, head)


@with_parameters
class ARCT(_CrossDomainSimilarity):
    """Asymmetric regularised cross-domain transformation: a learned similarity of source rows to target rows.

    It needs a few target labels, and the domains may have different features. In a Gaussian kernel's space the
    similarity is phi(x)' W phi(z). Same-class pairs should reach the 98th percentile of the kernel's values, and
    the others stay below the 2nd:

        minimise  ||W - w0 I||^2 / 2 + lam sum of squared shortfalls.

    A target row takes the class of its most similar source row. A solver step takes O(nA nB (nA + nB)) time for
    the nA and nB selected rows.

    References
    ----------
    Kulis, Saenko and Darrell, "What you saw is not what you get", 2011.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> Xt = Xt[:, :6]  # The target has other features.
    >>> few = [label if row % 5 == 0 else -1 for row, label in enumerate(yt)]
    >>> method = acclimate.ARCT().fit(*acclimate.stack(Xs, ys, Xt, few))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    def _fit(self, task: Task) -> Predictor:
        scaled = self._scale(task)
        return self._learn(task, scaled, self._pairs(task, scaled), self._is_shared(task))


@with_parameters
class MMF(_CrossDomainSimilarity):
    """mmf: project the source by a marginal Fisher criterion, drop each class's outliers, then run `ARCT`.

    The projection M maximises tr(M'X'(Wc - Wp)X M), where Wc joins near rows of a class and Wp the nearest
    pairs across classes. Building them takes O(ns^2 d) time. A reconstruction: the paper's formulas were not
    available, and its prose has the criterion's sign reversed.

    Parameters
    ----------
    n_components
        The projection's dimension.
    criterion
        "inner-product", or "euclidean" for the ratio of the graphs' Laplacians.
    k_within
        The neighbours of a row in Wc.
    k_between
        The pairs of a class in Wp.
    outlier_share
        The share of each class, least like the rest, that is never drawn.
    shared
        True projects the target too; False is the paper's form; "auto" goes by the domains' widths.

    Attributes
    ----------
    projection_
        M, features x n_components.

    References
    ----------
    Shu, Yu, Zheng, Xie, Hu and Tang, "Classifier-designing algorithm on a small dataset based on margin Fisher
    criterion and transfer learning", 2016.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> few = [label if row % 5 == 0 else -1 for row, label in enumerate(yt)]
    >>> method = acclimate.MMF(n_components=3).fit(*acclimate.stack(Xs, ys, Xt, few))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.projection_.shape[0]
    10
    """

    n_components: Count = 300
    criterion: Literal["inner-product", "euclidean"] = "inner-product"
    k_within: Count = 5
    k_between: Count = 20
    outlier_share: Annotated[float, Bounds(0, 0.99)] = 0.2

    def _fit(self, task: Task) -> Predictor:
        n, width = task.Xs.shape
        check_budget(f"mmf on {n:,} source rows", operations=2.0 * n * n * width, alternative="arct")
        scaled, shared = self._scale(task), self._is_shared(task)
        order = content_order(scaled.Xs)
        X = scaled.Xs[order].astype(np.float64, copy=False)
        graphs = margin_graphs(X, task.ys[order], self.k_within, self.k_between)
        self.projection_ = margin_projection(X, *graphs, self.n_components, euclidean=self.criterion == "euclidean")
        project: list[Step] = [LinearMap(self.projection_)]
        if self.projection_.shape[1] > 1:  # On a line, unit length would leave only the sign.
            project.append(UnitLength())
        scaled = scaled.then(project, project if shared else [])
        n_dropped = np.floor(self.outlier_share * np.bincount(task.ys))[task.ys]
        eligible = ranks_in_class(task.ys, -centrality(scaled.Xs, task.ys)) >= n_dropped
        return self._learn(task, scaled, self._pairs(task, scaled, eligible), shared)
