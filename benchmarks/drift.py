"""Measure predict's verdict on drift, with its limits chosen on the other families of data.

    python benchmarks/drift.py DATA [DATA ...] --method auto

Each DATA holds `features/<backbone>/<family>-<domain>.npz`, with the arrays X and y. Each domain is in turn the target:
a model is fitted on a part of it, with the family's next domain as the source. Batches of 200 come from the rest of it,
and from each other domain, less the rows that were the source. Means weigh the families equally.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import heading, show

import acclimate
from acclimate.trust.drift import LIMITS, Limits, Watch

BATCH, REPEATS, MOST_FITTED = 200, 10, 600
CHOICES = [
    Limits(*values) for values in itertools.product([0.005, 0.01, 0.02], [1, 2, 3, 4], [0, 0.05, 0.1, 0.2], [0.25, 0.5])
]
KINDS = "same mix", "other mix", "one class", "other domain"


def load(folders):
    """The domains of each family, for each backbone."""
    families = {}
    for file in sorted(file for folder in folders for file in folder.glob("features/*/*.npz")):
        with np.load(file) as arrays:
            key = file.parent.name, file.stem.split("-")[0]
            families.setdefault(key, []).append((arrays["X"].astype(np.float32), arrays["y"]))
    return families


def fitted_and_unseen(y, fit, rng):
    """Half of the rows; or fewer, so that the rarest class keeps a tenth of its share; or just 60."""
    fitted, unseen = np.array_split(rng.permutation(len(y)), 2)
    if fit == "uneven":
        classes, places = np.unique(y, return_inverse=True)
        fitted = fitted[rng.random(len(fitted)) < rng.permutation(np.geomspace(0.1, 1, len(classes)))[places[fitted]]]
    return fitted[: 60 if fit == "small" else MOST_FITTED], unseen


def draw(y, kind, rng):
    """Rows are drawn again only where there are too few."""
    _, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    if kind == "other mix":
        shares = rng.dirichlet(np.full(len(counts), 0.3))
    else:
        shares = np.eye(len(counts))[rng.choice(places)] if kind == "one class" else counts / len(y)
    wanted = rng.multinomial(BATCH, shares)
    return np.concatenate([np.resize(rng.permutation(np.flatnonzero(places == c)), n) for c, n in enumerate(wanted)])


def batches(domains, fit, method):
    """The kind of each batch, its signs, and whether its mix is said to have changed."""
    for place, (X, y) in enumerate(domains):
        rng, others = np.random.default_rng(place), [*domains[place + 1 :], *domains[:place]]
        (Xs, ys), (fitted, unseen) = others[0], fitted_and_unseen(y, fit, rng)
        source, rest = np.array_split(rng.permutation(len(ys)), 2)
        source = source[:MOST_FITTED]
        model = acclimate.adapt((Xs[source], ys[source]), X[fitted], method=method, report=False).model
        pools = [(kind, X[unseen], y[unseen]) for kind in KINDS[:3]]
        pools += [(KINDS[3], *domain) for domain in [(Xs[rest], ys[rest]), *others[1:]]]
        for kind, rows, labels in pools:
            predicted = model.logits(rows).argmax(axis=1)
            for _ in range(REPEATS):
                watch, chosen = Watch(model.stored), draw(labels, kind, rng)
                watch.add(rows[chosen], predicted[chosen])
                yield kind, watch.signs(), watch.mix_changed()


def rates(table, raised):
    return (
        raised.groupby([table[name] for name in ("fit", "backbone", "family", "kind")]).mean().unstack()[list(KINDS)]
        * 100
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--fit", default="half", help="the fit whose families are shown: half, uneven or small")
    options = parser.parse_args()
    families, fits = load(options.data), ("half", "uneven", "small")
    table = pd.DataFrame(
        [
            (fit, *key, *batch)
            for fit in fits
            for key in families
            for batch in batches(families[key], fit, options.method)
        ],
        columns=["fit", "backbone", "family", "kind", "signs", "mix"],
    )
    found = {limits: rates(table, table["signs"].map(lambda s, c=limits: s.show_drift(c))) for limits in CHOICES}

    def error(limits, without=None):
        """A false alarm, of any kind, weighs as much as a miss."""
        mean = found[limits].drop(index=[without], level="family", errors="ignore").mean()
        return mean[list(KINDS[:3])].mean() + 100 - mean[KINDS[3]]

    chosen = {name: min(CHOICES, key=lambda limits, name=name: error(limits, name)) for _, name in families}
    left_out = pd.concat(found[limits].xs(name, level="family", drop_level=False) for name, limits in chosen.items())
    print(f"{len(table)} batches. On all families the best are {min(CHOICES, key=error)}; in use are {LIMITS}.")
    for title, shown in (
        ("Drift, with the family left out", left_out),
        ("Drift, with the limits in use", found[LIMITS]),
        ("Another mix", rates(table, table["mix"])),
    ):
        heading(f"{title}, %", *KINDS)
        for name, row in [
            *shown.groupby(["fit", "backbone"]).mean().iterrows(),
            *shown.loc[options.fit].groupby("family").mean().iterrows(),
        ]:
            show(name, *row)


if __name__ == "__main__":
    main()
