"""Collaborative codes, for many rows at once.

For source rows X (m x d), a row r to reconstruct and an anchor q, the code z solves

    (X X' + diag(delta)) z = X r,      delta_j = alpha ||q - x_j||^2 + beta.

delta differs for every row, but lies near one value c. So (X X' + c I)^-1, found once, preconditions them all.
"""

import copy

import numpy as np

from acclimate.numerics.conjugate import conjugate_gradients, inner
from acclimate.numerics.devices import library_of, to_device, to_host
from acclimate.numerics.positive import inverse
from acclimate.numerics.rows import quick_type, scatter, squared_lengths

_MOST_STEPS = 60
# float32 has 7 digits; a system whose condition may pass this leaves too few of them.
_FLOAT32_CONDITION = 2e3


class CollaborativeSolver:
    def __init__(self, X: np.ndarray, alpha: float, beta: float, typical_delta: float, tol: float) -> None:
        condition = float(squared_lengths(X).sum()) / typical_delta
        single = tol >= 1e-5 and condition < _FLOAT32_CONDITION * max(1, len(X) / 500)
        self.X: np.ndarray = X.astype(quick_type(X) if single else np.float64, copy=False)
        self._rows, self._lengths = self.X, squared_lengths(self.X)
        self._alpha, self._beta, self._shift, self._tol = alpha, beta, typical_delta, tol
        # With many more rows than features, Woodbury's identity avoids the m x m matrix.
        self._dense = len(X) < 2 * X.shape[1]
        self._gram = self.X @ self.X.T if self._dense else scatter(self.X)
        if self._dense:
            self._inverse = inverse(self._gram, typical_delta)
        else:
            factor = np.linalg.cholesky(self._gram + typical_delta * np.eye(X.shape[1]))
            self._half = self.X @ np.linalg.inv(factor).T.astype(self.X.dtype)

    def placed(self) -> "CollaborativeSolver":
        """With its matrices on the device in use, where the codes then are too."""
        moved = copy.copy(self)
        for name in ("_rows", "_lengths", *(("_gram", "_inverse") if self._dense else ("_half",))):
            setattr(moved, name, to_device(getattr(self, name)))
        return moved

    def codes(self, R: np.ndarray, Q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The codes, and the products R X'."""
        dtype, xp = self.X.dtype, library_of(self._rows)
        right = to_device(R.astype(dtype)) @ self._rows.T
        excess = (right if Q is R else to_device(Q.astype(dtype)) @ self._rows.T) * (-2 * self._alpha)
        excess += self._alpha * self._lengths
        excess += to_device((self._alpha * squared_lengths(Q)).astype(dtype))[:, None]
        xp.clip(excess, 0, None, out=excess)
        excess += self._beta - self._shift

        def goal(Z: np.ndarray) -> np.ndarray:
            # The system's eigenvalues are at least delta, so this bounds the code's relative error by about tol.
            return (self._tol * self._shift) ** 2 * inner(Z, Z, by_row=True)

        Z, converged = conjugate_gradients(
            lambda P: excess * P, self._precondition, right, goal=goal, max_iter=_MOST_STEPS, by_row=True, split=True
        )
        for row in np.flatnonzero(~to_host(converged)).tolist():
            delta = np.maximum(to_host(excess[row]) + np.float64(self._shift), self._beta)
            Z[row] = to_device(self._solve_directly(R[row], delta))
        return Z, right

    def class_errors(self, R: np.ndarray, Q: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """||r - X_c' z_c|| and ||z_c|| for each class c, whose rows are bounds[c] to bounds[c + 1]."""
        Z, right = self.codes(R, Q)
        xp, errors, sizes = library_of(Z), [], []
        for rows in map(slice, bounds[:-1].tolist(), bounds[1:].tolist()):
            codes = Z[:, rows]
            if self._dense:
                rebuilt = xp.linalg.vecdot(codes @ self._gram[rows, rows], codes)
            else:
                rebuilt = squared_lengths(codes @ self._rows[rows])
            errors.append(rebuilt - 2 * xp.linalg.vecdot(codes, right[:, rows]))
            sizes.append(squared_lengths(codes))
        error, size = (to_host(xp.stack(columns, 1)).astype(np.float64) for columns in (errors, sizes))
        return np.sqrt(np.maximum(error + squared_lengths(R)[:, None], 0)), np.sqrt(size)

    def _precondition(self, V: np.ndarray, _rows: object) -> np.ndarray:
        return V @ self._inverse if self._dense else (V - (V @ self._half) @ self._half.T) / self._shift

    def _solve_directly(self, r: np.ndarray, delta: np.ndarray) -> np.ndarray:
        X = self.X.astype(np.float64)
        if len(X) <= X.shape[1]:
            return np.linalg.solve(X @ X.T + np.diag(delta), X @ r)
        weighted = X / delta[:, None]
        return weighted @ np.linalg.solve(np.eye(X.shape[1]) + X.T @ weighted, r)
