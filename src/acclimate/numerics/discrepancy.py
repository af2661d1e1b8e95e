"""Directions that keep variance and remove differences between the domains' means."""

import numpy as np
from scipy.sparse.linalg import LinearOperator

from acclimate.numerics.eigen import largest_eigenpairs, spectrum
from acclimate.numerics.rows import class_means, nonzero

_WORTH_LANCZOS = 256


def mean_contrasts(
    source: tuple[np.ndarray, np.ndarray],
    Xt: np.ndarray,
    yt: np.ndarray | None,
    marginal: float,
    conditional: float,
    *,
    weighted: bool = False,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Xs'Es, Xt'Et and ||E'E||, for the matrix M = E E' that compares the domains' means and class means.

    `source` holds the source's class means and counts. E's first column is sqrt(marginal) e, and the others
    are sqrt(conditional) e_c. With no target labels there is only the first.
    """
    means_s, counts_s = source
    means_t, counts_t = class_means(Xt, np.zeros(len(Xt), dtype=int) if yt is None else yt, len(counts_s))
    shares_s, shares_t = counts_s / counts_s.sum(), counts_t / counts_t.sum()
    # Each column of E is constant within a class, so E is described by one row for each class.
    Es, Et = np.sqrt(marginal) * shares_s[:, None], -np.sqrt(marginal) * shares_t[:, None]
    if yt is not None:
        half = np.where(counts_s > 0, shares_t / nonzero(shares_s), 0) if weighted else counts_t > 0
        Es = np.hstack([Es, np.sqrt(conditional) * np.diag(counts_s > 0)])
        Et = np.hstack([Et, -np.sqrt(conditional) * np.diag(half)])
    EtE = Es.T @ (Es / nonzero(counts_s)[:, None]) + Et.T @ (Et / nonzero(counts_t)[:, None])
    return means_s.T @ Es, means_t.T @ Et, float(np.linalg.norm(EtE))


def leading_directions(variances: np.ndarray, offset: np.ndarray, D: np.ndarray, k: int) -> np.ndarray:
    """The k solutions with the largest v of (diag(variances) - offset offset') a = v (D D' + I) a.

    They are scaled so that a'(D D' + I) a = 1. As D has few columns, T = (D D' + I)^(-1/2) is the identity
    plus a low-rank term, and a product with the symmetric form of the problem is cheap.
    """
    U, singular, _ = np.linalg.svd(D, full_matrices=False)
    shrunk = U * ((1 + singular**2) ** -0.5 - 1)
    size = len(variances)

    def T(A: np.ndarray) -> np.ndarray:
        return A + shrunk @ (U.T @ A)

    def product(A: np.ndarray) -> np.ndarray:
        A = T(A.reshape(size, -1))
        return T(variances[:, None] * A - np.outer(offset, offset @ A))

    if size < max(_WORTH_LANCZOS, 4 * k):
        return T(spectrum(product(np.eye(size)), k)[1])
    operator = LinearOperator((size, size), matvec=product, dtype=np.float64)
    return T(largest_eigenpairs(operator, k)[1])
