"""The deep methods' parameters. Their modules and losses are in `plans`, and `DeepMethod` has the shared parameters."""

from typing import Literal

from acclimate.methods.deep.base import DeepMethod
from acclimate.methods.parameters import (
    Count,
    NonNegative,
    Positive,
    Share,
    with_parameters,
)


@with_parameters
class DeepSourceOnly(DeepMethod):
    """The deep methods' network trained on the source alone: their baseline."""

    plan = ".plans.base:Plan"


@with_parameters
class TwoStream(DeepMethod):
    """The geometry-aware two-stream network, reconstructed from a paper whose formulas are partly lost.

    Each domain has its own encoder. They are aligned against a discriminator and by three geometry losses.

    Parameters
    ----------
    gamma : the weight of the geometry losses; 0 leaves the adversarial ones alone.
    source_geometry : whether each source class is drawn to one direction, `between` in cosine distance from the others.
    target_geometry : whether target predictions are made confident.
    consistency : whether target items that are near along their neighbour graph are kept near.
    kernel : "manifold" diffuses for `diffusion_steps` over `n_neighbors` neighbours, and compares distances with the
        given `sharpness`. "plain" is closest to the paper's text: a dense graph, one step and a sharpness of 1.
    learning_rate : of the streams and the classifier; the warm-up and the discriminator get five times as much.
    """

    plan = ".plans.streams:TwoStream"

    gamma: NonNegative = 1.0
    source_geometry: bool = True
    target_geometry: bool = True
    consistency: bool = True
    between: NonNegative = 1.0
    kernel: Literal["manifold", "plain"] = "manifold"
    n_neighbors: Count = 10
    diffusion_steps: Count = 8
    sharpness: Positive = 10.0
    learning_rate: Positive = 2e-4


@with_parameters
class ADDA(DeepMethod):
    """The source's encoder and the classifier are frozen, and a copy learns to fool a discriminator on the target."""

    plan = ".plans.streams:ADDA"

    learning_rate: Positive = 2e-4


@with_parameters
class HAND(ADDA):
    """ADDA, plus a decoder whose target reconstructions must pass as the source's. A reconstruction of the method."""

    plan = ".plans.streams:HAND"


@with_parameters
class DAN(DeepMethod):
    """Adds `weight` times the squared MMD between the domains' features, under five Gaussian kernels."""

    plan = ".plans.one_encoder:DAN"

    weight: NonNegative = 1.0


@with_parameters
class WMMD(DeepMethod):
    """DAN with the source reweighted to the target's guessed class shares, plus `beta` times a pseudo-label loss."""

    plan = ".plans.one_encoder:WMMD"

    weight: NonNegative = 0.3
    beta: NonNegative = 0.1
    reweight: bool = True


@with_parameters
class DeepCORAL(DeepMethod):
    """Adds `weight` times the squared distance between the domains' feature covariances."""

    plan = ".plans.one_encoder:DeepCORAL"

    weight: NonNegative = 30.0


@with_parameters
class DANN(DeepMethod):
    """Adds `weight` times a domain discriminator's loss, whose gradient reaches the encoder reversed."""

    plan = ".plans.one_encoder:DANN"

    weight: NonNegative = 1.0


@with_parameters
class CDAN(DANN):
    """DANN whose discriminator sees features times class probabilities. `entropy` favours sure items (CDAN+E)."""

    plan = ".plans.one_encoder:CDAN"

    entropy: bool = False


@with_parameters
class MCC(DeepMethod):
    """Adds `weight` times the confusion between classes on the target, from logits divided by `temperature`."""

    plan = ".plans.one_encoder:MCC"

    weight: NonNegative = 1.0
    temperature: Positive = 2.5


@with_parameters
class MCD(DeepMethod):
    """Two classifiers learn to disagree on the target; the encoder takes `encoder_steps` steps to reconcile them.

    Their discrepancy counts `weight` times the number of classes.
    """

    plan = ".plans.committee:MCD"

    weight: NonNegative = 0.2
    encoder_steps: Count = 4
    learning_rate: Positive = 5e-4


@with_parameters
class SWD(MCD):
    """MCD with disagreement measured by the sliced Wasserstein distance along `n_directions` random directions."""

    plan = ".plans.committee:SWD"

    weight: NonNegative = 0.5
    n_directions: Count = 128


@with_parameters
class DSNE(DeepMethod):
    """d-SNE: labelled target items move nearer to their own class than to any other. `weight` is that loss's share."""

    plan = ".plans.one_encoder:DSNE"

    weight: Share = 0.1


@with_parameters
class SHOT(DeepMethod):
    """After a warm-up on the source, the encoder makes target predictions sure and varied, with no source data.

    It expects the target to hold every class.

    Parameters
    ----------
    beta : the weight of the loss on pseudo-labels, which come from class centroids.
    """

    plan = ".plans.shot:SHOT"

    beta: NonNegative = 0.3
    learning_rate: Positive = 0.01
