"""What a user's labels say about the guesses that were made without them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.graph import Graph
from acclimate.methods.auto.members import Member
from acclimate.methods.auto.space import kernel_features
from acclimate.methods.auto.training import Rows
from acclimate.model.heads import LinearHead, MappedHead, SummedHead
from acclimate.model.parts import run_steps
from acclimate.numerics.rows import nonzero, softmax, spread_sample, squared_lengths, unit_rows
from acclimate.numerics.self_training import smooth
from acclimate.numerics.threads import numpy_threads_only

_LEAST_PROBABILITY, _LEAST_TRUST = 0.02, 0.02
_FEW_LABELS = 5  # with one more for each class, they say half as much of the whole target as many do
_BENEFIT_OF_DOUBT = 2  # labels
_ROWS_FOR_HEAD = 5000
# What may be wrong with the guesses: little, regions of the graph, or the boundaries between classes. Each gives the
# reach of a label over the graph and along the classes' directions, as shares of `label_reach`.
_FAULTS = (0.3, 0.15), (1.5, 0.15), (0.4, 1.2)


@dataclass(frozen=True)
class Lesson:
    probabilities: np.ndarray
    trust: float  # from nearly 0 to 1, in the source; it falls as the labels contradict the guesses
    breadth: float  # from 0 to 1, how far the labels speak for the whole target
    correction: Member  # the logits that the labels add


@dataclass(frozen=True)
class Regression:
    weights: np.ndarray  # of the offsets
    coefficients: np.ndarray  # of the features
    log_evidence: float


def learn_from_labels(
    guesses: list[np.ndarray],
    weights: np.ndarray,
    rows: Rows,
    names: LinearHead | None,
    graph: Graph,
    constants: Constants,
) -> Lesson:
    """Logistic regression on the labelled rows, which starts from the weighted sum of the guesses' log probabilities.

    It can reweigh the guesses, favour a class, correct a region of the graph, and move a boundary. It is fitted under
    a prior for each kind of fault, and each result counts by how well its prior foretold the labels. So labels that
    bear the guesses out change little.
    """
    labelled = np.flatnonzero(rows.given >= 0)
    truth = np.eye(rows.n_classes)[rows.given[labelled]]
    offsets = np.log(np.stack(guesses, axis=-1) + _LEAST_PROBABILITY)
    offsets -= offsets.mean(axis=1, keepdims=True)
    steps = kernel_features([graph.rows])
    kernel = run_steps(steps, graph.rows)
    regions = smooth(
        kernel - kernel.mean(axis=0), graph.walk, np.full(len(kernel), constants.far_smoothing * graph.worth)
    )
    directions = _class_directions(rows, names)
    blocks = [regions, (rows.Xt - rows.target_mean) @ directions, np.ones((len(regions), 1))]
    features, widths = np.hstack(blocks), [block.shape[1] for block in blocks]
    sizes = nonzero(np.sqrt([squared_lengths(block).mean() for block in blocks]))

    # What acts on the whole target has a prior that widens only as labels accumulate.
    breadth = len(labelled) / (len(labelled) + _FEW_LABELS + rows.n_classes)
    fits = []
    for fault in _FAULTS:
        reaches = constants.label_reach * np.append(breadth**0.5 * np.array(fault), breadth)
        deviations = np.repeat(reaches / sizes, widths)
        fits.append(regress(offsets[labelled], weights, breadth, features[labelled], deviations, truth))
    shares = softmax(np.array([[fit.log_evidence for fit in fits]]))[0]
    trust = _skill((offsets[labelled] @ weights).argmax(axis=1) == rows.given[labelled], rows.n_classes)
    weights = np.average([fit.weights for fit in fits], 0, shares)
    coefficients = np.average([fit.coefficients for fit in fits], 0, shares)
    of_regions, of_directions, bias = np.split(coefficients, np.cumsum(widths[:2]))

    # A new row is not in the graph, so that part of its correction comes from a fit to the kernel features alone.
    sample = spread_sample(graph.rows, _ROWS_FOR_HEAD)
    regional = MappedHead([*graph.steps, *steps], LinearHead.fitted_to(kernel[sample], regions[sample] @ of_regions))
    linear = LinearHead(directions @ of_directions, bias[0] - rows.target_mean @ directions @ of_directions)
    correction = Member("labels", SummedHead([regional, linear], np.ones(2)), features @ coefficients, 1.0)
    probabilities = softmax(offsets @ weights + correction.logits)
    probabilities[labelled] = truth
    return Lesson(probabilities, trust, breadth, correction)


def _skill(right: np.ndarray, n_classes: int) -> float:
    """How far the guesses get from chance to perfect on the labelled rows, if a few more had been right."""
    by_chance = len(right) / n_classes
    return max(
        float(right.sum() - by_chance + _BENEFIT_OF_DOUBT) / (len(right) - by_chance + _BENEFIT_OF_DOUBT), _LEAST_TRUST
    )


def _class_directions(rows: Rows, names: LinearHead | None) -> np.ndarray:
    """Columns along which the source's class means, or the names, differ. There are no more than the rows' width."""
    sets = [rows.source_means, *([names.weights.T] if names else [])]
    return np.linalg.qr(np.vstack([unit_rows(own - own.mean(axis=0)) for own in sets])).R.T


def regress(
    offsets: np.ndarray,
    start: np.ndarray,
    slack: float,
    features: np.ndarray,
    deviations: np.ndarray,
    truth: np.ndarray,
) -> Regression:
    """The likeliest logits `offsets @ weights + features @ coefficients`, and Laplace's approximation of the evidence.

    The Gaussian priors put the weights within `slack` of `start`, and each feature's coefficients within its deviation
    of 0. The approximation keeps the curvature's diagonal, on the features' principal axes.
    """
    axes = np.linalg.svd(features * deviations, full_matrices=False).Vh.T * deviations[:, None]
    Z, n_classes = features @ axes, truth.shape[1]

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return start + slack * values[: len(start)], values[len(start) :].reshape(-1, n_classes)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, coefficients = unpack(values)
        logs = log_softmax(offsets @ weights + Z @ coefficients, axis=1)
        errors = np.exp(logs) - truth
        slopes = slack * np.einsum("ic,icm->m", errors, offsets), (Z.T @ errors).ravel()
        return values @ values / 2 - np.vdot(logs, truth), values + np.concatenate(slopes)

    with numpy_threads_only():
        zeros = np.zeros(len(start) + Z.shape[1] * n_classes)
        best = minimize(loss, zeros, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    weights, coefficients = unpack(best.x)
    chances = softmax(offsets @ weights + Z @ coefficients)
    curvature = (Z**2).T @ (chances * (1 - chances))
    return Regression(weights, axes @ coefficients, -best.fun - np.log1p(curvature).sum() / 2)
