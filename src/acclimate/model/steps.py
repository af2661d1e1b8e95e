"""Scaling, linear maps and kernel expansions."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Step, run_steps
from acclimate.numerics.rows import gaussian_kernel, nonzero, squared_lengths, unit_rows


@dataclass(frozen=True, eq=False)
class UnitLength(Step, kind="unit-length"):
    def apply(self, X: np.ndarray) -> np.ndarray:
        return unit_rows(X)


@dataclass(frozen=True, eq=False)
class SquareRoot(Step, kind="square-root"):
    """Keeps the sign, since a new row may be negative where no fitted row was."""

    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.sign(X) * np.sqrt(np.abs(X))


@dataclass(frozen=True, eq=False)
class Standardise(Step, kind="standardise"):
    centre: np.ndarray | float
    scale: np.ndarray | float = 1.0

    def apply(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.scale


@dataclass(frozen=True, eq=False)
class LinearMap(Step, kind="linear-map"):
    """Applied in the matrix's own precision."""

    matrix: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        return X.astype(self.matrix.dtype, copy=False) @ self.matrix


@dataclass(frozen=True, eq=False)
class Projection(Step, kind="projection"):
    """Coordinates along orthonormal axes, and in a last column the length of what they leave out."""

    axes: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        inside = X @ self.axes
        return np.hstack([inside, np.sqrt(np.maximum(squared_lengths(X) - squared_lengths(inside), 0))[:, None]])


@dataclass(frozen=True, eq=False)
class UnitSum(Step, kind="unit-sum"):
    def apply(self, X: np.ndarray) -> np.ndarray:
        return X / nonzero(np.abs(X).sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class LowRankUpdate(Step, kind="low-rank-update"):
    """The linear map keep I + left right, kept as its factors."""

    keep: float
    left: np.ndarray
    right: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        return self.keep * X + (X @ self.left) @ self.right


@dataclass(frozen=True, eq=False)
class GaussianKernel(Step, kind="gaussian-kernel"):
    """exp(-gamma ||x - row||^2) for each stored row."""

    rows: np.ndarray
    gamma: float

    def apply(self, X: np.ndarray) -> np.ndarray:
        return gaussian_kernel(X, self.rows, self.gamma)

    def widest(self) -> int:
        return len(self.rows)


@dataclass(frozen=True, eq=False)
class Leading(Step, kind="leading"):
    """Steps for the first columns; the others pass through."""

    width: int
    steps: list[Step]

    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([run_steps(self.steps, X[:, : self.width]), X[:, self.width :]])
