"""A network's layers, with a path around them."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Step, run_steps


@dataclass(frozen=True, eq=False)
class Shortcut(Step, kind="shortcut"):
    """The columns that `layers` make of a row, and then those that `skip` makes of it."""

    layers: list[Step]
    skip: list[Step]

    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([run_steps(self.layers, X), run_steps(self.skip, X)])

    def widest(self) -> int:
        return max(step.widest() for step in self.layers)
