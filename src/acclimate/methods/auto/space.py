"""The spaces that `auto` works in: principal components, damped by altered pictures, and lifted by a kernel."""

from dataclasses import dataclass

import numpy as np

from acclimate.methods.preprocessing import unit_steps
from acclimate.methods.task import Task
from acclimate.model.parts import Step, run_steps
from acclimate.model.steps import GaussianKernel, LinearMap, Projection, Standardise, UnitLength
from acclimate.numerics.eigen import principal_axes, spectrum
from acclimate.numerics.rows import (
    class_means,
    column_means,
    gaussian_kernel,
    nonzero,
    quick_type,
    spread_sample,
    squared_lengths,
)
from acclimate.numerics.self_training import within_class_whitening

_LANDMARKS, _KERNEL_FEATURES = 200, 192  # landmarks of each domain
_KERNEL_GAMMA, _KERNEL_RIDGE = 0.8, 1e-4


@dataclass(frozen=True)
class Changes:
    """How reduced rows moved when their pictures were altered."""

    moves: np.ndarray
    kinds: np.ndarray  # which alteration
    labels: np.ndarray  # the class of a source picture, or -1


def reduce(task: Task, n_components: int, *, scale: bool) -> tuple[list[Step], np.ndarray, np.ndarray]:
    """Steps to the leading principal components, and each domain's rows there. A last column holds the rest's length.

    Non-negative features get square roots first, and rows unit length, if `scale` is set.
    """
    steps = unit_steps(task, root=True) if scale else []
    scaled = [run_steps(steps, X) for X in (task.Xs, task.Xt)]
    centre = Standardise((column_means(scaled[0]) + column_means(scaled[1])) / 2)
    # Each domain counts equally, whatever its size.
    parts = [run_steps([centre, Standardise(0.0, np.sqrt(len(X)))], X) for X in scaled]
    onto = Projection(principal_axes(parts, 0.0, n_components)[1])
    Xs, Xt = (run_steps([centre, onto], X).astype(quick_type(*scaled)) for X in scaled)
    return [*steps, centre, onto], Xs, Xt


def damping(Xs: np.ndarray, ys: np.ndarray, changes: Changes | None, strength: float) -> LinearMap:
    """From reduced rows to their components, shrunk along the directions in which altering a picture moves it.

    An alteration counts for less the further it takes source pictures from their class, as grey does to a red light.
    """
    width = Xs.shape[1] - 1
    if changes is None:
        return LinearMap(np.eye(width + 1, width, dtype=Xs.dtype))
    Xs, moves, known = Xs[:, :-1], changes.moves[:, :-1], changes.labels >= 0
    means, counts = class_means(Xs, ys, ys.max() + 1)
    whiten = within_class_whitening(Xs, ys, 1.0)
    own = ((means - means[counts > 0].mean(axis=0)) @ whiten)[changes.labels[known]]
    lost = -np.sum(moves[known] @ whiten * own, axis=1) / nonzero(squared_lengths(own))
    damage = class_means(lost[:, None], changes.kinds[known], changes.kinds.max() + 1)[0][:, 0].clip(0, 1)
    weights = (1 - damage[changes.kinds]) ** 2 / len(moves) / nonzero(Xs.var(axis=0).sum())
    sizes, axes = np.linalg.eigh((moves.T * weights) @ moves)
    shrink = (axes / np.sqrt(1 + strength * sizes.clip(0))) @ axes.T
    return LinearMap(np.pad(shrink, ((0, 1), (0, 0))).astype(Xs.dtype))


def kernel_features(parts: list[np.ndarray]) -> list[Step]:
    """Steps from rows like the parts' to Nystrom's features of a Gaussian kernel on their directions."""
    landmarks = run_steps([UnitLength()], np.vstack([X[spread_sample(X, _LANDMARKS)] for X in parts]))
    values, vectors = spectrum(gaussian_kernel(landmarks, landmarks, _KERNEL_GAMMA), _KERNEL_FEATURES)
    features = vectors / np.sqrt(values + _KERNEL_RIDGE)
    return [
        UnitLength(),
        GaussianKernel(landmarks.astype(parts[0].dtype), _KERNEL_GAMMA),
        LinearMap(features.astype(parts[0].dtype)),
    ]
