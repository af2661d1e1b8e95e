"""symm: one learned metric for both domains."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from acclimate.methods.classifiers import fit_head
from acclimate.methods.fewshot.base import FewShotMethod
from acclimate.methods.parameters import (
    Count,
    NonNegative,
    Positive,
    with_parameters,
)
from acclimate.methods.task import Task
from acclimate.model.parts import Step
from acclimate.model.predictor import Predictor
from acclimate.model.steps import GaussianKernel, LinearMap
from acclimate.numerics.eigen import spectrum
from acclimate.numerics.metric import learn_metric
from acclimate.numerics.rows import gaussian_kernel


@with_parameters
class Symm(FewShotMethod):
    """One metric for both domains, in a Gaussian kernel's space; then the nearest source row decides.

    Same-class pairs across the domains should come within the 5th percentile of the starting distances, and the
    others go beyond the 95th, while the metric stays near the identity in LogDet divergence. A solver step takes
    O(n^3) time for the n selected rows.

    Parameters
    ----------
    gamma
        The weight of the constraints.
    sigma
        The kernel's width.
    max_iter
        The most L-BFGS steps.

    References
    ----------
    Saenko, Kulis, Fritz and Darrell, "Adapting visual category models to new domains", 2010.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> few = [label if row % 5 == 0 else -1 for row, label in enumerate(yt)]
    >>> method = acclimate.Symm().fit(*acclimate.stack(Xs, ys, Xt, few))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    gamma: NonNegative = 100.0
    sigma: Positive = 1.0
    max_iter: Count = 200

    _most_rows = 800

    def _fit(self, task: Task) -> Predictor:
        scaled = self._scale(task)
        pairs = self._pairs(task, scaled)
        rows, width = np.vstack([pairs.A, pairs.B]), 0.5 / self.sigma**2
        K = gaussian_kernel(rows, rows, width)
        values, vectors = spectrum(K)
        A, B = np.split(vectors * np.sqrt(values), [len(pairs.A)])
        near, far = np.percentile(2 - 2 * K[np.triu_indices(len(K), 1)], [5, 95])
        G, self.n_iter_, converged = learn_metric(A, B, pairs.same, (near, far), self.gamma, self.max_iter)
        if not converged:
            warnings.warn("symm stopped at max_iter, before it converged.", ConvergenceWarning, stacklevel=2)
        # What a new row has outside the fitted rows' span adds the same to all its distances, so it is dropped.
        steps: list[Step] = [GaussianKernel(rows, width), LinearMap(vectors / np.sqrt(values) @ G)]
        head = fit_head("1nn", A @ G, pairs.ya, task.n_classes)
        return Predictor(scaled.source_steps + steps, scaled.target_steps + steps, head)
