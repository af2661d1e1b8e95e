"""The dictionary coder."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Step
from acclimate.numerics.coding import locality, solve_codes
from acclimate.numerics.neighbours import nearest, same_rows


@dataclass(frozen=True, eq=False)
class DictionaryCoder(Step, kind="dictionary-coder"):
    """A fitted row gets its fitted code. A new row is coded as if it joined the fit, with other codes fixed."""

    atoms: np.ndarray
    rows: np.ndarray
    codes: np.ndarray
    penalty: str
    lam: float
    sigma: float
    gamma: float
    n_neighbors: int
    pull: np.ndarray  # the mean-discrepancy term's force on a code of this domain
    tol: float

    least_rows = 2**16  # Each block prepares the whole pool.
    traceable = False  # It solves a problem for each row.

    def apply(self, X: np.ndarray) -> np.ndarray:
        neighbours, _ = nearest(X, self.rows, self.n_neighbors)
        Z = self.codes[neighbours[:, 0]].astype(np.float64)
        new = ~same_rows(X, self.rows[neighbours[:, 0]])
        if new.any():
            X, neighbours, B = X[new], neighbours[new], self.atoms.astype(np.float64)
            G = B @ B.T + self.gamma * neighbours.shape[1] * np.eye(len(B))
            H = X @ B.T + self.gamma * self.codes[neighbours].sum(axis=1) + self.pull
            Z[new], _ = solve_codes(G, H, locality(X, B, self.penalty, self.sigma), self.lam, self.penalty, self.tol)
        return Z
