"""One metric for both domains, learned from all cross-domain pairs by ITML's objective.

For W = G G' with G lower triangular, squared distances d under W, each pair's bound b, and t = d / b,

    J(G) = tr(W) - logdet(W) - r + gamma sum over violated pairs of (t - log t - 1).
"""

import numpy as np
from scipy import optimize

from acclimate.numerics.rows import quick_type, squared_distances
from acclimate.numerics.threads import numpy_threads_only

_LEAST = 1e-12


def metric_objective(
    G: np.ndarray, A: np.ndarray, B: np.ndarray, same: np.ndarray, bounds: tuple[float, float], gamma: float
) -> tuple[float, np.ndarray]:
    """J and its gradient. Same-class pairs should be within bounds[0], and the others beyond bounds[1]."""
    YA, YB = A @ G, B @ G
    d = np.maximum(squared_distances(YA, YB), _LEAST)
    t = d / np.maximum(np.where(same, *bounds), _LEAST)
    t[(t > 1) != same] = 1
    diagonal = G.diagonal()
    size = np.sum(G * G, dtype=np.float64) - np.sum(np.log(diagonal**2), dtype=np.float64) - len(G)
    value = size + gamma * np.sum(t - np.log(t) - 1)
    N = (gamma * (t - 1) / d).astype(G.dtype)
    pulls = A.T @ (N.sum(axis=1)[:, None] * YA - N @ YB) + B.T @ (N.sum(axis=0)[:, None] * YB - N.T @ YA)
    return float(value), 2 * np.tril(G - np.diag(1 / diagonal) + pulls)


def learn_metric(
    A: np.ndarray, B: np.ndarray, same: np.ndarray, bounds: tuple[float, float], gamma: float, max_iter: int
) -> tuple[np.ndarray, int, bool]:
    """G by L-BFGS from the identity, the number of steps, and whether it converged."""
    r = A.shape[1]
    A, B = (X.astype(quick_type(A, B)) for X in (A, B))
    # A coordinate of high variance moves many distances at once, so its row of G takes smaller steps.
    spread = len(A) * len(B) * (A.var(axis=0) + B.var(axis=0) + (A.mean(axis=0) - B.mean(axis=0)) ** 2 / 2)
    lower = np.tri(r, dtype=bool)
    unit = np.repeat(1 / np.sqrt(1 + 0.05 * gamma * spread / (max(bounds[1], _LEAST) * r)), np.arange(1, r + 1))

    def factor(x: np.ndarray) -> np.ndarray:
        G = np.eye(r, dtype=A.dtype)
        G[lower] += x * unit
        return G

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = metric_objective(factor(x), A, B, same, bounds, gamma)
        return value, gradient[lower] * unit

    with numpy_threads_only():
        options = {"maxiter": max_iter, "ftol": 1e-4, "maxcor": 5}
        found = optimize.minimize(objective, np.zeros(len(unit)), jac=True, method="L-BFGS-B", options=options)
    return factor(found.x), int(found.nit), found.status != 1
