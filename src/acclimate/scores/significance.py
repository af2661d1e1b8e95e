"""Whether a difference between two methods' scores is more than chance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

LEVEL = 0.05


def mcnemar(first: Any, second: Any) -> float:
    """The exact two-sided p of whether each of the same items is right under two methods."""
    wins, losses = int(np.sum(first & ~second)), int(np.sum(second & ~first))
    return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0


def wilcoxon(first: Any, second: Any) -> float:
    """The two-sided p of the signed-rank test on paired scores. A pair that repeats exactly counts once."""
    pairs = np.unique(np.column_stack([first, second]), axis=0)
    differences = (pairs[:, 0] - pairs[:, 1]).round(12)
    return float(stats.wilcoxon(differences[differences != 0]).pvalue) if differences.any() else 1.0


def holm(p: Sequence[float], n_tests: int) -> np.ndarray:
    """The smallest p of `n_tests`, raised so that a level holds for all of them together."""
    order = np.argsort(p)
    raised = np.maximum.accumulate(np.asarray(p)[order] * (n_tests - np.arange(len(p))))
    return np.minimum(raised, 1)[np.argsort(order)]
