"""Codes of rows over a dictionary, and the dictionary step.

For rows X (n x d), atoms B (k x d) and codes Z (n x k), the code step minimises

    ||X - Z B||^2 + lambda P(Z) + gamma tr(Z'LZ) + mu ||Z'e||^2,

where P is sum w |z| for the L1 penalties, or sum (w z)^2 with each code summing to 1.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import scipy

from acclimate.numerics.conjugate import conjugate_gradients, inner
from acclimate.numerics.rows import squared_distances

Penalty = Literal["l1", "local-l1", "local-l2"]
_LARGEST_EXPONENT = 12.0
_MOST_STEPS = 2000
_MOST_NEWTON_STEPS = 50
_DICTIONARY_PASSES = 5


@dataclass(frozen=True)
class Coupling:
    """What ties the rows' codes together: gamma L, and mu with e."""

    laplacian: "scipy.sparse.csr_array"
    laplacian_norm: float
    mu: float
    e: np.ndarray

    def cost(self, Z: np.ndarray) -> float:
        return float(np.vdot(Z, self.laplacian @ Z) + self.mu * np.sum((self.e @ Z) ** 2))


def locality(X: np.ndarray, B: np.ndarray, penalty: str, sigma: float) -> np.ndarray:
    """w: the price of each atom for each row."""
    if penalty == "l1":
        return np.ones((len(X), len(B)), dtype=X.dtype)
    return np.exp(np.minimum(np.sqrt(squared_distances(X, B)) / sigma, _LARGEST_EXPONENT))


def penalty_cost(Z: np.ndarray, w: np.ndarray, penalty: str) -> float:
    return float(np.sum((w * Z) ** 2 if penalty == "local-l2" else w * np.abs(Z), dtype=np.float64))


def solve_codes(
    G: np.ndarray,
    H: np.ndarray,
    w: np.ndarray,
    lam: float,
    penalty: str,
    tol: float,
    coupling: Coupling | None = None,
    start: np.ndarray | None = None,
) -> tuple[np.ndarray, bool]:
    """Minimise tr(Z G Z') - 2 tr(Z H') + lam P(Z) + the coupling's cost; G = B B' and H = X B'.

    Returns the codes and whether they converged. With no coupling, each row is solved by itself.
    """
    goal = tol**2 * inner(H, H, by_row=coupling is None)
    if penalty == "local-l2":
        return _solve_smooth(G, H, lam * w * w, goal, coupling, np.full_like(H, 1 / len(G)) if start is None else start)
    return _solve_sparse(G, H, lam * w, goal, coupling, np.zeros_like(H) if start is None else start)


def update_dictionary(B: np.ndarray, X: np.ndarray, Z: np.ndarray, passes: int = _DICTIONARY_PASSES) -> np.ndarray:
    """Coordinate descent on ||X - Z B||^2, with no atom longer than 1."""
    A, C, B = Z.T @ Z, Z.T @ X, B.copy()
    used = np.flatnonzero(A.diagonal() > 1e-10)
    for _ in range(passes):
        for j in used:
            atom = B[j] + (C[j] - A[j] @ B) / A[j, j]
            B[j] = atom / max(1.0, float(atom @ atom) ** 0.5)
    return B


