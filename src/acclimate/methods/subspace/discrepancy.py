"""Methods that remove differences between the domains' means and class means: TCA, JDA, BDA and JGSA."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy import linalg

from acclimate.methods.budget import check_budget
from acclimate.methods.parameters import (
    Count,
    NonNegative,
    Positive,
    Share,
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled
from acclimate.methods.subspace.base import Maps, SubspaceMethod
from acclimate.methods.task import Task
from acclimate.model.parts import Step, run_steps
from acclimate.model.steps import GaussianKernel, LinearMap, UnitLength
from acclimate.numerics.discrepancy import leading_directions, mean_contrasts
from acclimate.numerics.eigen import principal_axes, spectrum
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import class_means, column_means, mean_squared_distance, quick_type, scatter, unit_rows

Kernel = Literal["linear", "primal", "rbf"]


class _Relabelling(SubspaceMethod):
    """Solves for the maps and relabels the target, in turn.

    Parameters
    ----------
    max_iter
        The most rounds. It stops sooner if the target's labels stay the same.
    """

    n_components: int
    lam: float
    max_iter: Count = 1
    _unit_input = True

    def _rounds(self, task: Task, scaled: Scaled, solve: Callable[[Any], Maps], guesses: np.ndarray | None) -> Maps:
        """Solve, relabel the target by 1-NN, and repeat until the labels stay the same."""
        ns, nt = len(scaled.Xs), len(scaled.Xt)
        operations = 2.0 * ns * nt * self.n_components * (self.max_iter - 1)
        check_budget(f"{self.name} on {ns + nt:,} rows", operations=operations, alternative="tca or coral")
        for done in range(self.max_iter):
            self.n_iter_ = done + 1
            maps = solve(guesses)
            if self.n_iter_ == self.max_iter:
                break
            previous, guesses = guesses, _guess(task, run_steps(maps[0], scaled.Xs), run_steps(maps[1], scaled.Xt))
            if previous is not None and np.array_equal(previous, guesses):
                break
        return maps


def _guess(task: Task, Zs: np.ndarray, Zt: np.ndarray) -> np.ndarray:
    rows, labels = task.training_set(Zs, Zt)
    return np.where(task.yt >= 0, task.yt, labels[nearest(Zt.astype(quick_type(Zt), copy=False), rows, 1)[0][:, 0]])


class _TransferComponents(_Relabelling):
    """One objective, of which `TCA` is the first round.

    Parameters
    ----------
    lam
        The ridge. The discrepancy matrix that it is set against has unit Frobenius norm.
    kernel
        "linear", "primal" (the rows themselves) or "rbf", whose width is the mean squared distance.
    """

    kernel: str
    weighted: bool = False

    def _term_weights(self, n_classes: int) -> tuple[float, float]:
        """Of the overall means, and of each class's."""
        return n_classes, 1.0

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        kernel: list[Step] = []
        if self.kernel == "rbf":
            X = np.vstack([scaled.Xs, scaled.Xt])
            what = f"{self.name} with an RBF kernel on {len(X):,} rows"
            check_budget(what, n_bytes=40.0 * len(X) ** 2, operations=12.0 * len(X) ** 3, alternative="kernel=linear")
            kernel = [GaussianKernel(X, 1 / mean_squared_distance(X))]
            scaled = scaled.then(kernel)
            values, basis = spectrum(np.vstack([scaled.Xs, scaled.Xt]))
            variances = values**2
        else:
            values, basis = principal_axes([scaled.Xs, scaled.Xt], 0.0)
            # The kernel matrix X X' has the same products as X V sqrt(values), which is only d wide.
            basis, variances = (basis * np.sqrt(values), values**2) if self.kernel == "linear" else (basis, values)

        # In this basis the features' scatter is diagonal but for the mean.
        ns, nt = len(scaled.Xs), len(scaled.Xt)
        offset = (ns * column_means(scaled.Xs) + nt * column_means(scaled.Xt)) @ basis / np.sqrt(ns + nt)
        source = class_means(scaled.Xs, task.ys, task.n_classes)
        weights = self._term_weights(task.n_classes)

        def solve(guesses: np.ndarray | None) -> Maps:
            terms = (1.0, 0.0) if guesses is None else weights
            Ds, Dt, norm = mean_contrasts(source, scaled.Xt, guesses, *terms, weighted=self.weighted)
            A = leading_directions(variances, offset, basis.T @ (Ds + Dt) / np.sqrt(norm * self.lam), self.n_components)
            steps = [LinearMap(basis @ unit_rows(A.T).T), UnitLength()]
            return steps, steps

        steps = kernel + self._rounds(task, scaled, solve, None)[0]
        return steps, steps


