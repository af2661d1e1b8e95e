"""HFA: an SVM on augmented features."""

import numpy as np
from scipy.linalg import block_diag

from acclimate.methods.classifiers import SVM_SHARPNESS, kernel_svm
from acclimate.methods.fewshot.base import FewShotMethod
from acclimate.methods.parameters import (
    NonNegative,
    Positive,
    with_parameters,
)
from acclimate.methods.task import Task
from acclimate.model.heads import LinearHead
from acclimate.model.predictor import Predictor
from acclimate.model.steps import GaussianKernel, LinearMap
from acclimate.numerics.rows import mean_squared_distance


@with_parameters
class HFA(FewShotMethod):
    """Heterogeneous feature augmentation, for domains that may have different features.

    Its convex form, a minimum over a transformation H with tr(H) <= lam of an SVM's dual, is solved exactly by
    one ordinary SVM a class on the kernel (1 + lam) blockdiag(KA, KB). So the source acts only through the
    biases, and the result is close to an SVM on the labelled target rows alone.

    Parameters
    ----------
    lam
        The bound on the transformation.
    C
        The SVM's cost.

    References
    ----------
    Duan, Xu and Tsang, "Learning with augmented features for heterogeneous domain adaptation", 2012.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> Xt = Xt[:, :6]  # The target has other features.
    >>> few = [label if row % 5 == 0 else -1 for row, label in enumerate(yt)]
    >>> method = acclimate.HFA().fit(*acclimate.stack(Xs, ys, Xt, few))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    lam: NonNegative = 100.0
    C: Positive = 1.0

    mixed_widths = True

    def _fit(self, task: Task) -> Predictor:
        scaled = self._scale(task)
        pairs = self._pairs(task, scaled)
        real = np.isin(pairs.ya, task.ys)  # Stand-ins are of no use to an SVM.
        A, ya = pairs.A[real], pairs.ya[real]
        source, target = (GaussianKernel(X, 1 / mean_squared_distance(X)) for X in (A, pairs.B))
        K = (1 + self.lam) * block_diag(source.apply(A), target.apply(pairs.B))
        coefficients, bias = kernel_svm(K, np.concatenate([ya, pairs.yb]), task.n_classes, self.C)
        of_source, of_target = np.split((1 + self.lam) * coefficients, [len(A)])
        return Predictor(
            [*scaled.source_steps, source, LinearMap(of_source)],
            [*scaled.target_steps, target, LinearMap(of_target)],
            LinearHead(np.eye(task.n_classes), bias, SVM_SHARPNESS),
        )
