"""The rows that `auto` works on: reduced, joined by a neighbour graph, and lifted by a kernel."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from acclimate.methods.preprocessing import unit_steps
from acclimate.methods.task import Task
from acclimate.model.parts import Step, run_steps
from acclimate.model.steps import GaussianKernel, LinearMap, Standardise, UnitLength
from acclimate.numerics.cells import Cells
from acclimate.numerics.eigen import principal_axes, spectrum
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import column_means, content_order, evenly_spaced, gaussian_kernel, quick_type, unit_rows
from acclimate.numerics.self_training import random_walk, whitening

_ROWS_FOR_METRIC = 2000
_METRIC_SHRINKAGE = 0.5
_LANDMARKS, _KERNEL_FEATURES, _KERNEL_GAMMA = 384, 256, 0.8
_KERNEL_RIDGE = 1e-4


@dataclass(frozen=True)
class Graph:
    """The target's neighbours. `steps` take reduced rows to the unit rows in which they are near."""

    steps: list[Step]
    rows: np.ndarray
    walk: sparse.csr_array
    support: np.ndarray  # from 0 to 1: less for a row that is further from its neighbours than they are from theirs
    local_scatter: np.ndarray
    k: int


@dataclass(frozen=True)
class Rows:
    Xs: np.ndarray
    ys: np.ndarray
    Xt: np.ndarray
    given: np.ndarray  # target labels, or -1
    anchor: np.ndarray  # the unadapted classifier's logits for the target
    hints: np.ndarray | float  # logits from the classes' names

    def of_target(self, chosen: np.ndarray) -> "Rows":
        hints = self.hints[chosen] if isinstance(self.hints, np.ndarray) else self.hints
        return replace(self, Xt=self.Xt[chosen], given=self.given[chosen], anchor=self.anchor[chosen], hints=hints)


def reduce(task: Task, n_components: int, *, scale: bool) -> tuple[list[Step], np.ndarray, np.ndarray]:
    """Steps to the leading principal components of both domains, and each domain's rows there."""
    steps = unit_steps(task, root=True) if scale else []
    scaled = [run_steps(steps, X) for X in (task.Xs, task.Xt)]
    centre = Standardise((column_means(scaled[0]) + column_means(scaled[1])) / 2)
    axes = LinearMap(principal_axes([run_steps([centre, UnitLength()], X) for X in scaled], 0.0, n_components)[1])
    Xs, Xt = (run_steps([centre, axes], X).astype(quick_type(*scaled)) for X in scaled)
    return [*steps, centre, axes], Xs, Xt


def neighbour_graph_of(Xt: np.ndarray, k: int) -> Graph:
    """Nearest rows mostly share a class, so the directions in which they differ are first played down."""
    centre: list[Step] = [Standardise(column_means(Xt)), UnitLength()]
    Z = run_steps(centre, Xt).astype(Xt.dtype)
    sample = spread_sample(Z, _ROWS_FOR_METRIC)
    near = nearest(Z[sample], Z, min(2, max(len(Z) - 1, 1)), skip=sample)[0]
    unit_scatter, local_scatter = (_difference_scatter(X, sample, near) for X in (Z, Xt))
    metric: list[Step] = [LinearMap(whitening(unit_scatter, _METRIC_SHRINKAGE)), UnitLength()]
    Z = run_steps(metric, Z).astype(Xt.dtype)
    if len(Z) == 1:
        return Graph(centre + metric, Z, sparse.csr_array(np.ones((1, 1))), np.zeros(1), local_scatter, k)
    indices, distances = Cells(Z, min(k, len(Z) - 1)).nearest(Z, skip=np.arange(len(Z)))
    walk, closeness = random_walk(indices, distances), np.maximum(1 - distances.mean(axis=1) / 2, 1e-6)
    support = np.minimum(closeness / (walk @ closeness), 1) ** 2
    return Graph(centre + metric, Z, walk, support, local_scatter, k)


def lift(rows: Rows, shift: np.ndarray) -> tuple[list[Step], Rows]:
    """Features of a wide Gaussian kernel (Nystrom's), and their steps for a target `shift` from the source."""
    centre = column_means(rows.Xs)
    Zs, Zt = (unit_rows(X - at.astype(X.dtype)) for X, at in ((rows.Xs, centre), (rows.Xt, centre + shift)))
    landmarks = np.vstack(
        [Z[spread_sample(Z, _LANDMARKS - min(len(other), _LANDMARKS // 2))] for Z, other in ((Zs, Zt), (Zt, Zs))]
    )
    values, vectors = spectrum(
        gaussian_kernel(landmarks, landmarks, _KERNEL_GAMMA).astype(np.float64), _KERNEL_FEATURES
    )
    features = (vectors / np.sqrt(values + _KERNEL_RIDGE)).astype(Zs.dtype)
    Fs, Ft = (
        run_steps([GaussianKernel(landmarks, _KERNEL_GAMMA), LinearMap(features)], Z).astype(Z.dtype) for Z in (Zs, Zt)
    )
    steps = [Standardise(centre + shift), UnitLength(), GaussianKernel(landmarks, _KERNEL_GAMMA), LinearMap(features)]
    return steps, replace(rows, Xs=Fs, Xt=Ft)


def spread_sample(X: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` rows, the same whatever order they come in."""
    return evenly_spaced(content_order(X), size)


def _difference_scatter(X: np.ndarray, rows: np.ndarray, near: np.ndarray) -> np.ndarray:
    differences = (X[rows, None] - X[near]).reshape(-1, X.shape[1])
    return differences.T @ differences / (2 * len(differences))
