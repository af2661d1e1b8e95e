"""The parts with which `auto` tells whether a new row is of any class that it knows."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.arrays import nearest
from acclimate.model.parts import Head, Part

_NEIGHBOURS = 4


@dataclass(frozen=True, eq=False)
class Remoteness(Part, kind="remoteness"):
    """The log of a row's distance from stored rows of the source plus that from stored rows of the target.

    Rows are as `Projection` leaves them.
    """

    source: np.ndarray
    target: np.ndarray
    typical: float
    spread: float

    def of(self, X: np.ndarray) -> np.ndarray:
        return (
            np.log(self.distances(X, self.source) + self.distances(X, self.target) + 1e-9) - self.typical
        ) / self.spread

    @staticmethod
    def distances(X: np.ndarray, pool: np.ndarray) -> np.ndarray:
        """The mean over the few nearest. What the projection left out of two rows is taken to be at right angles."""
        inside = X * (np.arange(X.shape[1]) < X.shape[1] - 1)
        squares = nearest(inside, pool, _NEIGHBOURS)[1] + X[:, -1:] ** 2
        # The very nearest may be the row itself, so a fitted row and a new one both go without it.
        return np.sqrt(squares[:, int(squares.shape[1] > 1) :]).mean(axis=1)


@dataclass(frozen=True, eq=False)
class FamiliarityHead(Head, kind="familiarity"):
    """One score: the log odds that a row neither fits every class badly nor is a stray."""

    fits: list[Head]  # the best score of each, times its weight, counts against a misfit
    weights: np.ndarray
    remoteness: Remoteness
    lines: np.ndarray  # for a misfit and for a stray: the slope and the intercept of the log odds in remoteness

    def scores(self, X: np.ndarray) -> np.ndarray:
        remoteness = self.remoteness.of(X)
        misfit, stray = (slope * remoteness + intercept for slope, intercept in self.lines)
        misfit -= sum(weight * fit.scores(X).max(axis=1) for weight, fit in zip(self.weights, self.fits, strict=True))
        return -np.logaddexp(misfit, stray)[:, None]
