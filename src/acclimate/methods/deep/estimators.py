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
    """The deep methods' network trained on the source alone: their baseline.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.DeepSourceOnly(width=32).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.base:Plan"


@with_parameters
class TwoStream(DeepMethod):
    """The geometry-aware two-stream network, reconstructed from a paper whose formulas are partly lost.

    Each domain has its own encoder. They are aligned against a discriminator and by three geometry losses.

    Parameters
    ----------
    gamma
        The weight of the geometry losses; 0 leaves only the adversarial ones.
    source_geometry
        Whether each source class is drawn to one direction.
    target_geometry
        Whether target predictions are made confident.
    consistency
        Whether target items that are near along their neighbour graph are kept near.
    between
        The cosine distance wanted between the source's classes.
    kernel
        "manifold" diffuses over a graph of neighbours. "plain" is closest to the paper's text: a dense graph, one step
        and a sharpness of 1.
    n_neighbors
        The neighbours of an item in the manifold kernel's graph.
    diffusion_steps
        The steps of diffusion over that graph.
    sharpness
        How sharply the manifold kernel compares distances.
    learning_rate
        That of the streams and the classifier; the warm-up and the discriminator get five times as much.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.TwoStream(gamma=0.5).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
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
    """The source's encoder and the classifier are frozen, and a copy learns to fool a discriminator on the target.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.ADDA().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.streams:ADDA"

    learning_rate: Positive = 2e-4


@with_parameters
class HAND(ADDA):
    """ADDA, plus a decoder whose target reconstructions must pass as the source's. A reconstruction of the method.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.HAND().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.streams:HAND"


@with_parameters
class DAN(DeepMethod):
    """Adds `weight` times the squared MMD between the domains' features, under five Gaussian kernels.

    Parameters
    ----------
    weight
        The weight of the squared maximum mean discrepancy (MMD).

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.DAN(weight=0.5).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.one_encoder:DAN"

    weight: NonNegative = 1.0


@with_parameters
class WMMD(DeepMethod):
    """DAN with the source reweighted to the target's guessed class shares, plus `beta` times a pseudo-label loss.

    Parameters
    ----------
    weight
        The weight of the squared maximum mean discrepancy (MMD).
    beta
        The weight of the loss on pseudo-labels, in which a row counts by the square of its largest probability.
    reweight
        Whether the source's classes are weighted by their guessed shares of the target.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.WMMD().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.one_encoder:WMMD"

    weight: NonNegative = 0.3
    beta: NonNegative = 0.1
    reweight: bool = True


@with_parameters
class DeepCORAL(DeepMethod):
    """Adds `weight` times the squared distance between the domains' feature covariances.

    Parameters
    ----------
    weight
        The weight of the distance between the covariances.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.DeepCORAL().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.one_encoder:DeepCORAL"

    weight: NonNegative = 30.0


@with_parameters
class DANN(DeepMethod):
    """Adds `weight` times a domain discriminator's loss, whose gradient reaches the encoder reversed.

    Parameters
    ----------
    weight
        The weight of the discriminator's loss.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.DANN(width=32).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    >>> method.transform(Xt).shape[1] - Xt.shape[1]
    32
    """

    plan = ".plans.one_encoder:DANN"

    weight: NonNegative = 1.0


@with_parameters
class CDAN(DANN):
    """DANN whose discriminator sees the features times the class probabilities.

    Parameters
    ----------
    entropy
        Whether sure items count for more against the discriminator (CDAN+E).

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.CDAN(entropy=True).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.one_encoder:CDAN"

    entropy: bool = False


@with_parameters
class MCC(DeepMethod):
    """Minimum class confusion: adds a loss for the overlap of the classes' probabilities on the target.

    Parameters
    ----------
    weight
        The weight of the class confusion.
    temperature
        The divisor of the logits before their confusion is measured.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.MCC().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.one_encoder:MCC"

    weight: NonNegative = 1.0
    temperature: Positive = 2.5


@with_parameters
class MCD(DeepMethod):
    """Two classifiers learn to disagree on the target, and the encoder learns to reconcile them.

    Parameters
    ----------
    weight
        The weight of the classifiers' discrepancy, which is also multiplied by the number of classes.
    encoder_steps
        The encoder's steps for each step of the classifiers.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.MCD().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.committee:MCD"

    weight: NonNegative = 0.2
    encoder_steps: Count = 4
    learning_rate: Positive = 5e-4


@with_parameters
class SWD(MCD):
    """MCD with disagreement measured by the sliced Wasserstein distance.

    Parameters
    ----------
    n_directions
        The number of random directions that the distance is measured along.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.SWD(n_directions=32).fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.committee:SWD"

    weight: NonNegative = 0.5
    n_directions: Count = 128


@with_parameters
class DSNE(DeepMethod):
    """d-SNE: adds a loss that moves labelled target items nearer to their own class than to any other.

    Parameters
    ----------
    weight
        That loss's share of the total, from 0 to 1.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> few = [label if row % 5 == 0 else -1 for row, label in enumerate(yt)]
    >>> method = acclimate.DSNE().fit(*acclimate.stack(Xs, ys, Xt, few))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.one_encoder:DSNE"

    weight: Share = 0.1


@with_parameters
class SHOT(DeepMethod):
    """After a warm-up on the source, the encoder makes target predictions sure and varied, with no source data.

    It expects the target to hold every class.

    Parameters
    ----------
    beta
        The weight of the loss on pseudo-labels, which come from class centroids.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> method = acclimate.SHOT().fit(*acclimate.stack(Xs, ys, Xt))
    >>> method.score(Xt, yt) > 0.9
    True
    """

    plan = ".plans.shot:SHOT"

    beta: NonNegative = 0.3
    learning_rate: Positive = 0.01