def _solve_sparse(
    G: np.ndarray, H: np.ndarray, prices: np.ndarray, goal: np.ndarray, coupling: Coupling | None, Z: np.ndarray
) -> tuple[np.ndarray, bool]:
    """FISTA with restarts. The stiff mean-discrepancy term is handled in the proximal step."""
    by_row = coupling is None
    t = 1 / max(float(np.linalg.eigvalsh(G)[-1]) + (coupling.laplacian_norm if coupling else 0), 1e-12)
    keep, pull = np.eye(len(G), dtype=G.dtype) - t * G, t * H
    graph = t * coupling.laplacian if coupling and coupling.laplacian_norm else None
    high = t * prices / 2
    low = -high
    Y, momentum, nu = Z, np.ones_like(goal), np.zeros(len(G))
    # An error in the proximal step must stay well below the change at which the loop stops.
    slack = max(0.1 * t * float(np.sqrt(goal.sum() / H.size)), float(np.finfo(H.dtype).eps) / 8)
    done = np.zeros(goal.shape, dtype=bool)
    for _ in range(_MOST_STEPS):
        V = Y @ keep
        V += pull
        if graph is not None:
            V -= graph @ Y
        if coupling and coupling.mu:
            new, nu = _shrink_and_tie(V, low, high, coupling.e, t * coupling.mu, nu, slack)
        else:
            new = _shrink(V, low, high)
        if done.any():
            new = np.where(done, Z, new)
        back, move = Y - new, new - Z
        done |= inner(back, back, by_row=by_row) <= t * t * goal
        Z = new
        if done.all():
            break
        momentum = np.where(inner(back, move, by_row=by_row) > 0, 1, momentum)
        following = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        move *= (momentum - 1) / following
        Y, momentum = np.add(move, Z, out=move), following
    return Z, bool(done.all())


def _shrink(V: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    clipped = np.maximum(V, low)
    return np.subtract(V, np.minimum(clipped, high, out=clipped), out=clipped)


def _shrink_and_tie(
    V: np.ndarray, low: np.ndarray, high: np.ndarray, e: np.ndarray, stiffness: float, nu: np.ndarray, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """shrink(V - e nu'), where nu = stiffness e' shrink(V - e nu'), by safeguarded Newton on all columns.

    It stops once a step would move no code by more than `slack`.
    """
    below, above = np.full_like(nu, -np.inf), np.full_like(nu, np.inf)
    squares = e * e
    enough = slack / np.abs(e).max()
    for _ in range(_MOST_NEWTON_STEPS):
        Z = _shrink(V - np.outer(e, nu.astype(V.dtype)), low, high)
        error = nu - stiffness * (e @ Z)
        step = error / (1 + stiffness * (squares @ (Z != 0).astype(V.dtype)))
        moving = np.abs(step) > enough
        if not moving.any():
            break
        below, above = np.where(error < 0, nu, below), np.where(error > 0, nu, above)
        proposed = nu - step
        outside = moving & ((proposed <= below) | (proposed >= above))
        proposed[outside] = (below[outside] + above[outside]) / 2
        nu = np.where(moving, proposed, nu)
    return Z, nu


def _solve_smooth(
    G: np.ndarray, H: np.ndarray, prices: np.ndarray, goal: np.ndarray, coupling: Coupling | None, Z: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Conjugate gradients on the change to Z, within the codes that sum to 0."""

    def centred(M: np.ndarray) -> np.ndarray:
        return M - M.mean(axis=1, keepdims=True)

    def operator(P: np.ndarray) -> np.ndarray:
        image = P @ G + prices * P
        if coupling:
            image += coupling.laplacian @ P + np.outer(coupling.e, coupling.mu * (coupling.e @ P))
        return centred(image)

    values, U = np.linalg.eigh(centred(centred(G).T))
    own = prices.mean(axis=1) + (coupling.laplacian.diagonal() if coupling else 0)
    h = 1 / (np.maximum(values, 0) + own[:, None])

    def precondition(R: np.ndarray, rows: Any) -> np.ndarray:
        T = h[rows] * (R @ U)
        if coupling:
            e, mu = coupling.e, coupling.mu
            T -= h * np.outer(e, mu * (e @ T) / (1 + mu * ((e * e) @ h)))
        return centred(T @ U.T)

    change, converged = conjugate_gradients(
        operator,
        precondition,
        centred(H) - operator(Z),
        goal=lambda _: goal,
        max_iter=_MOST_STEPS,
        by_row=coupling is None,
    )
    return Z + change, bool(converged.all())
