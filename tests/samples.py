"""Small, seeded inputs."""

import numpy as np
from PIL import Image, ImageDraw

from acclimate import make_shifted_blobs
from acclimate.methods.task import Resources, Task

COLOURS = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (220, 50, 40)}


def picture(colour, rng, size=(24, 20), brightness=1.0):
    pixels = brightness * (np.array(colour) + rng.normal(0, 25, (size[1], size[0], 3)))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def write_images(root, seed, colours=COLOURS, count=6, **options):
    rng = np.random.default_rng(seed)
    for name, colour in colours.items():
        (root / name).mkdir(parents=True)
        for i in range(count):
            picture(colour, rng, **options).save(root / name / f"{name}{i}.png")
    return root


def shifted_blobs(seed=0, n_classes=3, per_class=20, width=10, shift=1.0, noise=0.6):
    """Xs, ys, Xt, yt: the same classes, moved and rescaled in the target."""
    return make_shifted_blobs(n_classes, per_class, width, shift=shift, noise=noise, random_state=seed)


def few_labels(y, per_class=3):
    kept = np.concatenate([np.flatnonzero(y == label)[:per_class] for label in np.unique(y)])
    masked = np.full(len(y), -1)
    masked[kept] = y[kept]
    return masked


STROKES = {"flat": (4, 14, 24, 14), "slanted": (5, 5, 23, 23), "upright": (14, 4, 14, 24)}


def stroke(ends, rng, ink=255):
    image = Image.new("L", (28, 28))
    ImageDraw.Draw(image).line((np.array(ends) + rng.integers(-2, 3, 4)).tolist(), fill=ink, width=3)
    return image


def write_strokes(root, seed, count=8, **options):
    """Classes that differ in shape, for networks that see no colour."""
    rng = np.random.default_rng(seed)
    for name, ends in STROKES.items():
        (root / name).mkdir(parents=True)
        for i in range(count):
            stroke(ends, rng, **options).save(root / name / f"{i}.png")
    return root


def task_with(inputs, **resources):
    """The task of `stack`'s output, with more than `fit` can take."""
    X, y, domains = inputs
    Xs, ys, Xt, yt = X[domains >= 0], y[domains >= 0], X[domains < 0], y[domains < 0]
    return Task(Xs, ys, domains[domains >= 0], Xt, yt, np.unique(ys), resources=Resources(**resources))
