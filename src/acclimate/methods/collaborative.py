"""Collaborative coding: CR, CNRC, TCNNR and TCLR are one objective."""

from dataclasses import KW_ONLY, replace
from typing import Any, Literal, cast

import numpy as np

from acclimate.errors import InputError, check_choice
from acclimate.methods.base import Method
from acclimate.methods.budget import check_budget
from acclimate.methods.parameters import (
    NonNegative,
    Positive,
    Share,
    with_parameters,
)
from acclimate.methods.preprocessing import scale_domains
from acclimate.methods.task import Task
from acclimate.model.collaborative import CollaborativeHead, NeighbourPool
from acclimate.model.parts import Step
from acclimate.model.predictor import Predictor
from acclimate.model.recipe import SKETCH_WIDTH
from acclimate.model.steps import Leading
from acclimate.numerics.rows import by_class, column_means, squared_lengths

NAMED_WEIGHTS = {
    "decreasing": (0.5, 0.4, 0.1),
    "equal": (1 / 3, 1 / 3, 1 / 3),
    "increasing": (0.1, 0.4, 0.5),
    "adaptive": (1 / 3, 1 / 3, 1 / 3),
}
_USUAL_STEPS = 6


@with_parameters
class _Collaborative(Method):
    """One objective, of which `TCLR` is the full form.

    Parameters
    ----------
    mu
        The neighbours' share in the row that is coded, from 0 to 1.
    weights
        Each neighbour's weight, nearest first; or "decreasing" (the paper's), "equal", "increasing", or "adaptive",
        which weighs each of three neighbours by how much nearer it is than the fourth.
    neighbors
        Where neighbours are found: "features"; "pixels" (the paper's choice; `adapt` appends a sketch of 32 x 32
        thumbnails to X); or the number of last columns of X that hold any second matrix.
    alpha
        The weight of locality, which makes far source rows costly to use.
    beta
        The ridge, relative to the mean squared row length.
    rule
        "ratio" divides each class's residual by the length of its part of the code; "residual" does not.
    tol
        The relative error of a code at which its solve stops.
    device
        Where the codes and neighbours are found. "auto" takes a CUDA device for large inputs.
    """

    _: KW_ONLY
    rule: Literal["ratio", "residual"] = "ratio"
    tol: Positive = 1e-3
    preprocess: str | None = "auto"
    device: str = "auto"

    # Values for the variants that do not have these parameters.
    alpha = 0.0
    beta = 0.1
    mu = 0.0
    weights = cast(Any, (1.0,))
    neighbors = cast(str | int, "features")

    _anchor_on_neighbour = False

    @property
    def extra_backbone(self) -> str | None:
        return "pixel-sketch" if self.neighbors == "pixels" else None

    def _fit(self, task: Task) -> Predictor:
        weights, width = self._neighbour_weights(), self._feature_width(task.Xs.shape[1])
        m, n = len(task.Xs), len(task.Xt)
        check_budget(
            f"{self.name} on {m:,} source and {n:,} target rows",
            operations=2.0 * n * (m * min(m, 2 * width) * _USUAL_STEPS + n * task.Xs.shape[1] * bool(self.mu)),
            alternative="auto, gfk or sa",
        )

        scaled = scale_domains(replace(task, Xs=task.Xs[:, :width], Xt=task.Xt[:, :width]), self.preprocess, unit=True)
        dictionary, bounds = by_class(*task.training_set(scaled.Xs, scaled.Xt), task.n_classes)
        keys = task.Xt[:, width:].astype(np.float32) if width < task.Xt.shape[1] else None
        pool = None
        if task.has_target and (self.mu or self._anchor_on_neighbour):
            pool = NeighbourPool(scaled.Xt.copy(), keys, weights, adaptive=str(self.weights) == "adaptive")

        length = float(squared_lengths(dictionary).mean())
        beta = self.beta * (length or 1.0)
        # An anchor is shorter than a row, being a mean of rows that are seldom aligned.
        shortened = 1.0 if self._anchor_on_neighbour or not pool else (1 - self.mu) ** 2 + self.mu**2
        anchor_length = shortened * float(squared_lengths(scaled.Xt).mean())
        overlap = float(column_means(dictionary) @ column_means(scaled.Xt))
        typical = beta + self.alpha * max(length + anchor_length - 2 * overlap, 0.1 * length)
        head = CollaborativeHead(
            dictionary,
            bounds,
            pool,
            self.mu,
            self._anchor_on_neighbour,
            self.alpha,
            beta,
            typical,
            self.rule == "ratio",
            self.tol,
        )

        def leading(steps: list[Step]) -> list[Step]:
            return steps if keys is None else [Leading(width, steps)]

        return Predictor(leading(scaled.source_steps), leading(scaled.target_steps), head)

    def _feature_width(self, n_columns: int) -> int:
        if self.neighbors == "features":
            return n_columns
        extra = SKETCH_WIDTH if self.neighbors == "pixels" else self.neighbors
        if not (isinstance(extra, int) and 0 < extra < n_columns):
            raise InputError(
                f"neighbors is {self.neighbors!r} and X has {n_columns} columns. Use features; pixels, when "
                "adapting from images; or the number of last columns of X that hold the second matrix."
            )
        return n_columns - extra

    def _neighbour_weights(self) -> np.ndarray:
        if isinstance(self.weights, str):
            check_choice("weights", self.weights, NAMED_WEIGHTS)
            return np.array(NAMED_WEIGHTS[self.weights])
        weights = np.atleast_1d(self.weights)
        if (
            weights.dtype.kind not in "iuf"
            or weights.ndim > 1
            or (weights < 0).any()
            or not np.isclose(weights.sum(), 1)
        ):
            raise InputError(f"weights is {self.weights!r}; use numbers of at least 0 that sum to 1.")
        return weights.astype(np.float64)


