"""A finished fit, with the rows that it is judged on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from acclimate.workflow.features import Features
from acclimate.workflow.model import Model


@dataclass(frozen=True)
class Fit:
    model: Model
    sources: list[Features]  # none, when a saved network was adapted
    target: Features  # from the backbone as it was before any fine-tuning, like the sources
    Xt: np.ndarray  # the target's rows as the model takes them
    given: list[str]  # the user's label for each target item, or ""
    unadapted: Callable[[], np.ndarray] | None  # the target rows' labels with no adaptation
    notes: list[str]
    feature_seconds: float
