"""Methods with an encoder for each domain. The target's starts as a copy of the source's, after a warm-up."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from acclimate.methods.budget import check_budget
from acclimate.methods.deep import losses
from acclimate.methods.deep.batches import LABELLED, SOURCE, TARGET, Batch
from acclimate.methods.deep.loop import Losses, Optimiser, Stage, Update
from acclimate.methods.deep.networks import Encoder, image_critic, image_decoder, perceptron, thumbnails
from acclimate.methods.deep.plans.base import Plan
from acclimate.numerics import manifold

_QUICKER = 5  # the rate of the warm-up and of the discriminator, over that of the streams
_ADVERSARIAL_BETAS = (0.5, 0.999)


class Streams(Plan):
    def add_modules(self) -> None:
        self.target_encoder = copy.deepcopy(self.encoder)

    def for_target(self) -> Encoder:
        return self.target_encoder

    def copy_stream(self) -> None:
        self.target_encoder.load_state_dict(self.encoder.state_dict())

    def warm_up(self) -> Stage:
        return self.on_source("warm-up", self.setup.warm_up_steps)


class ADDA(Streams):
    def after_bottleneck(self) -> list[nn.Module]:
        return [nn.ReLU()]

    def add_modules(self) -> None:
        super().add_modules()
        self.discriminator = self.make_discriminator(self.setup.width)

    def source_optimiser(self) -> Optimiser:
        return Optimiser(_QUICKER * self.setup.rate, (0.9, 0.999))

    def stages(self) -> list[Stage]:
        rate = self.setup.rate
        optimiser = Optimiser(rate, _ADVERSARIAL_BETAS, {self.discriminator: _QUICKER * rate})
        updates = [Update(self.tell_apart, [self.discriminator]), *self.stream_updates()]
        steps, domains = self.setup.adaptation_steps, SOURCE + TARGET + LABELLED * self.setup.has_labels
        return [self.warm_up(), Stage("adaptation", steps, domains, updates, optimiser, self.copy_stream)]

    def stream_updates(self) -> list[Update]:
        return [Update(self.pass_as_source, [self.target_encoder])]

    def tell_apart(self, batch: Batch) -> Losses:
        zs, zt = batch.kept["z"] = self.encoder(batch.of("source")), self.target_encoder(batch.of("target"))
        return {"domain": losses.domain_loss(*self.discriminator(torch.cat([zs, zt]).detach()).chunk(2))}

    def pass_as_source(self, batch: Batch) -> Losses:
        return {"streams": F.softplus(-self.discriminator(batch.kept["z"][1])).mean()} | self.keep_labels(batch)

    def keep_labels(self, batch: Batch) -> Losses:
        """The source's batches hold any target labels too, but they never pass through the target's encoder."""
        if "labelled" not in batch.labels:
            return {}
        logits = self.classifier(self.target_encoder(batch.of("labelled")))
        return {"target_labels": F.cross_entropy(logits, batch.labels["labelled"])}


class TwoStream(ADDA):
    def stages(self) -> list[Stage]:
        method, rows = self.method, self.setup.target_rows
        if method.gamma and method.consistency:
            plain, n = method.kernel == "plain", len(rows)
            check_budget(
                f"two-stream's graph of {n:,} target rows",
                operations=2.0 * n * n * manifold.search_width(rows),
                n_bytes=12.0 * n * n * plain,
                alternative="consistency=false",
            )
            graph = manifold.dense_graph(rows) if plain else manifold.nearest_graph(rows, method.n_neighbors)
            self.profiles = torch.from_numpy(manifold.diffusion_profiles(graph, 1 if plain else method.diffusion_steps))
        return super().stages()

    def stream_updates(self) -> list[Update]:
        # One backward pass serves the paper's three updates, since each module's own terms are all that reach it.
        return [Update(self.align, [self.target_encoder, self.encoder, self.classifier])]

    def source_losses(self, z: Tensor, labels: Tensor) -> Losses:
        terms = super().source_losses(z, labels)
        if self.method.gamma and self.method.source_geometry:
            terms["source_geometry"] = self.method.gamma * losses.source_geometry(z, labels, self.method.between)
        return terms

    def align(self, batch: Batch) -> Losses:
        (zs, zt), method = batch.kept["z"], self.method
        terms = self.source_losses(zs, batch.labels["source"]) | self.keep_labels(batch)
        terms["streams"] = losses.domain_loss(*self.discriminator(torch.cat([zt, zs])).chunk(2))
        if method.gamma and method.target_geometry:
            terms["target_geometry"] = method.gamma * batch.ramp * losses.target_geometry(self.classifier(zt))
        if method.gamma and method.consistency:
            data = losses.cosine_distances(self.profiles[batch.rows["target"].cpu()].to(zt.device))
            sharpness = 1.0 if method.kernel == "plain" else method.sharpness
            gap = losses.geometry_consistency(losses.cosine_distances(zt), data, sharpness)
            terms["consistency"] = method.gamma * gap
        return terms


class HAND(ADDA):
    def add_modules(self) -> None:
        super().add_modules()
        setup = self.setup
        if setup.end_to_end:
            self.decoder, self.critic = image_decoder(setup.width), image_critic()
        else:
            self.decoder = perceptron(setup.width, setup.hidden_width, setup.trunk_width)
            self.critic = self.make_discriminator(setup.trunk_width)

    def stages(self) -> list[Stage]:
        def rebuild(batch: Batch) -> Losses:
            return self.reconstruction(self.decoder(self.encoder(batch.inputs)), batch)

        warm_up, adaptation = super().stages()
        updates, steps = [Update(rebuild, [self.decoder])], max(1, warm_up.steps // 2)
        return [warm_up, Stage("decoder's training", steps, SOURCE, updates, self.source_optimiser()), adaptation]

    def stream_updates(self) -> list[Update]:
        fool, judge = Update(self.fool, [self.target_encoder, self.decoder]), Update(self.judge, [self.critic])
        return [*super().stream_updates(), fool, judge]

    def reconstruction(self, rebuilt: Tensor, batch: Batch) -> Losses:
        source = batch.of("source")
        return {"reconstruction": F.mse_loss(rebuilt, thumbnails(source) if self.setup.end_to_end else source)}

    def fool(self, batch: Batch) -> Losses:
        rebuilt = self.decoder(torch.cat([batch.kept["z"][0], self.target_encoder(batch.of("target"))]))
        batch.kept["rebuilt"] = rebuilt.detach()
        realism = 2 * (self.critic(rebuilt) - 1).square().mean()
        return self.reconstruction(rebuilt.chunk(2)[0], batch) | {"realism": realism}

    def judge(self, batch: Batch) -> Losses:
        source, target = self.critic(batch.kept["rebuilt"]).chunk(2)
        return {"critic": ((source - 1).square().mean() + target.square().mean()) / 2}
