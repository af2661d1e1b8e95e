"""The head of a model that has more classes than its target held."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Head, Step, run_steps
from acclimate.numerics.rows import softmax

_NEVER = 1e4


@dataclass(frozen=True, eq=False)
class WidenedHead(Head, kind="widened"):
    """A fitted class scores its log probability. Any other scores a first belief's lead over those, less a bar."""

    steps: list[Step]
    head: Head
    placing: np.ndarray  # the head's classes x all classes, with a 1 in each row
    belief: Head  # of all classes
    bars: np.ndarray

    def scores(self, X: np.ndarray) -> np.ndarray:
        fitted = softmax(self.head.logits(self.head.scores(run_steps(self.steps, X))))
        absent, believed = 1 - self.placing.sum(axis=0), self.belief.scores(X)
        leads = believed - (believed - _NEVER * absent).max(axis=1, keepdims=True)
        return np.log(np.maximum(fitted, 1e-30)) @ self.placing + absent * (leads - self.bars)
