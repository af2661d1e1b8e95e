"""Scaling and linear maps."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Step
from acclimate.numerics.rows import unit_rows


@dataclass(frozen=True, eq=False)
class UnitLength(Step, kind="unit-length"):
    def apply(self, X: np.ndarray) -> np.ndarray:
        return unit_rows(X)


@dataclass(frozen=True, eq=False)
class SquareRoot(Step, kind="square-root"):
    """Keeps the sign, since a new row may be negative where no fitted row was."""

    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.copysign(np.sqrt(np.abs(X)), X)


@dataclass(frozen=True, eq=False)
class Standardise(Step, kind="standardise"):
    centre: np.ndarray | float
    scale: np.ndarray | float = 1.0

    def apply(self, X: np.ndarray) -> np.ndarray:
        return (X - self.centre) / self.scale


@dataclass(frozen=True, eq=False)
class LinearMap(Step, kind="linear-map"):
    matrix: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        return X @ self.matrix
