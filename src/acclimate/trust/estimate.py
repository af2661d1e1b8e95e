"""The range of the accuracy, from judges, from labels of the user's choice, or from a random audit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from acclimate.trust.holdout import HeldOut
from acclimate.trust.interval import interval, widened_for_skips
from acclimate.trust.judges import Testimony

Basis = Literal["none", "weak", "judges", "labels", "audit"]
_WIDEST_WITH_VALUE, _WIDEST_AUDIT_WITH_VALUE = 0.2, 0.5


@dataclass(frozen=True)
class FloorWeights:
    """How many errors each sign of trouble may hide. docs/trust.md says how they were chosen."""

    dissent: float = 2.0
    centred_dissent: float = 1.0
    unlikeness: float = 3.0
    thinness: float = 0.6
    full_resemblance: float = 0.5


@dataclass(frozen=True)
class Estimate:
    """Of the accuracy among the target's items that are neither labelled nor rejected."""

    value: float | None  # None where the range is too wide to name one
    low: float
    high: float
    basis: Basis

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2 if self.value is None else self.value


NO_ESTIMATE = Estimate(None, 0.0, 1.0, "none")


def floor(said: Testimony, weights: FloorWeights = FloorWeights()) -> float:
    """The least accuracy that the testimony makes likely.

    Judges that go by nearness to the source fail together when the target looks little like it. Their agreement then
    counts only as far as it survives another guess at the shift, and is borne out by the classes' names. Names that get
    the source right do not go by nearness to it, so their agreement lifts that doubt.
    """
    unlike = max(0.0, 1 - said.resemblance / weights.full_resemblance)
    shared = weights.centred_dissent * unlike * said.centred_dissent + weights.unlikeness * unlike**2 * (1 - said.named)
    errors = (
        weights.dissent * said.dissent + (1 - said.named * said.name_skill) * shared + weights.thinness * said.thinness
    )
    # Even no dissent at all leaves room for a few errors.
    return max(0.0, 1 - errors - 3 / (said.n_distinct + 3))


def from_floor(low: float) -> Estimate:
    """No judge can show that a result is wrong, so the high end is always 1."""
    if 1 - low > _WIDEST_WITH_VALUE:
        return Estimate(None, low, 1.0, "weak")
    return Estimate(1 - (1 - low) / 3, low, 1.0, "judges")


def from_audit(held: HeldOut, n_rest: int, n_skipped: int = 0) -> Estimate:
    """From a random sample. It owes nothing to the judges."""
    value, low, high = interval(held, n_rest)
    low, high = widened_for_skips(low, high, len(held.right), n_skipped)
    return Estimate(value if high - low <= _WIDEST_AUDIT_WITH_VALUE else None, low, high, "audit")


def from_labels(held: HeldOut, predicted: np.ndarray, judged: Estimate) -> Estimate:
    """From labels that may have been chosen in any way. `predicted` has the labels of the unlabelled items.

    They count as a random sample only as far as they look like one. Labels that were chosen to cover the target are
    each missed where they are held out, so the high end also allows for every item that hinges on one.
    """
    value, low, high = interval(held, len(predicted))
    low, high = low * (1 - _atypical_share(held, predicted)), min(1.0, high + held.n_refits * held.instability)
    if value >= judged.low:
        low = max(low, judged.low)
    elif judged.value is not None:  # A user who only corrects mistakes looks just like judges who were wrong.
        high = 1.0
    return Estimate(value if high - low <= _WIDEST_WITH_VALUE else None, low, high, "labels")


def _atypical_share(held: HeldOut, predicted: np.ndarray) -> float:
    """How much of the target the labels pass over, by class or for being unsure, beyond what chance would."""
    n, mix = len(held.right), pd.Series(predicted).value_counts(normalize=True)
    own = pd.Series(held.sample.labels).value_counts(normalize=True).reindex(mix.index, fill_value=0)
    by_chance = np.random.default_rng(0).multinomial(n, mix.to_numpy(), 200) / n
    missed, *usual = np.maximum(mix.to_numpy() - np.vstack([own, by_chance]), 0).sum(axis=1)
    by_class = (missed - np.quantile(usual, 0.8)) / (1 - np.quantile(usual, 0.8) + 1e-9)
    by_confidence = 2 * (held.sample.ranks.mean() - 0.5 - (12 * n) ** -0.5)
    return float(np.clip(max(by_class, by_confidence), 0, 1))
