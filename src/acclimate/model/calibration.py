"""How far a model's answers can be believed: the limits on its confidence, and its test for strangers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acclimate.model.arrays import in_blocks, nearest, take, two_largest
from acclimate.model.parts import Part
from acclimate.numerics.rows import softmax, squared_lengths

NEVER = 1e30  # a lead that no item has; JSON cannot hold infinity
_LARGEST_LEAD = 1e12


@dataclass(frozen=True, eq=False)
class Novelty(Part, kind="novelty"):
    """A row is novel if it is further than `radius` from the mean of every group, or flatter than `least_contrast`."""

    means: np.ndarray  # int8, in units of `step` about `centre`
    centre: np.ndarray
    step: np.ndarray
    radius: float
    least_contrast: float  # the deviation among a row's own values, which is near 0 for the pixels of a blank picture

    @property
    def group_means(self) -> np.ndarray:
        return self.centre + self.means * self.step

    @cached_property
    def _pool(self) -> np.ndarray:
        return (self.means * self.step / self.radius).astype(np.float32)

    def offsets(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the nearest mean to each row, in radii; and which mean that is."""
        Z = np.clip((X - self.centre) / self.radius, -1e6, 1e6).astype(np.float32)
        groups = nearest(Z, self._pool, 1)[0][:, 0]
        return Z - take(self._pool, groups), groups

    def strangeness(self, X: np.ndarray) -> np.ndarray:
        """Each row's distance to the nearest mean, in radii. It is above 1 for a novel row."""

        def of(block: np.ndarray) -> np.ndarray:
            # Distances from inner products are inexact, and would depend on the rest of the batch.
            distances = np.sqrt(squared_lengths(self.offsets(block)[0])).astype(np.float64)
            return np.where(block.std(axis=1) < self.least_contrast, np.maximum(distances, 2), distances)

        return in_blocks(of, X, X.shape[1])


@dataclass(frozen=True)
class Beliefs:
    probabilities: np.ndarray  # rows x classes, if the item is of one of them
    familiarity: np.ndarray  # the chance that it is: 1 unless it is novel
    review: np.ndarray
    given: np.ndarray  # whether the label is the user's own

    @property
    def novel(self) -> np.ndarray:
        return self.familiarity < 1

    @property
    def confidences(self) -> np.ndarray:
        """The chance that each class is the right one."""
        return self.probabilities * self.familiarity[:, None]


@dataclass(frozen=True, eq=False)
class Calibration(Part, kind="calibration"):
    """The defaults are for a model that was never assessed, whose probabilities are its method's own."""

    trust: float = 1.0  # the weight of the method's probabilities; the rest is spread evenly over the classes
    least_lead: float | None = None  # below it an item is for review; None if that is left to `doubtful_lead`
    target_accuracy: float | None = None  # that the items not marked for review are promised to have
    novelty: Novelty | None = None
    # From format 4 on, to judge a batch:
    class_counts: np.ndarray | None = None  # how many of the target's items got each label
    whole_target: Novelty | None = None  # of all its items and no others, where `novelty` is not

    def beliefs(
        self, X: np.ndarray, logits: np.ndarray, sharpness: float, labelled: np.ndarray, rejected: np.ndarray
    ) -> Beliefs:
        """The rows that the user `labelled` are beyond doubt."""
        strangeness = np.where(labelled, 0, self.novelty.strangeness(X) if self.novelty else 0)
        familiarity = np.where(strangeness > 1, 0.5 / np.clip(strangeness, 1, 4) ** 4, 1)
        probabilities = tempered(logits, sharpness, np.where(labelled, 1, self.trust * familiarity)[:, None])
        least_lead = doubtful_lead(sharpness) if self.least_lead is None else self.least_lead
        doubtful = rejected | (familiarity < 1) | (leads(logits) < least_lead)
        return Beliefs(probabilities, familiarity, doubtful & ~labelled, labelled)


def tempered(logits: np.ndarray, sharpness: float, trust: np.ndarray | float) -> np.ndarray:
    return trust * softmax(sharpness * logits) + (1 - trust) / logits.shape[1]


def leads(logits: np.ndarray) -> np.ndarray:
    """How far each row's best logit is ahead of its second. No calibration changes their order."""
    if logits.shape[1] < 2:
        return _LARGEST_LEAD * np.ones_like(logits[:, 0])
    best = two_largest(logits)
    return np.minimum(best[:, 0] - best[:, 1], _LARGEST_LEAD)


def doubtful_lead(sharpness: float) -> float:
    """With less, the second choice is over half as likely as the first."""
    return float(np.log(2)) / sharpness
