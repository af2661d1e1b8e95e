"""Methods that follow the path from the source's subspace to the target's: GFK and SGF."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.cross_decomposition import PLSRegression

from acclimate.methods.parameters import (
    COUNT,
    Count,
    TwoOrMore,
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled
from acclimate.methods.subspace.base import Maps, SubspaceMethod
from acclimate.methods.subspace.projections import joint_pca, own_pca
from acclimate.methods.task import Task
from acclimate.model.parts import Step
from acclimate.model.steps import LinearMap, Standardise, UnitLength
from acclimate.numerics.geodesic import agreeing_dimension, flow_factor, sample_path
from acclimate.numerics.threads import for_both


class _Geodesic(SubspaceMethod):
    n_components: int | str

    def _ends(self, scaled: Scaled) -> tuple[np.ndarray, np.ndarray]:
        automatic = self.n_components == "auto"
        most: Any = max(1, scaled.Xs.shape[1] // 2) if automatic else self.n_components
        COUNT.check("n_components", most)
        (_, Ps), (_, Pt) = for_both(partial(own_pca, k=most), scaled.Xs, scaled.Xt)
        k = agreeing_dimension(Ps, Pt, joint_pca(scaled, most)[1]) if automatic else min(Ps.shape[1], Pt.shape[1])
        self.n_components_ = k
        return Ps[:, :k], Pt[:, :k]


@with_parameters
class GFK(_Geodesic):
    """Geodesic flow kernel: the inner product averaged over every subspace between the two domains' own.

    Rows map to X W, where W W' is the integral of the projections along the path. O(n d^2) time.
    See `SubspaceMethod`.

    Parameters
    ----------
    n_components : the subspaces' dimension; "auto" chooses it by the subspace disagreement measure.
    normalize : scale the mapped rows to unit length.

    References
    ----------
    Gong, Shi, Sha and Grauman, "Geodesic flow kernel for unsupervised domain adaptation", 2012.
    """

    n_components: int | str = 20
    normalize: bool = False

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        steps: list[Step] = [LinearMap(flow_factor(*self._ends(scaled)))]
        if self.normalize:
            steps.append(UnitLength())
        return steps, steps


@with_parameters
class SGF(_Geodesic):
    """Sampled geodesic flow: projections onto evenly spaced subspaces along the path, side by side.

    O(n d^2) time. A reconstruction: the article was not available. See `SubspaceMethod`.

    Parameters
    ----------
    n_components : as for `GFK`.
    n_subspaces : how many, both ends included.
    pls_components : if set, partial least squares on the source labels then reduces to this many.

    References
    ----------
    Gopalan, Li and Chellappa, "Domain adaptation for object recognition: an unsupervised approach", 2011.
    """

    n_components: int | str = 20
    n_subspaces: TwoOrMore = 10
    pls_components: Count | None = None

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        path = sample_path(*self._ends(scaled), self.n_subspaces)
        steps: list[Step] = [LinearMap(path)]
        if self.pls_components is not None:
            Z = scaled.Xs @ path
            pls = PLSRegression(min(self.pls_components, int(np.linalg.matrix_rank(Z))), scale=False, max_iter=5000)
            pls.fit(Z, np.eye(task.n_classes)[task.ys])
            steps += [Standardise(Z.mean(axis=0)), LinearMap(pls.x_rotations_)]
        return steps, steps
