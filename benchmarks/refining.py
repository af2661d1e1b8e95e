"""What the constants that refine a first belief are worth on a data set that had no part in their choice.

    python benchmarks/refining.py DATA

It draws sets of constants at random, each within a factor of 2.5 of a round guess. For each data set, the five that do
best on all the others are averaged, and scored on it. The figures are gains over zero-shot, in points, before `auto`.
"""

import sys
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pandas as pd

from acclimate.features.names import described_vectors, name_vectors
from acclimate.methods.start.beliefs import of_names
from acclimate.numerics.refining import Neighbourhood, Refining, refine

FAMILIES = "office31", "pacs", "grocery", "flowers", "traffic_signs"
GUESS = Refining(5, 0.5, 4, 0.6, 0.25, 1, 10)
N_DRAWS, N_BEST, MOST_ROWS = 80, 5, 1500


def targets(data):
    for path in sorted(data.glob("**/features/siglip-base/*.npz")):
        family, domain = path.stem.split("-", 1)
        if family not in FAMILIES or domain == "catalog":
            continue
        with np.load(path) as file:
            X, (names, y) = file["X"].astype(np.float32), np.unique(file["y"], return_inverse=True)
        plain = of_names(name_vectors("siglip-base", names, cache=True)).labels(X) == names[y]
        logits = of_names(described_vectors("siglip-base", dict.fromkeys(names, ""), cache=True)).logits(X)
        rng = np.random.default_rng(len(y))
        sampled = rng.permutation(len(y)) < MOST_ROWS
        for mix in "whole", "third", "third", "third", "third", "long tail", "long tail":
            place = rng.permutation(len(names))[y]
            tail = rng.random(len(y)) < 0.05 ** (place / (len(names) - 1))
            rows = sampled & {"whole": True, "third": place < max(2, len(names) // 3), "long tail": tail}[mix]
            yield family, mix, logits[rows], Neighbourhood.of(X[rows]), y[rows], plain[rows].mean()


def gains(cases, rule):
    found = []
    for family, mix, logits, near, y, plain in cases:
        refined, _ = refine(logits, near, np.full(len(y), -1), rule=rule)
        found.append((family, mix, 100 * (np.mean(refined.argmax(axis=1) == y) - plain)))
    return pd.DataFrame(found, columns=["family", "mix", "gain"]).pivot_table("gain", "mix", "family")


def merit(table):
    """A loss counts three times."""
    return (table + 2 * table.clip(upper=0)).mean(axis=None)


if __name__ == "__main__":
    cases = list(targets(Path(sys.argv[1])))
    draws = np.array(astuple(GUESS)) * 2.5 ** np.random.default_rng(0).uniform(-1, 1, (N_DRAWS, len(astuple(GUESS))))
    tables, left_out = [gains(cases, Refining(*draw)) for draw in draws], {}
    for family in FAMILIES:
        best = np.argsort([-merit(table.drop(columns=family)) for table in tables])[:N_BEST]
        left_out[family] = gains(cases, Refining(*np.exp(np.log(draws[best]).mean(axis=0))))[family]
    for title, table in ("The defaults", gains(cases, Refining())), ("Each left out", pd.DataFrame(left_out)):
        print(title, table.assign(mean=table.mean(axis=1)).round(1), "", sep="\n")