@with_parameters
class TCLR(_Collaborative):
    """Target-local collaborative representation: mix each target row with its neighbours, then code it.

    Use it on histogram-like features, when the target's classes form tight groups. With the source rows
    x_j stacked as X (m x d), a target row y and its nearest other target rows y_k,

        r = (1 - mu) y + mu sum_k w_k y_k
        minimise over z:  ||r - X'z||^2 + alpha sum_j ||r - x_j||^2 z_j^2 + beta ||z||^2

    and the label is the class c with the least ||r - X_c' z_c|| / ||z_c||. Each row takes O(m min(m, d)) time;
    the model keeps all fitted rows. The paper's eq. 4 has y for r, which is a misprint, and it gives no alpha
    or beta.

    References
    ----------
    Tang, Chen, Chen and Ye, "Domain adaptation image classification based on target local-neighbor
    geometrical information", 2017.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.TCLR(mu=0.3, weights="adaptive").fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    mu: Share = 0.375
    weights: Any = "decreasing"
    neighbors: str | int = "features"
    alpha: NonNegative = 3.0
    beta: Positive = 0.1


@with_parameters
class TCNNR(_Collaborative):
    """`TCLR` with one neighbour, which alone anchors the locality term.

    A reconstruction of Tang, Ye, Liu et al. (2016) from its description in the TCLR paper.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.TCNNR(mu=0.3).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    mu: Share = 0.375
    neighbors: str | int = "features"
    alpha: NonNegative = 3.0
    beta: Positive = 0.1

    _anchor_on_neighbour = True


@with_parameters
class CNRC(_Collaborative):
    """`TCLR` with no neighbours (mu = 0). Waqas, Zhang and Zhang, 2013.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.CNRC(alpha=1.0).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    alpha: NonNegative = 3.0
    beta: Positive = 0.1


@with_parameters
class CR(_Collaborative):
    """`TCLR` with no neighbours and no locality (mu = alpha = 0). Zhang, Yang and Feng, 2011.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.CR(rule="residual").fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    beta: Positive = 6.0
