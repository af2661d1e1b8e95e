"""Whether tuning with skada's scorers, which need no target labels, beats the defaults on the wild families.

python benchmarks/tuning.py DATA [BACKBONE]
"""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from skada import metrics
from skada.model_selection import StratifiedDomainShuffleSplit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import acclimate

SEARCHES = {
    "tca": (acclimate.TCA(classifier="logistic"), "n_components", [3, 10, 30, 100]),
    "coral": (acclimate.CORAL(), "lam", [0.01, 0.1, 1.0, 10.0]),
}
SCORERS = {
    "prediction entropy": metrics.PredictionEntropyScorer(),
    "soft neighbourhood density": metrics.SoftNeighborhoodDensity(),
    "importance weighting": metrics.ImportanceWeightedScorer(),
    "MixVal": metrics.MixValScorer(random_state=0),
}


def accuracies(source, target, method, parameter, values):
    """Of the default, of each scorer's choice, and of the best value in hindsight."""
    classes, ys = np.unique(source["y"], return_inverse=True)
    X, y, domains = acclimate.stack(source["X"], ys, target["X"])
    search = GridSearchCV(
        method,
        {parameter: values},
        scoring=SCORERS,
        refit=False,
        cv=StratifiedDomainShuffleSplit(1, test_size=0.3, random_state=0),
        error_score="raise",
    ).fit(X, y, sample_domain=domains)
    fits = (clone(method).set_params(**{parameter: value}).fit(X, y, sample_domain=domains) for value in values)
    scores = [100 * np.mean(classes[fit.predict(target["X"])] == target["y"]) for fit in fits]
    chosen = {name: scores[search.cv_results_[f"rank_test_{name}"].argmin()] for name in SCORERS}
    return {"the default": scores[values.index(getattr(method, parameter))], **chosen, "hindsight": max(scores)}


def main(data, backbone="dinov2-small"):
    files, runs = sorted(Path(data, "wild/features", backbone).glob("*.npz")), []
    for family, paths in itertools.groupby(files, lambda path: path.stem.partition("-")[0]):
        for source, target in itertools.permutations([dict(np.load(path)) for path in paths], 2):
            for name, search in SEARCHES.items():
                runs.append({"method": name, "family": family} | accuracies(source, target, *search))
    print(pd.DataFrame(runs).groupby(["method", "family"]).mean().groupby("method").mean().T.round(1))


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(*sys.argv[1:])
