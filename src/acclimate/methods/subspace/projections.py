"""Methods built on principal axes and covariances: PCA, SA, CORAL and TSL."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from acclimate.methods.budget import check_budget
from acclimate.methods.parameters import (
    COUNT,
    Bounds,
    Count,
    NonNegative,
    Positive,
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled
from acclimate.methods.subspace.base import Maps, SubspaceMethod
from acclimate.methods.task import Task
from acclimate.model.parts import Step
from acclimate.model.steps import LinearMap, LowRankUpdate, Standardise, UnitLength
from acclimate.numerics.density import transfer_subspace
from acclimate.numerics.eigen import principal_axes
from acclimate.numerics.positive import square_root
from acclimate.numerics.rows import column_means, domain_contrast, quick_type, scatter
from acclimate.numerics.threads import for_both

_OPERATIONS_A_PAIR = 300  # in one evaluation of TSL's divergence, with its exponential
_FLOAT32_RIDGES = 1e4  # the most total variance, in multiples of CORAL's ridge


def joint_pca(scaled: Scaled, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and axes of both domains together. `size` is a count, or if a float, a share of the variance."""
    parts = [scaled.Xs, scaled.Xt]
    mean = np.average([column_means(X) for X in parts], axis=0, weights=[len(X) for X in parts])
    if not isinstance(size, float):
        return mean, principal_axes(parts, mean, size)[1]
    values, axes = principal_axes(parts, mean)
    return mean, axes[:, : 1 + np.searchsorted(np.cumsum(values), size * values.sum())]


def own_pca(X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    mean = column_means(X)
    return mean, principal_axes([X], mean, k)[1]


def projection(mean: np.ndarray, axes: np.ndarray) -> list[Step]:
    """Centring is cheaper after the map, where rows are narrow."""
    return [LinearMap(axes), Standardise(mean @ axes)]


@with_parameters
class PCA(SubspaceMethod):
    """Principal components of both domains together. O(n d^2) time.

    Parameters
    ----------
    n_components
        A count, or a share of the variance such as 0.98.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.PCA(n_components=2).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.transform(Xt).shape
    (60, 2)
    """

    n_components: float = 30

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        bounds = Bounds(0, 1, above=True) if isinstance(self.n_components, float) else COUNT
        bounds.check("n_components", self.n_components)
        mean, axes = joint_pca(scaled, self.n_components)
        steps = projection(mean, axes)
        return steps, steps


@with_parameters
class SA(SubspaceMethod):
    """Subspace alignment: the source's principal axes Ps are turned towards the target's, Pt.

    Centred rows map to Xs Ps (Ps'Pt) and Xt Pt. O(n d^2) time.

    References
    ----------
    Fernando, Habrard, Sebban and Tuytelaars, "Unsupervised visual domain adaptation using subspace alignment", 2013.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.SA(n_components=2).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.transform(Xt).shape
    (60, 2)
    """

    n_components: Count = 30

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        (mean_s, Ps), (mean_t, Pt) = for_both(own_pca, (scaled.Xs, self.n_components), (scaled.Xt, self.n_components))
        return projection(mean_s, Ps @ (Ps.T @ Pt)), projection(mean_t, Pt)


@with_parameters
class CORAL(SubspaceMethod):
    """Correlation alignment: the centred source is given the target's covariance.

    With C = cov(X) + lam I for each domain, the source maps to Xs Cs^(-1/2) Ct^(1/2). It suits a linear
    classifier. O(n d min(n, d)) time.

    Parameters
    ----------
    lam
        The ridge on both covariances.

    References
    ----------
    Sun, Feng and Saenko, "Return of frustratingly easy domain adaptation", 2016.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.CORAL(lam=0.5).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    lam: Positive = 1.0
    normalize: bool = True
    _: KW_ONLY
    classifier: Any = "balanced-logistic"

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        mean_s, mean_t = column_means(scaled.Xs), column_means(scaled.Xt)
        last: list[Step] = [UnitLength()] if self.normalize else []
        roots = for_both(self._root, (scaled.Xs, mean_s, -0.5), (scaled.Xt, mean_t, 0.5))
        align: list[Step] = list(roots)
        if isinstance(align[0], LinearMap) and isinstance(align[1], LinearMap):
            align = [LinearMap(align[0].matrix @ align[1].matrix)]
        return [Standardise(mean_s), *align, *last], [Standardise(mean_t), *last]

    def _root(self, X: np.ndarray, mean: np.ndarray, exponent: float) -> Step:
        """(cov(X) + lam I) to the power 1/2 or -1/2."""
        n, is_tall = max(len(X) - 1, 1), 2 * len(X) > X.shape[1]
        if is_tall and quick_type(X) is np.float32:
            covariance = scatter(X, mean, np.float32) / n
            # The ridge hides float32's rounding, unless it is tiny beside the variances.
            if np.trace(covariance) < _FLOAT32_RIDGES * self.lam:
                return LinearMap(square_root(covariance, self.lam, inverted=exponent < 0, tol=1e-3))
        values, axes = principal_axes([X], mean)
        rest = self.lam**exponent
        scaled = (axes * ((values / n + self.lam) ** exponent - rest)).T
        return LinearMap(rest * np.eye(len(axes)) + axes @ scaled) if is_tall else LowRankUpdate(rest, axes, scaled)


@with_parameters
class TSL(SubspaceMethod):
    """Transfer subspace learning: PCA, moved to bring the domains' kernel density estimates together.

    For Z = X W with orthonormal W, it minimises -||Z||^2 / v0 + lam Div / Div0, where Div is the integrated
    squared difference of the two densities and v0, Div0 are the starting values. O(n^2 k) time a step, and O(n d)
    memory. A reconstruction: the article was not available.

    Parameters
    ----------
    lam
        The weight of the divergence between the densities.
    max_iter
        The most gradient steps.

    Attributes
    ----------
    objective_history_
        The objective at the start and after each step.

    References
    ----------
    Si, Tao and Geng, "Bregman divergence-based regularization for transfer subspace learning", 2010.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.TSL(n_components=2).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> bool(method.objective_history_[-1] <= method.objective_history_[0])
    True
    """

    n_components: Count = 30
    lam: NonNegative = 1.0
    max_iter: Count = 10

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        e = domain_contrast(len(scaled.Xs), len(scaled.Xt))
        operations = 2.0 * self.max_iter * _OPERATIONS_A_PAIR * len(e) ** 2
        check_budget(f"tsl on {len(e):,} rows", operations=operations, alternative="tca or sa")
        mean, start = joint_pca(scaled, self.n_components)
        X = np.vstack([scaled.Xs, scaled.Xt]) - mean
        X, e, start = (array.astype(quick_type(X), copy=False) for array in (X, e, start))
        axes, history = transfer_subspace(X, e, start, self.lam, self.max_iter)
        self.objective_history_, self.n_iter_ = np.array(history), len(history)
        steps = projection(mean, axes)
        return steps, steps
