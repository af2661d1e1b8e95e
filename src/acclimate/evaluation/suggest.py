"""Which items to label next."""

import numpy as np

from acclimate.numerics.rows import ranks_in_class


def labelling_order(predicted: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """The least sure item of each predicted class, then the second least sure of each, and so on."""
    return np.lexsort((confidence, ranks_in_class(np.unique(predicted, return_inverse=True)[1], -confidence)))