@with_parameters
class TCA(_TransferComponents):
    """Transfer component analysis: directions of high variance along which the domains' means agree.

    For features F (the rows, or their kernel matrix) and the mean-discrepancy matrix M,

        minimise tr(A'(F'MF + lam I) A)  subject to  A' scatter(F) A = I.

    Columns of A, and then mapped rows, are scaled to unit length, as in the public programs. O(n d^2) time
    with no n x n matrix, except for the RBF kernel.

    References
    ----------
    Pan, Tsang, Kwok and Yang, "Domain adaptation via transfer component analysis", 2011.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.TCA(n_components=2).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.transform(Xt).shape
    (60, 2)
    """

    n_components: Count = 30
    lam: Positive = 1.0
    kernel: Kernel = "linear"


@with_parameters
class JDA(_TransferComponents):
    """Joint distribution adaptation: `TCA` that also matches class means, relabelling the target each round.

    A round's 1-NN search takes O(ns nt k) time, in blocks.

    References
    ----------
    Long, Wang, Ding, Sun and Yu, "Transfer feature learning with joint distribution adaptation", 2013.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.JDA(n_components=2, max_iter=5).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    n_components: Count = 100
    lam: Positive = 1.0
    kernel: Kernel = "linear"
    max_iter: Count = 10


@with_parameters
class BDA(_TransferComponents):
    """Balanced distribution adaptation: `JDA` with a share `mu` on the class means and the rest on the means.

    Parameters
    ----------
    mu
        The class means' share of the discrepancy, from 0 to 1.
    weighted
        Whether each class's target mean is weighted by the ratio of its shares in the two domains.

    References
    ----------
    Wang et al., "Balanced distribution adaptation for transfer learning", 2017.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.BDA(n_components=2, mu=0.8, weighted=True).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    n_components: Count = 100
    lam: Positive = 0.1
    mu: Share = 0.5
    weighted: bool = False
    kernel: Kernel = "linear"
    max_iter: Count = 10

    def _term_weights(self, n_classes: int) -> tuple[float, float]:
        return (1 - self.mu) * n_classes, self.mu


@with_parameters
class JGSA(_Relabelling):
    """Joint geometrical and statistical alignment: a map A for the source and a nearby map B for the target.

    It maximises (beta A'SbA + mu B'StB) / (discrepancy + lam ||A - B||^2 + beta A'SwA + mu ||B||^2), where Sb and
    Sw are the source's between-class and within-class scatter and St is the target's scatter, relabelling the
    target each round. O(n d^2 + d^3) time once, and a 1-NN search a round.

    Parameters
    ----------
    lam
        The weight that keeps the two maps near each other.
    mu
        The weight of the target's variance.
    beta
        The weight of the source's class structure.

    References
    ----------
    Zhang, Li and Ogunbona, "Joint geometrical and statistical alignment for visual domain adaptation", 2017.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.JGSA(n_components=2).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    n_components: Count = 30
    lam: Positive = 1.0
    mu: Positive = 1.0
    beta: NonNegative = 0.1
    max_iter: Count = 10

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        Xs, Xt, span = scaled.Xs, scaled.Xt, None
        if len(Xs) + len(Xt) < Xs.shape[1]:  # Both maps lie in the span of the rows.
            span = principal_axes([Xs, Xt], 0.0)[1]
            Xs, Xt = Xs @ span, Xt @ span
        source = means, counts = class_means(Xs, task.ys, task.n_classes)
        mean, identity = column_means(Xs), np.eye(Xs.shape[1])
        between = ((means - mean).T * counts) @ (means - mean)
        within = scatter(Xs, mean) - between
        wanted = linalg.block_diag(self.beta * between, self.mu * scatter(Xt, column_means(Xt)))
        tie = self.lam * identity
        fixed = np.block([[tie + self.beta * within, -tie], [-tie, tie + self.mu * identity]])
        variances, basis = linalg.eigh(wanted, fixed)
        norm = np.sqrt(task.n_classes * (1 / len(Xs) + 1 / len(Xt)))

        def solve(guesses: np.ndarray) -> Maps:
            D = np.vstack(mean_contrasts(source, Xt, guesses, task.n_classes, 1.0)[:2]) / norm
            W = basis @ leading_directions(variances, np.zeros_like(variances), basis.T @ D, self.n_components)
            A, B = (half if span is None else span @ half for half in np.split(W, 2))
            return [LinearMap(A)], [LinearMap(B)]

        return self._rounds(task, scaled, solve, _guess(task, Xs, Xt))
