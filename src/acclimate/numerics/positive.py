"""Inverses and square roots of positive definite matrices."""

import math

import numpy as np
import scipy

from acclimate.numerics.threads import numpy_threads_only


def inverse(S: np.ndarray, ridge: float) -> np.ndarray:
    """(S + ridge I)^-1. NumPy's inverse would widen float32 and ignore the symmetry, at five times the cost."""
    lower = _lower_inverse(S, ridge)
    return lower + np.tril(lower, -1).T


def square_root(S: np.ndarray, ridge: float, *, inverted: bool, tol: float) -> np.ndarray:
    """(S + ridge I)^(1/2), or its inverse, to a relative error of about tol, for positive semidefinite S.

    C^(-1/2) is the integral of (2 / pi) (C + t^2)^-1 over t > 0. Under an elliptic change of variable, the midpoint
    rule needs so few inverses that they cost less than one eigendecomposition.
    """
    condition = 2 + float(np.linalg.norm(S)) / ridge
    count = math.ceil(math.log(1 / tol) * (math.log(condition) + 3) / (2 * math.pi**2))
    period = scipy.special.ellipkm1(1 / condition)
    sn, cn, dn, _ = scipy.special.ellipj((np.arange(count) + 0.5) * period / count, 1 - 1 / condition)
    shifts, weights = ridge * (sn / cn) ** 2, 2 * period * math.sqrt(ridge) / (math.pi * count) * dn / cn**2
    lower = np.zeros_like(S, order="F")
    for shift, weight in zip(shifts.tolist(), weights.tolist(), strict=True):
        # C (C + shift)^-1 = I - shift (C + shift)^-1 turns the inverse root into the root.
        lower += (weight if inverted else -weight * shift) * _lower_inverse(S, ridge + shift)
    lower[np.diag_indices_from(lower)] += 0 if inverted else weights.sum()
    return lower + np.tril(lower, -1).T


def _lower_inverse(S: np.ndarray, ridge: float) -> np.ndarray:
    shifted = S.T.copy(order="F")
    shifted[np.diag_indices_from(shifted)] += ridge
    with numpy_threads_only():
        factor = scipy.linalg.cholesky(shifted, lower=True, overwrite_a=True, check_finite=False)
        return scipy.linalg.get_lapack_funcs("potri", (factor,))(factor, lower=True, overwrite_c=True)[0]
