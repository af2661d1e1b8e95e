"""ARC-t: a similarity between two domains, learned from all cross-domain pairs at once.

With kernel matrices KA and KB and starting similarities F0, the learned ones are F = F0 + KA S KB, and

    J(S) = tr(S' KA S KB) / 2 + lam ||F - clip(F)||^2,

where clip raises same-class pairs to at least `high` and lowers the others to at most `low`.
"""

from dataclasses import dataclass

import numpy as np

_RELAXATION = 1.6
_STEPS_BETWEEN_CHECKS = 10


@dataclass(frozen=True)
class Similarity:
    S: np.ndarray
    objective: float
    lower_bound: float  # no S has a smaller objective
    n_steps: int


def learn_similarity(
    KA: np.ndarray,
    KB: np.ndarray,
    F0: np.ndarray,
    same: np.ndarray,
    bounds: tuple[float, float],
    lam: float,
    tol: float,
    max_iter: int,
) -> Similarity:
    """ADMM in the kernels' eigenbases, where the step for S is elementwise. Stops at a relative gap of tol."""
    (a, Ua), (b, Ub) = np.linalg.eigh(KA), np.linalg.eigh(KB)
    E = np.outer(np.maximum(a, 0), np.maximum(b, 0))
    # In terms of the change F - F0, each pair has one limit and a side on which it must stay.
    limit, side = np.where(same, bounds[1], bounds[0]) - F0, np.where(same, 1.0, -1.0)

    def violation(change: np.ndarray) -> np.ndarray:
        return side * np.minimum(side * (change - limit), 0)

    Z, Y, rho = -violation(np.zeros_like(F0)), np.zeros_like(F0), min(3.0, 2 * lam)
    gain = rho / (1 + rho * E)
    for step in range(1, max_iter + 1):
        H = gain * (Ua.T @ (Z - Y) @ Ub)
        change = Ua @ (E * H) @ Ub.T
        V = _RELAXATION * change + (1 - _RELAXATION) * Z + Y
        Y = 2 * lam / (rho + 2 * lam) * violation(V)
        previous, Z = Z, V - Y
        if step % _STEPS_BETWEEN_CHECKS and step < max_iter:
            continue
        objective = float(np.sum(E * H * H) / 2 + lam * np.sum(violation(change) ** 2))
        T = -rho * Y
        bound = float(np.sum(T * limit) - np.sum(E * (Ua.T @ T @ Ub) ** 2) / 2 - np.sum(T * T) / (4 * lam))
        if objective - bound <= tol * objective:
            break
        primal = np.linalg.norm(change - Z) * np.linalg.norm(Y)
        dual = np.linalg.norm(Z - previous) * np.linalg.norm(Z + F0 - np.mean(Z + F0))
        factor = float(np.clip(np.sqrt(primal / dual), 0.2, 5)) if dual > 0 else 1.0
        rho, Y = rho * factor, Y / factor
        gain = rho / (1 + rho * E)
    return Similarity(Ua @ H @ Ub.T, objective, bound, step)
