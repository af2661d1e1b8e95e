"""Two classifiers learn to disagree on the target, and the encoder learns to make them agree."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.methods.deep import losses
from acclimate.methods.deep.batches import SOURCE, TARGET, Batch, Loader
from acclimate.methods.deep.loop import Losses, Optimiser, Stage, Update
from acclimate.methods.deep.networks import Committee, Encoder, perceptron
from acclimate.methods.deep.plans.base import Plan
from acclimate.methods.preprocessing import ROWS_FOR_STATISTICS

_HEAD_WIDTH = 128


class MCD(Plan):
    def after_bottleneck(self) -> list[nn.Module]:
        """Each domain passes through batch norm by itself, as in the authors' code. Without that, the encoder's easiest
        way to make the classifiers agree is to move the whole target into one class.
        """
        norm = nn.BatchNorm1d(self.setup.width)
        norm.track_running_stats = False  # They would mix the domains, so `finish` measures them.
        return [norm, nn.ReLU()]

    def for_target(self) -> Encoder:
        return self.target_encoder

    def finish(self, loader: Loader) -> None:
        trunk, scaling, neck = self.encoder
        self.target_encoder = Encoder(trunk, scaling, copy.deepcopy(neck))
        target = "target" if len(self.setup.target_rows) >= ROWS_FOR_STATISTICS else "source"
        for encoder, domain in (self.encoder, "source"), (self.target_encoder, target):
            linear, norm, _ = encoder.neck
            z = loader.through(nn.Sequential(trunk, scaling, linear).eval(), domain, loader.sample(domain))
            norm.running_var, norm.running_mean = torch.var_mean(z, 0, correction=0)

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
