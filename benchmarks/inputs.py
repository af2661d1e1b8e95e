"""Seeded inputs of any size, on which no default was chosen."""

import numpy as np
from PIL import Image

WIDTH, CLASSES = 384, 20


def features(n_source, n_target):
    """X, the true labels and the domains, in float32. Variance falls off as in a network's features."""
    rng = np.random.default_rng(0)
    spread = np.arange(1, WIDTH + 1) ** -0.4
    mixing = (spread[:, None] * np.linalg.qr(rng.normal(size=(WIDTH, WIDTH)))[0]).astype(np.float32)
    centres = 0.2 * rng.normal(size=(CLASSES, WIDTH))
    moved = centres + 0.2 * rng.normal(size=(CLASSES, WIDTH)) + 0.5 * rng.normal(size=WIDTH)
    y, domains = np.arange(n_source + n_target) % CLASSES, np.repeat([1, -1], [n_source, n_target])
    X, means = np.empty((len(y), WIDTH), np.float32), np.stack([centres, moved]).astype(np.float32)
    for rows in np.array_split(np.arange(len(y)), 1 + len(y) // 5000):
        noise = rng.standard_normal((len(rows), WIDTH), np.float32)
        X[rows] = (means[(domains[rows] < 0).astype(int), y[rows]] + noise) @ mixing
    return X, y, domains


def pictures(folder, count, size, seed):
    """JPEG files in class folders: a pattern for each class, under coarse noise, with a camera's grain."""
    rng, patterns = np.random.default_rng(seed), np.random.default_rng(0).uniform(0, 160, (4, 8, 8, 3))
    grain = rng.integers(0, 16, (size[1], size[0], 3), dtype=np.uint8)
    for number in range(count):
        (place := folder / f"class {number % 4}").mkdir(parents=True, exist_ok=True)
        coarse = Image.fromarray((patterns[number % 4] + rng.uniform(0, 70, (8, 8, 3))).astype(np.uint8))
        fine = np.asarray(coarse.resize(size, Image.Resampling.BILINEAR)) + grain
        Image.fromarray(fine).save(place / f"{number}.jpg", quality=92)
    return folder
