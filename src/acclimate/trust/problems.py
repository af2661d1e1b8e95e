"""Faults in the data that a user can act on."""

import numpy as np

from acclimate.data.domain import UNKNOWN
from acclimate.numerics.neighbours import nearest_others
from acclimate.numerics.rows import class_sums, row_keys, unit_rows
from acclimate.trust.survey import Survey

_NEIGHBOURS = 5
_ROWS_TO_EXPECT, _SHARE_IF_ABSENT = 5, 0.15


def absent_classes(classes: list[str], predicted: np.ndarray, confidence: np.ndarray) -> list[str]:
    """Those with hardly any sure prediction, in a target large enough to have shown them."""
    names, counts = np.unique(predicted[(confidence >= 0.5) & (predicted != UNKNOWN)], return_counts=True)
    if not classes or counts.sum() < _ROWS_TO_EXPECT * len(classes) / 2:
        return []
    return sorted(set(classes) - {UNKNOWN, *names[counts > _SHARE_IF_ABSENT * counts.sum() / len(classes)].tolist()})


def duplicates(*matrices: np.ndarray) -> list[np.ndarray]:
    """Groups of equal rows, numbered through all the matrices. The largest group is first."""
    keys = np.concatenate([row_keys(X) for X in matrices])
    order = np.argsort(keys, kind="stable")
    _, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    groups = [order[start : start + count] for start, count in zip(starts[counts > 1], counts[counts > 1], strict=True)]
    return sorted(groups, key=lambda group: (-len(group), group[0]))


def suspect_labels(view: Survey) -> list[tuple[int, str]]:
    """Source rows whose neighbours and nearest class mean all name one other class, with it. The surest is first."""
    if len(view.source) <= _NEIGHBOURS:
        return []
    classes, codes = np.unique(view.ys, return_inverse=True)
    sums, counts = class_sums(view.Zs, codes, len(classes))
    similarity, each = view.Zs @ unit_rows(sums).T, np.arange(len(codes))
    similarity[each, codes] = np.sum(view.Zs * unit_rows(sums[codes] - view.Zs), axis=1)  # its class without itself
    best = similarity.argmax(axis=1)
    unanimous = (codes[nearest_others(view.Zs, _NEIGHBOURS)[0]] == best[:, None]).all(axis=1)
    suspects = np.flatnonzero(unanimous & (best != codes) & (counts[codes] > 2) & (view.ys != UNKNOWN))
    margins = (similarity[each, best] - similarity[each, codes])[suspects]
    return [(int(view.source[row]), str(classes[best[row]])) for row in suspects[np.argsort(-margins)]]
