"""The base of all plans, and what they are told about the run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.methods.deep.batches import SOURCE, Batch, Loader
from acclimate.methods.deep.loop import Losses, Optimiser, Stage, Update
from acclimate.methods.deep.networks import Encoder, HalfDropout, Trunk, perceptron

WARM_UP_SHARE = 0.4


@dataclass(frozen=True)
class Setup:
    trunk: nn.Module  # the identity, on frozen features
    scaling: nn.Module
    trunk_width: int
    width: int
    n_classes: int
    steps: int
    rate: float
    source_labels: np.ndarray | None
    target_rows: np.ndarray  # frozen features, or LeNet's pixels
    has_labels: bool  # of target items

    @property
    def end_to_end(self) -> bool:
        return isinstance(self.trunk, Trunk)

    @property
    def hidden_width(self) -> int:
        """Of discriminators and decoders. A narrow one keeps a fit on frozen features to seconds."""
        return 500 if self.end_to_end else 128

    def dropout(self) -> nn.Module:
        return nn.Dropout() if self.end_to_end else HalfDropout()  # Beside a backbone, its cost does not show.

    @property
    def warm_up_steps(self) -> int:
        return max(1, round(WARM_UP_SHARE * self.steps))

    @property
    def adaptation_steps(self) -> int:
        return max(1, self.steps - self.warm_up_steps)


class Plan(nn.Module):
    """An encoder and a classifier, trained on the source alone. `method` is the estimator, with its parameters."""

    def __init__(self, method: Any, setup: Setup) -> None:
        super().__init__()
        self.method, self.setup = method, setup
        neck = nn.Sequential(nn.Linear(setup.trunk_width, setup.width), *self.after_bottleneck())
        self.encoder = Encoder(setup.trunk, setup.scaling, neck)
        self.classifier = self.make_classifier()
        self.add_modules()

    def after_bottleneck(self) -> list[nn.Module]:
        return [nn.BatchNorm1d(self.setup.width), nn.ReLU(), self.setup.dropout()]

    def make_classifier(self) -> nn.Module:
        return nn.Linear(self.setup.width, self.setup.n_classes)

    def add_modules(self) -> None:
        """Whatever the method needs besides the encoder and the classifier."""

    def for_target(self) -> Encoder:
        return self.encoder

    def stages(self) -> list[Stage]:
        return [self.on_source("training", self.setup.steps)]

    def finish(self, loader: Loader) -> None:
        """Whatever is measured once training has ended."""

    def on_source(self, name: str, steps: int) -> Stage:
        def losses(batch: Batch) -> Losses:
            return self.source_losses(self.encoder(batch.inputs), batch.labels["source"])

        return Stage(name, steps, SOURCE, [Update(losses, [self.encoder, self.classifier])], self.source_optimiser())

    def source_losses(self, z: Tensor, labels: Tensor) -> Losses:
        return {"classification": F.cross_entropy(self.classifier(z), labels)}

    def source_optimiser(self) -> Optimiser:
        return Optimiser(self.setup.rate)

    def make_discriminator(self, width: int) -> nn.Module:
        return perceptron(width, self.setup.hidden_width, self.setup.hidden_width, 1)
