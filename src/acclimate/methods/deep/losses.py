"""The losses, as functions of one batch. Rows are samples."""

import torch
from torch import Tensor
from torch.nn import functional as F

_LEAST_NORM = 1e-8
_KERNEL_WIDTHS = 5  # 2, 1, 1/2, 1/4 and 1/8 of the mean squared distance


def cosine_distances(z: Tensor) -> Tensor:
    unit = F.normalize(z, eps=_LEAST_NORM)
    return 1 - unit @ unit.T


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    return (a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * a @ b.T).clamp_min(0)


def entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1)


def certainty_weights(logits: Tensor) -> Tensor:
    weights = 1 + (-entropy(logits.detach())).exp()
    return weights / weights.mean()


def domain_loss(as_source: Tensor, as_target: Tensor, weights: Tensor | None = None) -> Tensor:
    """For a discriminator's logits of "source". Swapping the arguments gives the streams' loss."""
    each = F.softplus(torch.cat([-as_source, as_target]).squeeze(1))
    return 2 * (each if weights is None else each * weights).mean()


def source_geometry(z: Tensor, labels: Tensor, between: float = 1.0) -> Tensor:
    """Draws each class to one direction, at the cosine distance `between` from every other class."""
    distances, same = cosine_distances(z), labels[:, None] == labels
    return _mean_where(distances.square(), same & _pairs(z)) + _mean_where((distances - between).square(), ~same)


def target_geometry(logits: Tensor) -> Tensor:
    return 1 - logits.softmax(1).square().sum(1).mean()


def geometry_consistency(feature_distances: Tensor, data_distances: Tensor, sharpness: float) -> Tensor:
    """Pairs that are nearer than average in the data should be so in the features."""
    pairs = _pairs(feature_distances)
    feature, data = (
        torch.sigmoid(sharpness * (distances - _mean_where(distances.detach(), pairs)))
        for distances in (feature_distances, data_distances)
    )
    return _mean_where((feature - data).square(), pairs)


def mean_discrepancy(zs: Tensor, zt: Tensor, source_weights: Tensor | None = None) -> Tensor:
    """The squared MMD under a sum of Gaussian kernels, with diagonals included."""
    z = torch.cat([zs, zt])
    distances = squared_distances(z, z)
    kernel = total = (distances / (-4 * distances.detach().mean().clamp_min(_LEAST_NORM))).exp()
    for _ in range(_KERNEL_WIDTHS - 1):
        kernel = kernel.square()  # halves the width
        total = total + kernel
    weights = zs.new_ones(len(zs)) if source_weights is None else source_weights
    contrast = torch.cat([weights / weights.sum(), zt.new_full((len(zt),), -1 / len(zt))])
    return contrast @ total @ contrast


def covariance_gap(zs: Tensor, zt: Tensor) -> Tensor:
    """|Cov(zs) - Cov(zt)|^2 / (4 q^2), from inner products of rows, since a batch is narrower than its features."""
    z = torch.cat([(part - part.mean(0)) / (len(part) - 1) ** 0.5 for part in (zs, zt)])
    signs = torch.cat([zs.new_ones(len(zs)), -zt.new_ones(len(zt))])
    return signs @ (z @ z.T).square() @ signs / (4 * z.shape[1] ** 2)


def class_confusion(logits: Tensor, temperature: float) -> Tensor:
    softened = logits / temperature
    probabilities = softened.softmax(1)
    confusion = (probabilities.T * certainty_weights(softened)) @ probabilities
    return 1 - (confusion.diagonal() / confusion.sum(1).clamp_min(_LEAST_NORM)).mean()


def absolute_discrepancy(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).abs().mean()


def sliced_discrepancy(first: Tensor, second: Tensor, directions: Tensor) -> Tensor:
    """`directions` holds one unit vector in each column."""
    ordered = [(directions.T @ probabilities.T).sort().values for probabilities in (first, second)]
    return (ordered[0] - ordered[1]).square().mean()


def neighbourhood_margin(zs: Tensor, ys: Tensor, zt: Tensor, yt: Tensor) -> Tensor:
    """d-SNE: a target row's farthest source row of its class should be nearer, by 1, than any of another."""
    distances, same = squared_distances(zt, zs), yt[:, None] == ys
    farthest = distances.masked_fill(~same, 0).amax(1)
    nearest = distances.masked_fill(same, torch.inf).amin(1)
    return _mean_where((1 + farthest - nearest).relu(), same.any(1) & ~same.all(1))


def information_loss(logits: Tensor) -> Tensor:
    """Low when each row is sure of its class and the batch covers all classes."""
    shares = logits.softmax(1).mean(0)
    return entropy(logits).mean() + (shares * shares.clamp_min(_LEAST_NORM).log()).sum()


def pseudo_label_loss(logits: Tensor) -> Tensor:
    """Each row learns its likeliest class, weighted by the square of that probability.

    Unweighted, the least sure rows would pull hardest, and the classes that are guessed most would take all the rest.
    """
    sureness, labels = logits.detach().softmax(1).max(1)
    return (sureness.square() * F.cross_entropy(logits, labels, reduction="none")).mean()


def reverse_gradient(z: Tensor, strength: float) -> Tensor:
    """`z` on the way forwards; the gradient times -strength on the way back."""
    passed = z.view_as(z)
    passed.register_hook(lambda gradient: -strength * gradient)
    return passed


def _pairs(rows: Tensor) -> Tensor:
    return ~torch.eye(len(rows), dtype=torch.bool, device=rows.device)


def _mean_where(values: Tensor, chosen: Tensor) -> Tensor:
    """0 if nothing is chosen."""
    return (values * chosen).sum() / chosen.sum().clamp_min(1)
