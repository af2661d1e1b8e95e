"""Dictionary coding: SC, GraphSC, TSC, LLC, LapLLC and LMLLC are one objective."""

import warnings
from dataclasses import KW_ONLY
from typing import Annotated, Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from acclimate.methods.base import Representation
from acclimate.methods.budget import check_budget
from acclimate.methods.classifiers import fit_head
from acclimate.methods.parameters import (
    Bounds,
    Count,
    NonNegative,
    Positive,
    Share,
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled, scale_domains
from acclimate.methods.subspace.projections import joint_pca
from acclimate.methods.task import Task
from acclimate.model.dictionary import DictionaryCoder
from acclimate.model.heads import MappedHead
from acclimate.model.parts import Head, Step, run_steps
from acclimate.model.predictor import Predictor
from acclimate.model.steps import LinearMap, UnitLength
from acclimate.numerics.coding import Coupling, Penalty, locality, penalty_cost, solve_codes, update_dictionary
from acclimate.numerics.neighbours import nearest_others, neighbour_graph
from acclimate.numerics.rows import content_order, domain_contrast, squared_lengths, unit_rows


@with_parameters
class _Dictionary(Representation):
    """One objective, of which `LMLLC` is the full form.

    Parameters
    ----------
    n_atoms
        The size of the dictionary.
    penalty
        With w_ij = exp(||x_i - b_j|| / sigma) for row i and atom j: "local-l1" sums w abs(z) over the codes z,
        "local-l2" sums (w z)^2 with codes that sum to 1, and "l1" sums abs(z).
    lam
        The weight of the penalty on the codes.
    gamma
        The weight of the graph term, which keeps neighbours' codes alike.
    mu
        The weight of the difference between the domains' mean codes.
    sigma
        The distance over which an atom's price grows by a factor e.
    n_neighbors
        The neighbours of each row in the graph.
    variance
        The share of variance that a first PCA keeps; None skips it.
    overlap
        How far the classifier counts like atoms as alike: it compares codes under (1 - overlap) I + overlap B B'. At 0,
        as in the papers, it learns nothing of an atom that only the target uses; at 1 it sees the rebuilt rows.
    max_iter
        The rounds of a code step and a dictionary step.
    tol
        The relative gradient at which a code step stops.
    random_state
        Seeds the k-means that gives the first atoms.

    Attributes
    ----------
    components_
        The atoms.
    codes_
        The codes of the source rows, and then of the target rows.
    objective_history_
        The objective after each round.
    """

    _: KW_ONLY
    n_atoms: Count = 128
    variance: Annotated[float, Bounds(0, 1, above=True)] | None = 0.98
    overlap: Share = 0.5
    max_iter: Count = 10
    tol: Positive = 3e-3
    classifier: Any = "logistic"
    preprocess: str | None = "auto"

    # Values for the variants that do not have these parameters.
    penalty = "l1"
    lam = 0.1
    sigma = 1.0
    gamma = 0.0
    n_neighbors = 1
    mu = 0.0

    def _fit(self, task: Task) -> Predictor:
        n = len(task.Xs) + len(task.Xt)
        operations = 2.0 * n * n * task.Xs.shape[1]
        check_budget(f"{self.name} on {n:,} rows", operations=operations, alternative="auto, tca or sa")

        scaled = self._reduce(scale_domains(task, self.preprocess, unit=True))
        X = np.vstack([scaled.Xs, scaled.Xt])
        order = content_order(X)  # k-means draws rows by position.
        X = X[order].astype(np.float32 if self.tol >= 1e-4 else np.float64)
        e = domain_contrast(len(scaled.Xs), len(scaled.Xt))[order].astype(X.dtype)
        atoms, codes = self.learn(X, self.initial_atoms(X), self.coupling(X, e))

        self.components_, self.codes_ = atoms, codes[np.argsort(order)]
        Zs, Zt = np.split(unit_rows(self.codes_.astype(np.float64)), [len(scaled.Xs)])

        def coder(own_e: float) -> list[Step]:
            pull = -self.mu * own_e * (e @ codes)
            settings = self.penalty, self.lam, self.sigma, self.gamma, self.n_neighbors
            return [DictionaryCoder(atoms, X, codes, *settings, pull, self.tol), UnitLength()]

        return Predictor(
            scaled.source_steps + coder(1 / len(Zs)),
            scaled.target_steps + coder(-1 / len(Zt)),
            self._head(atoms, *task.training_set(Zs, Zt), task.n_classes),
        )

    def initial_atoms(self, X: np.ndarray) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Number of distinct clusters")  # Repeated atoms do no harm.
            atoms = KMeans(min(self.n_atoms, len(X)), n_init=1, random_state=self.random_state).fit(X).cluster_centers_
        return atoms / np.maximum(1, np.linalg.norm(atoms, axis=1, keepdims=True))

    def coupling(self, X: np.ndarray, e: np.ndarray) -> Coupling | None:
        if not self.gamma:
            return Coupling(sparse.csr_array((len(X), len(X)), dtype=X.dtype), 0.0, self.mu, e) if self.mu else None
        graph = neighbour_graph(nearest_others(X, self.n_neighbors)[0])
        laplacian = self.gamma * (sparse.diags_array(graph.sum(axis=1)) - graph)
        start = np.random.default_rng(0).normal(size=len(X))
        norm = 1.01 * float(eigsh(laplacian, 1, which="LA", v0=start, tol=1e-3, return_eigenvectors=False)[0])
        return Coupling(laplacian.astype(X.dtype), norm, self.mu, e)

    def learn(self, X: np.ndarray, atoms: np.ndarray, coupling: Coupling | None) -> tuple[np.ndarray, np.ndarray]:
        """Alternate code and dictionary steps, ending on codes so that the two match."""
        history, codes, energy = [], np.empty(0), float(squared_lengths(X).sum(dtype=np.float64))
        for done in range(self.max_iter):
            if done:
                atoms = update_dictionary(atoms, X, codes)
            G, H, w = atoms @ atoms.T, X @ atoms.T, locality(X, atoms, self.penalty, self.sigma)
            codes, converged = solve_codes(G, H, w, self.lam, self.penalty, self.tol, coupling, codes if done else None)
            error = energy + float(np.sum(codes * (codes @ G - 2 * H), dtype=np.float64))
            history.append(
                error + self.lam * penalty_cost(codes, w, self.penalty) + (coupling.cost(codes) if coupling else 0)
            )
        if not converged:
            warnings.warn(f"{self.name}: the last codes did not reach tol.", ConvergenceWarning, stacklevel=2)
        if np.mean(codes.any(axis=1)) < 0.5:
            warnings.warn(f"With lam={self.lam}, most codes are all zero and say nothing. Lower it.", stacklevel=2)
        self.objective_history_, self.n_iter_ = np.array(history), self.max_iter
        return atoms, codes

    def _head(self, atoms: np.ndarray, codes: np.ndarray, labels: np.ndarray, n_classes: int) -> Head:
        if not self.overlap:
            return fit_head(self.classifier, codes, labels, n_classes)
        sizes, axes = np.linalg.eigh(atoms.astype(np.float64) @ atoms.T)
        root = (axes * np.sqrt(1 - self.overlap + self.overlap * sizes.clip(0))) @ axes.T
        steps = [LinearMap(root), UnitLength()]
        return MappedHead(steps, fit_head(self.classifier, run_steps(steps, codes), labels, n_classes))

    def _reduce(self, scaled: Scaled) -> Scaled:
        if self.variance is None:
            return scaled
        # The mean is not subtracted: on pixels it carries much of what the atoms should model.
        return scaled.then([LinearMap(joint_pca(scaled, self.variance)[1]), UnitLength()])


@with_parameters
class LMLLC(_Dictionary):
    """Transfer locality-constrained coding: one dictionary for both domains, then a classifier on the codes.

    For all rows X (n x d), atoms B (k x d) no longer than 1, and codes Z (n x k),

        minimise  ||X - Z B||^2 + lam P(Z) + gamma tr(Z'LZ) + mu ||Z'e||^2

    where L is the Laplacian of the rows' neighbour graph and Z'e is the difference of the domains' mean codes.
    Time is O(n^2 d) for the graph and O(n k^2) a solver step; the model keeps all fitted rows and codes.
    The paper's equations were not available, so this is a reconstruction from its prose.

    References
    ----------
    Meng, Shen, Li and Hu, on transfer locality-constrained linear coding.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.LMLLC(n_atoms=12).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.codes_.shape
    (120, 12)
    """

    penalty: Penalty = "local-l1"
    lam: Positive = 0.01
    sigma: Positive = 1.0
    gamma: NonNegative = 1.0
    n_neighbors: Count = 5
    mu: NonNegative = 1e5


@with_parameters
class LapLLC(_Dictionary):
    """`LMLLC` without the mean discrepancy (mu = 0).

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.LapLLC(n_atoms=12).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    penalty: Penalty = "local-l1"
    lam: Positive = 0.01
    sigma: Positive = 1.0
    gamma: NonNegative = 1.0
    n_neighbors: Count = 5


@with_parameters
class LLC(_Dictionary):
    """`LMLLC` with neither graph nor mean discrepancy, and the penalty of Wang et al., 2010.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.LLC(n_atoms=12).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    penalty: Penalty = "local-l2"
    lam: Positive = 0.01
    sigma: Positive = 1.0


@with_parameters
class TSC(_Dictionary):
    """Transfer sparse coding: `LMLLC` with the plain L1 penalty. Long et al., 2013.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.TSC(n_atoms=12).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    lam: Positive = 0.1
    gamma: NonNegative = 1.0
    n_neighbors: Count = 5
    mu: NonNegative = 1e5


@with_parameters
class GraphSC(_Dictionary):
    """`TSC` without the mean discrepancy. Zheng et al., 2011.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.GraphSC(n_atoms=12).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    lam: Positive = 0.1
    gamma: NonNegative = 1.0
    n_neighbors: Count = 5


@with_parameters
class SC(_Dictionary):
    """Sparse coding: `TSC` with neither graph nor mean discrepancy. Lee, Battle, Raina and Ng, 2007.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.SC(n_atoms=12).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    lam: Positive = 0.1
