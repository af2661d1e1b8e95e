"""A subspace that keeps variance and brings two kernel density estimates together."""

import numpy as np

from acclimate.numerics.rows import blocks, squared_distances, squared_lengths

_ROWS_FOR_BANDWIDTH = 1500
_MOST_HALVINGS = 20
_CACHED_CELLS = 2**17


def divergence(Z: np.ndarray, e: np.ndarray, bandwidth: float) -> tuple[float, np.ndarray]:
    """e'Ke for K_ij = exp(-||z_i - z_j||^2 / bandwidth), and its gradient. K is formed a few rows at a time."""
    lengths, ones = squared_lengths(Z)[:, None], np.ones_like(Z[:, :1])
    left, right = np.hstack([2 * Z, -lengths, -ones]) / bandwidth, np.hstack([Z, ones, lengths])
    weighted = e[:, None] * np.hstack([Z, ones])
    sums = np.zeros_like(weighted)
    for rows in blocks(len(Z), len(Z), max(_CACHED_CELLS, 64 * len(Z))):
        # K is symmetric, so the part right of the diagonal block serves its mirror image too.
        K = left[rows] @ right[rows.start :].T
        np.exp(K, out=K)
        sums[rows] += K @ weighted[rows.start :]
        sums[rows.stop :] += K[:, rows.stop - rows.start :].T @ weighted[rows]
    return float(e @ sums[:, -1]), -4 / bandwidth * e[:, None] * (Z * sums[:, -1:] - sums[:, :-1])


def median_bandwidth(Z: np.ndarray) -> float:
    """The median squared distance, among rows spread evenly along the first axis if there are many."""
    sample = Z[np.argsort(Z[:, 0])[:: 1 + len(Z) // _ROWS_FOR_BANDWIDTH]]
    distances = np.sort(squared_distances(sample, sample), axis=None)  # several times as fast as np.median
    return float(distances[(len(distances) - 1) // 2] + distances[len(distances) // 2]) / 2 or 1.0


def transfer_subspace(
    X: np.ndarray, e: np.ndarray, W: np.ndarray, lam: float, max_iter: int
) -> tuple[np.ndarray, list[float]]:
    """Descend on -||X W||^2 / v0 + lam divergence / divergence0 over orthonormal W, for centred X."""
    Z = X @ W
    variance, bandwidth = float(np.vdot(Z, Z)), median_bandwidth(Z)
    first, slope = divergence(Z, e, bandwidth)
    history, step = [lam - 1], 1.0
    if first < 10 * np.finfo(X.dtype).eps:
        return W, history
    for _ in range(max_iter):
        gradient = X.T @ (-2 * Z / variance + lam * slope / first)
        gradient -= W @ (W.T @ gradient)
        for _ in range(_MOST_HALVINGS):
            moved = np.linalg.qr(W - step * gradient)[0]
            Z = X @ moved
            value, slope = divergence(Z, e, bandwidth)
            objective = -float(np.vdot(Z, Z)) / variance + lam * value / first
            if objective < history[-1] - 1e-12:
                break
            step /= 2
        else:
            break
        W, step = moved, 2 * step
        history.append(objective)
    return W, history
