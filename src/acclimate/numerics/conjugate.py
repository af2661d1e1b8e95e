"""Preconditioned conjugate gradients on a whole matrix of unknowns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from acclimate.numerics.devices import library_of


def inner(A: np.ndarray, B: np.ndarray, *, by_row: bool) -> np.ndarray:
    """A column of row-wise inner products, or one for the whole matrices; either broadcasts over rows."""
    products = library_of(A).linalg.vecdot(A, B)[:, None]
    return products if by_row else products.sum(axis=0, keepdims=True)


def conjugate_gradients(
    operator: Callable[[np.ndarray], np.ndarray],
    precondition: Callable[[np.ndarray, Any], np.ndarray],
    right: np.ndarray,
    *,
    goal: Callable[[np.ndarray], np.ndarray],
    max_iter: int,
    by_row: bool,
    split: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve A Z = right from zero, until the squared residual is at most `goal(Z)`. Returns Z and success.

    With `by_row`, each row is its own system, with its own step sizes and stop.
    `precondition` applies the inverse of some M to some rows, and is told which they are.
    With `split`, `operator` applies only A - M: the product of M with the search direction follows from the
    residuals, which saves a matrix product a step.
    """
    xp = library_of(right)
    solution, residual = xp.zeros_like(right), xp.asarray(right, copy=True)
    direction, m_direction = xp.zeros_like(right), xp.zeros_like(right)
    previous = xp.ones_like(right[:1, :1])
    for done in range(max_iter + 1):
        active = inner(residual, residual, by_row=by_row) > goal(solution)
        if done == max_iter or not active.any():
            break
        if active.all():
            preconditioned = precondition(residual, slice(None))
        else:
            rows, preconditioned = xp.where(active.ravel())[0], xp.zeros_like(right)
            preconditioned[rows] = precondition(residual[rows], rows)
        current = inner(residual, preconditioned, by_row=by_row)
        carry = _ratio(current, previous, active)
        direction *= carry
        direction += preconditioned
        image = operator(direction)
        if split:
            m_direction *= carry
            m_direction += residual
            image += m_direction
        step = _ratio(current, inner(direction, image, by_row=by_row), active)
        solution += xp.multiply(step, direction, out=preconditioned)
        image *= step
        residual -= image
        previous = current
    return solution, ~active.ravel()


def _ratio(top: np.ndarray, bottom: np.ndarray, active: np.ndarray) -> np.ndarray:
    xp, defined = library_of(top), active & (bottom > 0)
    return xp.where(defined, top, 0) / xp.where(defined, bottom, 1)
