"""Methods that add one term to the source's loss, and train one encoder for both domains."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.methods.deep import losses
from acclimate.methods.deep.batches import LABELLED, SOURCE, TARGET, Batch, Loader
from acclimate.methods.deep.loop import Losses, Stage, Update
from acclimate.methods.deep.plans.base import Plan

_MOST_JOINT_FEATURES = 4096
_RANDOM_FEATURES = 1024


class OneEncoder(Plan):
    domains = SOURCE + TARGET

    def stages(self) -> list[Stage]:
        update = Update(self.all_losses, list(self.children()))
        optimiser = self.source_optimiser()
        return [Stage("adaptation", self.setup.steps, self.domains, [update], optimiser, each_epoch=self.each_epoch)]

    def all_losses(self, batch: Batch) -> Losses:
        z = self.encoder(batch.inputs)
        logits = self.classifier(z)
        classification = F.cross_entropy(logits.chunk(2)[0], batch.labels["source"])
        return {"classification": classification} | self.transfer(z, logits, batch)

    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        """The first half of `z` and `logits` is the source's."""
        raise NotImplementedError

    def each_epoch(self, loader: Loader) -> None:
        """Most methods need no pass over the whole target."""


class DAN(OneEncoder):
    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        return {"discrepancy": self.method.weight * losses.mean_discrepancy(*z.chunk(2))}


class WMMD(OneEncoder):
    def add_modules(self) -> None:
        self.class_weights = nn.Buffer(torch.ones(self.setup.n_classes))
        self.epochs_begun = nn.Buffer(torch.tensor(0))

    def each_epoch(self, loader: Loader) -> None:
        self.epochs_begun += 1
        if self.epochs_begun > 1 and self.method.reweight:  # An untrained network's guesses say nothing.
            guesses = loader.through(nn.Sequential(self.encoder, self.classifier).train(), "target").argmax(1)
            source = torch.from_numpy(self.setup.source_labels).to(guesses.device)
            target_counts, source_counts = (1 + y.bincount(minlength=self.setup.n_classes) for y in (guesses, source))
            self.class_weights.copy_(target_counts / source_counts)

    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        (zs, zt), weights, target = z.chunk(2), self.class_weights[batch.labels["source"]], logits.chunk(2)[1]
        return {
            "discrepancy": self.method.weight * losses.mean_discrepancy(zs, zt, weights),
            "pseudo_labels": self.method.beta * batch.ramp * losses.pseudo_label_loss(target),
        }


class DeepCORAL(OneEncoder):
    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        return {"covariance": self.method.weight * losses.covariance_gap(*z.chunk(2))}


class MCC(OneEncoder):
    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        return {"confusion": self.method.weight * losses.class_confusion(logits.chunk(2)[1], self.method.temperature)}


class DANN(OneEncoder):
    def add_modules(self) -> None:
        self.discriminator = self.make_discriminator(self.setup.width)

    def make_discriminator(self, width: int) -> nn.Module:
        """With batch statistics, without which SGD leaves it either behind the encoder or dead."""
        first, _, second, _, last = super().make_discriminator(width)
        after = [(nn.BatchNorm1d(self.setup.hidden_width), nn.ReLU()) for _ in range(2)]
        return nn.Sequential(first, *after[0], second, *after[1], last)

    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        return self.against_discriminator(losses.reverse_gradient(z, batch.ramp))

    def against_discriminator(self, z: Tensor, weights: Tensor | None = None) -> Losses:
        source, target = self.discriminator(z).chunk(2)
        return {"domain": self.method.weight * losses.domain_loss(source, target, weights) / 2}


class CDAN(DANN):
    def add_modules(self) -> None:
        width, n_classes = self.setup.width, self.setup.n_classes
        self.exact = width * n_classes <= _MOST_JOINT_FEATURES
        if not self.exact:
            self.feature_map = nn.Buffer(torch.randn(width, _RANDOM_FEATURES))
            self.class_map = nn.Buffer(torch.randn(n_classes, _RANDOM_FEATURES))
        self.discriminator = self.make_discriminator(width * n_classes if self.exact else _RANDOM_FEATURES)

    def joint(self, z: Tensor, probabilities: Tensor) -> Tensor:
        """Their outer product, or random features whose inner products estimate those of the outer products."""
        if self.exact:
            return (probabilities[:, :, None] * z[:, None]).flatten(1)
        return (z @ self.feature_map) * (probabilities / _RANDOM_FEATURES**0.5 @ self.class_map)

    def transfer(self, z: Tensor, logits: Tensor, batch: Batch) -> Losses:
        weights = losses.certainty_weights(logits) if self.method.entropy else None
        joint = self.joint(losses.reverse_gradient(z, batch.ramp), logits.detach().softmax(1))
        return self.against_discriminator(joint, weights)


class DSNE(OneEncoder):
    domains = SOURCE + LABELLED

    def all_losses(self, batch: Batch) -> Losses:
        (zs, zt), ys, yt = self.encoder(batch.inputs).chunk(2), batch.labels["source"], batch.labels["labelled"]
        classification = F.cross_entropy(self.classifier(zs), ys) + F.cross_entropy(self.classifier(zt), yt)
        # At their own length, the features' squared distances would be hundreds of times the margin and the other loss.
        zs, zt, weight = F.normalize(zs), F.normalize(zt), self.method.weight
        return {
            "classification": (1 - weight) * classification,
            "margin": weight * losses.neighbourhood_margin(zs, ys, zt, yt),
        }
