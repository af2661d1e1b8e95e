"""A trained network's layers, and the weights of a fine-tuned backbone."""

from dataclasses import dataclass

import numpy as np

from acclimate.model.parts import Part, Step


@dataclass(frozen=True, eq=False)
class Dense(Step, kind="dense"):
    weights: np.ndarray  # inputs x outputs
    bias: np.ndarray

    def apply(self, X: np.ndarray) -> np.ndarray:
        return X @ self.weights + self.bias

    def widest(self) -> int:
        return len(self.bias)


@dataclass(frozen=True, eq=False)
class BatchNorm(Step, kind="batch-norm"):
    """Kept apart from the layer before it, so that training can carry on from a model file."""

    mean: np.ndarray
    variance: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    floor: float

    def apply(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean) * (self.scale / np.sqrt(self.variance + self.floor)) + self.shift


@dataclass(frozen=True, eq=False)
class Rectify(Step, kind="rectify"):
    def apply(self, X: np.ndarray) -> np.ndarray:
        return np.maximum(X, 0)


@dataclass(frozen=True, eq=False)
class Weights(Part, kind="weights"):
    architecture: str  # "lenet", "transformers", or "module" for one whose code the user supplies
    config: str  # for transformers, the text of config.json
    names: list[str]
    tensors: list[np.ndarray]
