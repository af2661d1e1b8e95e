"""The shortest path between two subspaces, each given by d x k orthonormal columns."""

import numpy as np

_DISAGREEING = 0.995


def geodesic(Ps: np.ndarray, Pt: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A, R and the principal angles, such that the path is A cos(t angles) + R sin(t angles), t in [0, 1]."""
    U, cosines, Vt = np.linalg.svd(Ps.T @ Pt)
    A = Ps @ U
    R = Pt @ Vt.T - A * cosines
    sines = np.linalg.norm(R, axis=0)
    return A, R / np.where(sines > 1e-8, sines, np.inf), np.arctan2(sines, cosines)


def sample_path(Ps: np.ndarray, Pt: np.ndarray, n_points: int) -> np.ndarray:
    A, R, angles = geodesic(Ps, Pt)
    return np.hstack([A * np.cos(t * angles) + R * np.sin(t * angles) for t in np.linspace(0, 1, n_points)])


def flow_factor(Ps: np.ndarray, Pt: np.ndarray) -> np.ndarray:
    """W (d x 2k) such that W W' is the integral of the projections along the path."""
    A, R, angles = geodesic(Ps, Pt)
    p = (1 + np.sinc(2 * angles / np.pi)) / 2
    q = np.sin(angles) * np.sinc(angles / np.pi) / 2
    return np.hstack([A * np.sqrt(p) + R * (q / np.sqrt(p)), R * np.sqrt(np.maximum(1 - p - q**2 / p, 0))])


def agreeing_dimension(Ps: np.ndarray, Pt: np.ndarray, joint: np.ndarray) -> int:
    """The smallest k at which the subspace disagreement measure reaches about 1, else the largest possible."""
    most = min(P.shape[1] for P in (Ps, Pt, joint))
    products = joint.T @ Ps, joint.T @ Pt
    for k in range(1, most):
        cosines = np.array([np.linalg.svd(product[:k, :k], compute_uv=False)[-1] for product in products])
        if np.sqrt(np.maximum(1 - cosines**2, 0)).mean() >= _DISAGREEING:
            return k
    return most
