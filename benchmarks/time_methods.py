"""Every method through Python, beside skada; and `auto` on large inputs."""

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path

import inputs
import numpy as np
from measuring import forked, heading, megabytes, seconds, show, text
from threadpoolctl import threadpool_limits

import acclimate
from acclimate.methods.table import METHODS

ROWS = 640, 6400  # of each domain
STEPS = 250, 600  # the deep methods' defaults at those sizes
PATIENCE = 60  # seconds for a peer


def masked(method, truth, domains):
    """Three labels a class for the methods that need some."""
    labelled = np.sum(domains > 0) + 3 * inputs.CLASSES * (method.label_use == "required")
    return np.where(np.arange(len(truth)) < labelled, truth, -1)


def ours(name, rows):
    X, truth, domains = inputs.features(rows, rows)
    method, before = acclimate.make_method(name), megabytes("VmRSS")
    y, target = masked(method, truth, domains), X[rows:]
    fit, batch = seconds(lambda: method.fit(X, y, domains), 3), seconds(lambda: method.predict(target), 0.5)
    peak, one = megabytes("VmHWM") - before, seconds(lambda: method.predict(target[:1]), 0.2)
    with tempfile.TemporaryDirectory() as folder:
        save, load = (seconds(partial(work, Path(folder, "m")), 0.2) for work in (method.save, acclimate.load))
    return fit, 1e3 * one, 1e3 * batch, 1e3 * save, 1e3 * load, peak


def theirs(name, rows, steps, threads):
    import peers
    import torch

    X, truth, domains = inputs.features(rows, rows)
    torch.set_num_threads(threads)
    with threadpool_limits(threads):
        return seconds(lambda: peers.fit_and_predict(name, X, np.where(domains > 0, truth, -1), domains, steps), 3)


def methods(names):
    import peers
    import torch._dynamo  # noqa: F401  (any first optimiser imports it)

    import acclimate.methods.deep.fitting  # noqa: F401

    warnings.simplefilter("ignore")
    heading("Method", "Fit, s", "One row, ms", "Target, ms", "Save, ms", "Load, ms", "Peak, MB", "skada, s", "Ratio")
    for name in names or METHODS:
        found = [forked(partial(ours, name, rows)) for rows in ROWS]
        columns = [*zip(*found, strict=True), (), ()]
        if name in peers.DEEP | peers.SHALLOW:
            small = {n: forked(partial(theirs, name, ROWS[0], STEPS[0], n)) for n in {1, os.cpu_count()}}
            threads = min(small, key=small.get) if name in peers.DEEP else os.cpu_count()
            large = forked(partial(theirs, name, ROWS[1], STEPS[1], threads), PATIENCE)
            times, mark = [min(small.values()), large or PATIENCE], "" if large else "over "
            ratios = [peer / (own[0] + own[2] / 1e3) for peer, own in zip(times, found, strict=True)]
            columns[-2:] = ((first, mark + text(second)) for first, second in (times, ratios))
        show(f"`{name}`", *columns)


def at_scale(n_source, n_target):
    X, truth, domains = inputs.features(n_source, n_target)
    method, target, predicted = acclimate.AutoAdapt(), X[n_source:], []
    fit = seconds(lambda: method.fit(X, masked(method, truth, domains), domains), 6)
    predict = seconds(lambda: predicted.append(method.predict(target)), 2)
    peak = megabytes("VmHWM")
    return fit, predict, peak, peak / (X.nbytes / 1e6), f"{100 * np.mean(predicted[0] == truth[n_source:]):.1f}"


def scale(_):
    heading("Source + target rows", "Fit, s", "Predict, s", "Peak, MB", "Times the input", "Accuracy")
    for rows in ((10_000, 10_000), (100_000, 100_000), (100_000, 1_000_000)):
        show("{:,} + {:,}".format(*rows), *forked(partial(at_scale, *rows)))
