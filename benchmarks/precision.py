"""The engine's int8 against its float32, on a seeded sample of every image set. Vectors come from the usual cache.

python benchmarks/precision.py DATA cosines|accuracy N_IMAGES BACKBONE ...
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from measuring import heading, show

import acclimate
from acclimate.numerics.rows import unit_rows

PRECISIONS = "auto", "float32"


def sample(count, size):
    """A smaller sample is part of a larger one."""
    return np.sort(np.random.default_rng(0).permutation(count)[:size])


def folders(data, size):
    """{(family, domain): (paths, labels)}"""
    families = [data / "office31", data / "grocery", data / "pacs", *sorted((data / "wild").iterdir())]
    found = {}
    for domain in (domain for family in families if family.name != "features" for domain in sorted(family.glob("*/"))):
        every = sorted(domain.glob("*/*"))
        paths = [every[place] for place in sample(len(every), size)]
        found[domain.parent.name, domain.name] = paths, [path.parent.name for path in paths]
    return found


def digits(data, size):
    for path in sorted((data / "digits").glob("*.npz")):
        pictures = np.load(path)["X_test"]
        yield path.stem, list(pictures[sample(len(pictures), size)])


def cosines(data, size, backbones):
    sets = {"/".join(name): paths for name, (paths, _) in folders(data, size).items()} | dict(digits(data, size))
    heading("Backbone", "Images", "Mean cosine", "Worst set's mean", "Least cosine", "Worst set's share over 0.98")
    for backbone in backbones:
        found = {}
        for name, images in sets.items():
            both = (acclimate.embed(images, backbone=backbone, precision=p, device="cpu").X for p in PRECISIONS)
            found[name] = np.vecdot(*map(unit_rows, both))
            print(f"{backbone} {name}: mean {found[name].mean():.4f}, least {found[name].min():.4f}", file=sys.stderr)
        every, worst = np.concatenate([*found.values()]), min(found, key=lambda name: found[name].mean())
        share = min(np.mean(values > 0.98) for values in found.values())
        means = f"{every.mean():.4f}", f"{found[worst].mean():.4f} (`{worst}`)"
        show(f"`{backbone}`", len(every), *means, f"{every.min():.4f}", f"{share:.1%}")


def accuracy(data, size, backbones):
    """Every ordered pair of a family's domains is a task, and the families weigh equally."""
    sets = folders(data, size)
    tasks = [(a, b) for a, b in itertools.permutations(sets, 2) if a[0] == b[0] and b[1] != "catalog"]
    heading("Backbone", "Tasks", "int8", "float32", "Difference", "Its standard error")
    for backbone in backbones:
        found = np.zeros((len(tasks), 2))
        for (row, (source, target)), (column, precision) in itertools.product(enumerate(tasks), enumerate(PRECISIONS)):
            images, truth = sets[target]
            options = {"backbone": backbone, "precision": precision, "device": "cpu", "report": False}
            labels = acclimate.adapt(sets[source], images, **options).predictions["label"]
            found[row, column] = 100 * np.mean(labels.to_numpy(str) == truth)
            print(backbone, *source, target[1], precision, f"{found[row, column]:.1f}", file=sys.stderr)
        _, family, sizes = np.unique([source[0] for source, _ in tasks], return_inverse=True, return_counts=True)
        weights, gaps = 1 / (sizes[family] * len(sizes)), found[:, 0] - found[:, 1]
        means = (f"{mean:.2f}" for mean in weights @ found)
        error = np.linalg.norm(weights * (gaps - weights @ gaps))
        show(f"`{backbone}`", len(tasks), *means, f"{weights @ gaps:+.2f}", f"{error:.2f}")


if __name__ == "__main__":
    {"cosines": cosines, "accuracy": accuracy}[sys.argv[2]](Path(sys.argv[1]), int(sys.argv[3]), sys.argv[4:])
