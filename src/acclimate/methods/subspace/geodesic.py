"""Methods that follow the path from the source's subspace to the target's: GFK and SGF."""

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
    """Follows the shortest path from the source's principal subspace to the target's.

    Parameters
    ----------
    n_components
        The subspaces' dimension; "auto" chooses it by the subspace disagreement measure.

    Attributes
    ----------
    n_components_
        The dimension that was used.
    """

    n_components: int | str

    def _ends(self, scaled: Scaled) -> tuple[np.ndarray, np.ndarray]:
        automatic = self.n_components == "auto"
        most: Any = max(1, scaled.Xs.shape[1] // 2) if automatic else self.n_components
        COUNT.check("n_components", most)
        (_, Ps), (_, Pt) = for_both(own_pca, (scaled.Xs, most), (scaled.Xt, most))
        k = agreeing_dimension(Ps, Pt, joint_pca(scaled, most)[1]) if automatic else min(Ps.shape[1], Pt.shape[1])
        self.n_components_ = k
        return Ps[:, :k], Pt[:, :k]


@with_parameters
class GFK(_Geodesic):
    """Geodesic flow kernel: the inner product averaged over every subspace between the two domains' own.

    Rows map to X W, where W W' is the integral of the projections along the path. O(n d^2) time.

    References
    ----------
    Gong, Shi, Sha and Grauman, "Geodesic flow kernel for unsupervised domain adaptation", 2012.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.GFK(n_components=2).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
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

    O(n d^2) time. A reconstruction: the article was not available.

    Parameters
    ----------
    n_subspaces
        How many subspaces are sampled, both ends included.
    pls_components
        If set, partial least squares on the source labels then reduces the rows to this many.

    References
    ----------
    Gopalan, Li and Chellappa, "Domain adaptation for object recognition: an unsupervised approach", 2011.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.SGF(n_components=2, n_subspaces=4).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.transform(Xt).shape
    (60, 8)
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
