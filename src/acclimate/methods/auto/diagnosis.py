"""What kind of target this is, judged from the two passes and no target labels."""

from enum import Enum

import numpy as np
from scipy.stats import entropy

from acclimate.methods.auto.passes import Outcome
from acclimate.methods.space import Graph, Rows
from acclimate.numerics.rows import class_means

LEAST_ROWS_A_CLASS, MANY_CLASSES = 5, 10
_TIDY = 0.1  # the share of neighbours with another label


class Kind(Enum):
    """Each value is what the summary says."""

    EVEN = "The target seems to hold all classes in similar numbers, so they were balanced."
    UNEVEN = "The target's classes may be uneven, so labels were changed only where two passes agreed."
    SORTED = "The unadapted classifier already follows the target's natural groups, so it was kept."
    UNSHIFTED = "The target looks like the source, so the unadapted classifier was kept."
    AMBIGUOUS = (
        "The shift is larger than the differences between classes, and the classes may be uneven. Adapting could do "
        "harm, so the unadapted classifier was kept. Give a few --labels, or --param mix=even if the classes are even."
    )


def diagnose(rows: Rows, graph: Graph, cautious: Outcome, even: Outcome, likeness: float, unknown: int | None) -> Kind:
    """`likeness` is that of the even pass's groups to the source's classes."""
    ns, nt, shift = len(rows.Xs), len(rows.Xt), np.sum(cautious.shift**2)
    has_labels = (rows.given >= 0).any()
    by_chance = min(1.4 / ns + 1.4 / nt, 0.04) * rows.Xt.var(axis=0).sum()
    if shift < by_chance and nt <= 2 * ns and not has_labels:
        return Kind.UNSHIFTED

    n_classes = max(len({*rows.ys, *rows.given} - {-1, unknown}), 1)
    first, second = (classes_in_effect(outcome.labels) / n_classes for outcome in (cautious, even))
    unadapted_cut, cautious_cut = (_cuts(graph, labels)[0] for labels in (rows.anchor.argmax(axis=1), cautious.labels))
    cut, cut_of_a_class = _cuts(graph, even.labels)
    # Few classes look filled by chance more easily than many, so they must show more.
    filled = first >= min(0.5 + 1.5 / n_classes, 0.9) and second >= 0.78
    # Forcing an uneven target to be even cuts through its natural groups, and leaves small classes of scattered rows.
    natural = cut <= 1.1 * cautious_cut + 0.01 and cut_of_a_class <= 1.7 * cut + 0.01 and unadapted_cut <= 0.5
    plainly_even = second >= 0.9 and cut <= 0.02
    tidier = cut < (0.85 if has_labels else 0.65) * unadapted_cut  # If not, there is little to gain by the risk.
    means, counts = class_means(rows.Xs, rows.ys, rows.anchor.shape[1])
    spread = means[counts > 0].var(axis=0).sum()
    far = shift > spread and unadapted_cut > _TIDY
    likely_even = filled and natural and (n_classes >= MANY_CLASSES or not far)
    if nt >= LEAST_ROWS_A_CLASS * n_classes and likeness >= 0.25 and tidier and (likely_even or plainly_even):
        return Kind.EVEN
    if has_labels:
        return Kind.UNEVEN
    if unadapted_cut <= _TIDY and cautious_cut >= 0.85 * unadapted_cut:
        return Kind.SORTED
    return Kind.AMBIGUOUS if far and (first < 0.7 or shift > 2 * spread) else Kind.UNEVEN


def classes_in_effect(labels: np.ndarray) -> float:
    """The number of equally common classes that would have the same entropy."""
    return float(np.exp(entropy(np.bincount(labels))))


def _cuts(graph: Graph, labels: np.ndarray) -> tuple[float, float]:
    """The share of a row's neighbours that have another label: its mean over rows, and over classes."""
    edges, counts = graph.walk.tocoo(), np.bincount(labels)
    lost = np.bincount(labels[edges.row], edges.data * (labels[edges.row] != labels[edges.col]), len(counts))
    return float(lost.sum() / len(labels)), float(np.mean(lost[counts > 0] / counts[counts > 0]))
