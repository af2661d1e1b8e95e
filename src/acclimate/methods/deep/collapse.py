"""Signs, from no target labels, that training has failed."""

import warnings

import numpy as np
from scipy.stats import entropy

from acclimate.errors import collapsed
from acclimate.numerics.neighbours import nearest
from acclimate.numerics.rows import class_means

_ROWS_TO_JUDGE = 30
_DISCRIMINATOR_HAS_WON = 0.02  # its loss is about 1 in a healthy run


def nearest_mean_labels(Xs: np.ndarray, ys: np.ndarray, X: np.ndarray) -> np.ndarray:
    """What a classifier that cannot collapse makes of the rows."""
    means, counts = class_means(Xs, ys, ys.max() + 1)
    return np.flatnonzero(counts)[nearest(X, means[counts > 0], 1)[0][:, 0]]


def check_target(logits: np.ndarray, reference: np.ndarray) -> None:
    """A target may really hold few classes, so its predictions are compared with a `reference` classifier's."""
    if not np.isfinite(logits).all():
        raise collapsed("the network's outputs are not finite")
    if len(logits) < _ROWS_TO_JUDGE:
        return
    ours, theirs = (np.bincount(labels) / len(labels) for labels in (logits.argmax(axis=1), reference))
    used, expected = np.exp(entropy(ours)), np.exp(entropy(theirs))
    if used < expected / 3 or (ours.max() >= 0.98 and theirs.max() <= 0.75):
        raise collapsed(
            f"it puts {ours.max():.0%} of the target in one class and in effect uses {used:.1f} of the classes, "
            f"where an unadapted classifier uses {expected:.1f}"
        )


def check_source(predicted: np.ndarray, reference: np.ndarray, truth: np.ndarray) -> None:
    """The network must keep at least half of the reference's lead over guessing."""
    accuracy, expected, chance = np.mean(predicted == truth), np.mean(reference == truth), 1 / len(np.unique(truth))
    if len(truth) >= _ROWS_TO_JUDGE and expected - chance > 0.3 and accuracy - chance < (expected - chance) / 2:
        raise collapsed(f"it gets {accuracy:.0%} of the source right, where class means get {expected:.0%}")


def warn_if_discriminator_won(last_losses: dict[str, float]) -> None:
    if 0 < last_losses.get("domain", 0) < _DISCRIMINATOR_HAS_WON:
        warnings.warn(
            "The discriminator tells the domains apart perfectly, so the features are not aligned.", stacklevel=2
        )
