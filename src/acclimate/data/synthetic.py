"""Made-up feature rows, for examples."""

import numpy as np


def make_shifted_blobs(
    n_classes: int = 3,
    per_class: int = 20,
    n_features: int = 10,
    *,
    shift: float = 1.0,
    noise: float = 0.6,
    random_state: int = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A small source and target with the same Gaussian classes. The target is moved, and a fifth larger.

    Parameters
    ----------
    n_classes
        The number of classes, which are labelled from 0.
    per_class
        The rows of each class in each domain.
    n_features
        The width of a row.
    shift
        The standard deviation of the target's offset in each feature. That of the class centres is 2.
    noise
        The standard deviation of a row about its class centre.
    random_state
        Fixes the draw.

    Returns
    -------
    tuple
        `Xs, ys, Xt, yt`: the source's rows and labels, and then the target's. Rows are sorted by class.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> Xs.shape, yt[[0, 20, 40]].tolist()
    ((60, 10), [0, 1, 2])
    """
    rng = np.random.default_rng(random_state)
    centres = 2 * rng.normal(size=(n_classes, n_features))
    y = np.repeat(np.arange(n_classes), per_class)
    Xs, Xt = (centres[y] + noise * rng.normal(size=(len(y), n_features)) for _ in range(2))
    return Xs, y, 1.2 * Xt + shift * rng.normal(size=n_features), y.copy()
