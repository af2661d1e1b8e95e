"""Two classifiers learn to disagree on the target, and the encoder learns to make them agree."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.methods.deep import losses
from acclimate.methods.deep.batches import SOURCE, TARGET, Batch
from acclimate.methods.deep.loop import Losses, Optimiser, Stage, Update
from acclimate.methods.deep.networks import Committee, perceptron
from acclimate.methods.deep.plans.base import Plan

_HEAD_WIDTH = 128


class MCD(Plan):
    def after_bottleneck(self) -> list[nn.Module]:
        return [nn.ReLU()]  # Its updates see one domain at a time, which batch statistics would tell apart.

    def make_classifier(self) -> nn.Module:
        return Committee([perceptron(self.setup.width, _HEAD_WIDTH, self.setup.n_classes) for _ in range(2)])

    def source_losses(self, z: Tensor, labels: Tensor) -> Losses:
        return {"classification": sum(F.cross_entropy(head(z), labels) for head in self.classifier.members)}

    def source_optimiser(self) -> Optimiser:
        return Optimiser(self.setup.rate, (0.9, 0.999))

    def stages(self) -> list[Stage]:
        updates = [
            Update(self.learn_source, [self.encoder, self.classifier]),
            Update(self.disagree, [self.classifier]),
            Update(self.agree, [self.encoder], repeat=self.method.encoder_steps),
        ]
        return [Stage("adaptation", self.setup.steps, SOURCE + TARGET, updates, self.source_optimiser())]

    def learn_source(self, batch: Batch) -> Losses:
        return self.source_losses(self.encoder(batch.of("source")), batch.labels["source"])

    def disagree(self, batch: Batch) -> Losses:
        with torch.no_grad():
            zs = self.encoder(batch.of("source"))
        batch.kept["target"] = zt = self.encoder(batch.of("target"))
        return self.source_losses(zs, batch.labels["source"]) | {"disagreement": -self.disagreement(zt.detach())}

    def agree(self, batch: Batch) -> Losses:
        zt = batch.kept.pop("target") if batch.kept else self.encoder(batch.of("target"))
        return {"discrepancy": self.disagreement(zt)}

    def disagreement(self, z: Tensor) -> Tensor:
        # Both discrepancies shrink as 1 / classes, so this lets one weight serve any number of them.
        weight = self.method.weight * self.setup.n_classes
        return weight * self.discrepancy(*(head(z).softmax(1) for head in self.classifier.members))

    def discrepancy(self, first: Tensor, second: Tensor) -> Tensor:
        return losses.absolute_discrepancy(first, second)


class SWD(MCD):
    def discrepancy(self, first: Tensor, second: Tensor) -> Tensor:
        directions = torch.randn(self.setup.n_classes, self.method.n_directions, device=first.device)
        return losses.sliced_discrepancy(first, second, F.normalize(directions, dim=0))
