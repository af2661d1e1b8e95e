"""What a user's labels say about the guesses that were made without them."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.graph import Graph
from acclimate.methods.auto.members import Member
from acclimate.methods.auto.space import kernel_features
from acclimate.model.heads import LinearHead, MappedHead
from acclimate.model.parts import run_steps
from acclimate.numerics.rows import nonzero, softmax, spread_sample, squared_lengths
from acclimate.numerics.self_training import smooth
from acclimate.numerics.threads import numpy_threads_only

_LEAST_PROBABILITY = 1e-3
_FEW_LABELS = 5  # with one more for each class, they say half as much of the whole target as many do
_ROWS_FOR_HEAD = 5000


@dataclass(frozen=True)
class Lesson:
    probabilities: np.ndarray
    weights: np.ndarray  # of each guess; they fall, even below 0, as the labels contradict it
    correction: Member  # the logits that the labels add


def learn_from_labels(
    guesses: list[np.ndarray], weights: np.ndarray, given: np.ndarray, graph: Graph, constants: Constants
) -> Lesson:
    """Logistic regression on the labelled rows, which starts from the weighted sum of the guesses' log probabilities.

    It can reweigh the guesses, favour a class, and correct a region of the graph. Each has a Gaussian prior. The first
    two act on the whole target, so their priors widen only as labels accumulate.
    """
    labelled, n_classes = np.flatnonzero(given >= 0), guesses[0].shape[1]
    offsets = np.log(np.stack(guesses, axis=-1) + _LEAST_PROBABILITY)
    offsets -= offsets.mean(axis=1, keepdims=True)
    steps = kernel_features([graph.rows])
    plain = run_steps(steps, graph.rows)
    local = smooth(plain - plain.mean(axis=0), graph.walk, np.full(len(plain), constants.far_smoothing * graph.worth))
    breadth = len(labelled) / (len(labelled) + _FEW_LABELS + n_classes)
    local *= constants.label_reach * breadth**0.5 / nonzero(np.sqrt(squared_lengths(local).mean()))
    features = np.column_stack([local, np.full(len(local), breadth * constants.label_reach)])
    truth = np.eye(n_classes)[given[labelled]]
    their_offsets, their_features = offsets[labelled], features[labelled]

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weights + breadth * values[: len(weights)], values[len(weights) :].reshape(-1, n_classes)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        mixing, coefficients = unpack(values)
        logs = log_softmax(their_offsets @ mixing + their_features @ coefficients, axis=1)
        errors = np.exp(logs) - truth
        slopes = breadth * np.einsum("ic,icm->m", errors, their_offsets), (their_features.T @ errors).ravel()
        return values @ values / 2 - np.vdot(logs, truth), values + np.concatenate(slopes)

    with numpy_threads_only():
        start = np.zeros(len(weights) + features.shape[1] * n_classes)
        mixing, coefficients = unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100}).x)
    correction = features @ coefficients
    # A new row is not in the graph, so its correction comes from a fit to the kernel features alone.
    sample = spread_sample(graph.rows, _ROWS_FOR_HEAD)
    head = MappedHead([*graph.steps, *steps], LinearHead.fitted_to(plain[sample], correction[sample]))
    probabilities = softmax(offsets @ mixing + correction)
    probabilities[labelled] = truth
    return Lesson(probabilities, mixing, Member("labels", head, correction, 1.0))
