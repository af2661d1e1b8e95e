"""Plain sparse coding on PACS by scikit-learn's solver, beside ours: python benchmarks/sparse_codes.py DATA"""

import sys
from itertools import permutations
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import DictionaryLearning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize, scale

import acclimate


def read(name):
    with np.load(Path(sys.argv[1], f"features/dinov2-small/pacs-{name}.npz")) as file:
        return file["X"].astype(float), file["y"]


domains = {name: read(name) for name in ("photo", "sketch")}
rows = {name: normalize(scale(normalize(X))) for name, (X, _) in domains.items()}
both = np.vstack(list(rows.values()))
atoms = KMeans(128, n_init=1, random_state=0).fit(both).cluster_centers_
start = {"dict_init": atoms, "code_init": np.zeros((len(both), len(atoms))), "random_state": 0}
solvers = {"fit_algorithm": "cd", "transform_algorithm": "lasso_cd"}
# Its objective is half of ours, so its weight is half of lam.
coder = DictionaryLearning(len(atoms), alpha=0.05, max_iter=10, **start, **solvers).fit(both)
codes = {name: coder.transform(X) for name, X in rows.items()}
use = np.array([np.abs(Z).mean(axis=0) for Z in codes.values()])
print(f"Atoms that one domain uses four times as much as the other: {np.mean(use.max(0) > 4 * use.min(0)):.0%}")

for source, target in permutations(domains):
    (Xs, ys), (Xt, yt) = domains[source], domains[target]
    found = {"scikit-learn": LogisticRegression().fit(normalize(codes[source]), ys).score(normalize(codes[target]), yt)}
    for overlap in (0, 0.5):
        found[f"overlap={overlap}"] = acclimate.SC(overlap=overlap).fit(*acclimate.stack(Xs, ys, Xt)).score(Xt, yt)
    print(f"{source} to {target}:", ", ".join(f"{name} {100 * score:.1f}" for name, score in found.items()))
