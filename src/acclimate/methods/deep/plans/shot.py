"""SHOT: the classifier stays as the source left it, and the encoder moves the target's features to it."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.methods.deep import losses
from acclimate.methods.deep.batches import TARGET, Batch, Loader
from acclimate.methods.deep.loop import Losses, Optimiser, Stage, Update
from acclimate.methods.deep.plans.streams import Streams

_LABEL_SMOOTHING = 0.1
_CLASSES_A_BATCH = 64


class SHOT(Streams):
    def after_bottleneck(self) -> list[nn.Module]:
        return [nn.BatchNorm1d(self.setup.width), self.setup.dropout()]

    def make_classifier(self) -> nn.Module:
        return nn.utils.parametrizations.weight_norm(super().make_classifier())

    def add_modules(self) -> None:
        super().add_modules()
        self.pseudo_labels = nn.Buffer(torch.zeros(len(self.setup.target_rows), dtype=torch.int64))

    def source_losses(self, z: Tensor, labels: Tensor) -> Losses:
        return {"classification": F.cross_entropy(self.classifier(z), labels, label_smoothing=_LABEL_SMOOTHING)}

    def source_optimiser(self) -> Optimiser:
        """With more classes than a batch holds, each is met less often, and the warm-up would end unfinished."""
        return Optimiser(self.setup.rate * max(1, self.setup.n_classes / _CLASSES_A_BATCH))

    def stages(self) -> list[Stage]:
        return [self.warm_up(), self.adaptation()]

    def start_from(self, neck: nn.Sequential, classifier: nn.Module) -> None:
        """Take a stored network's layers in place of the warm-up."""
        neck.append(self.setup.dropout())
        self.encoder.neck, self.target_encoder.neck, self.classifier = neck, copy.deepcopy(neck), classifier

    def adaptation(self) -> Stage:
        updates, optimiser = [Update(self.adapt, [self.target_encoder])], Optimiser(self.setup.rate)
        steps = self.setup.adaptation_steps
        return Stage("adaptation", steps, TARGET, updates, optimiser, self.copy_stream, self.relabel)

    def relabel(self, loader: Loader) -> None:
        z = loader.through(self.target_encoder, "target")
        self.pseudo_labels.copy_(centroid_labels(z, self.classifier(z).softmax(1)))

    def adapt(self, batch: Batch) -> Losses:
        logits = self.classifier(self.target_encoder(batch.inputs))
        return {
            "information": losses.information_loss(logits),
            "pseudo_labels": self.method.beta * F.cross_entropy(logits, self.pseudo_labels[batch.rows["target"]]),
        }


def centroid_labels(z: Tensor, probabilities: Tensor) -> Tensor:
    """Each row's nearest class centroid by cosine, twice over, among the classes that are ever predicted."""
    z, n_classes = F.normalize(F.pad(z, (0, 1), value=1.0)), probabilities.shape[1]
    members, labels = probabilities, probabilities.argmax(1)
    for _ in range(2):
        unused = labels.bincount(minlength=n_classes) == 0
        labels = (z @ F.normalize(members.T @ z).T).masked_fill(unused, -torch.inf).argmax(1)
        members = F.one_hot(labels, n_classes).to(z.dtype)
    return labels
