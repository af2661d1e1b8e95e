"""How `auto` and the accuracy estimate fare when the target's class mix changes.

    python benchmarks/label_shift.py DATA

"Partial" keeps a random third of the target's classes. "Long tail" thins them geometrically, from 100% to 5%.
"""

import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

import acclimate

PAIRS = {
    "office31": list(permutations(["amazon", "dslr", "webcam"], 2)),
    "grocery": [("catalog", "store")],
    "pacs": list(permutations(["photo", "sketch"], 2)),
}
rng, records = np.random.default_rng(1), []
for backbone in ("siglip-base", "dinov2-small"):
    for name, pairs in PAIRS.items():
        for pair in pairs * (1 if len(pairs) > 2 else 2):
            source, target = (np.load(Path(sys.argv[1], "features", backbone, f"{name}-{d}.npz")) for d in pair)
            classes, codes = np.unique(target["y"], return_inverse=True)
            rank = rng.permutation(len(classes))[codes]
            kept = {
                "whole": rank >= 0,
                "partial": rank < max(2, len(classes) // 3),
                "long tail": rng.random(len(rank)) < 0.05 ** (rank / (len(classes) - 1)),
            }
            for mix, rows in kept.items():
                summary = acclimate.adapt((source["X"], source["y"]), (target["X"][rows], target["y"][rows])).summary
                scores = {"auto": summary["accuracy"], "none": summary["baseline_accuracy"]}
                records.append(
                    {"data": name, "backbone": backbone, "mix": mix} | scores | summary["estimated_accuracy"]
                )

runs = pd.DataFrame(records)
print((100 * runs.pivot_table(["none", "auto"], ["data", "backbone"], "mix", sort=False)).round(1).to_string())
loss = 100 * (runs["none"] - runs["auto"])
print(f"{len(runs)} runs; {np.sum(loss > 2)} are over 2 points below no adaptation, the worst by {loss.max():.1f}")
error, width = (runs["value"] - runs["auto"]).abs(), runs["high"] - runs["low"]
covered = runs["auto"].between(runs["low"], runs["high"]).mean()
print(f"estimate: mean error {100 * error.mean():.1f}, covers {covered:.0%}, median width {100 * width.median():.0f}")
