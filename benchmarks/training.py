"""Time DANN and DAN beside skada's, with the same network, optimiser, batch size and number of steps.

    python benchmarks/training.py DATA

Each side is timed from arrays to a trained network, and skada at its better thread count. Ours includes its
scaling, collapse checks and export.
"""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch
from skada import deep
from torch import nn

import acclimate
from acclimate.backbones.lenet import LeNet
from acclimate.backbones.tuned import UntrainedLeNet
from acclimate.methods.deep.base import Session

DATA, BATCH, ROWS = Path(sys.argv[1]), 64, 640


class Network(nn.Module):
    def __init__(self, trunk, trunk_width, width, n_classes):
        super().__init__()
        self.encoder = nn.Sequential(
            trunk, nn.Linear(trunk_width, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.5)
        )
        self.classifier = nn.Linear(width, n_classes)

    def forward(self, x, sample_weight=None):
        return self.classifier(self.encoder(x))


class Discriminator(nn.Sequential):
    def __init__(self, width, hidden):
        blocks = [(nn.Linear(n, hidden), nn.BatchNorm1d(hidden), nn.ReLU()) for n in (width, hidden)]
        super().__init__(*blocks[0], *blocks[1], nn.Linear(hidden, 1), nn.Sigmoid(), nn.Flatten(0))

    def forward(self, x, sample_weight=None):
        return super().forward(x)


def drawn(X, y):
    rows = np.random.default_rng(0).permutation(len(X))[:ROWS]
    return X[rows], np.unique(y, return_inverse=True)[1][rows]


def office31():
    files = (np.load(DATA / f"features/siglip-base/office31-{name}.npz") for name in ("amazon", "webcam"))
    (Xs, ys), (Xt, _) = (drawn(file["X"].astype(np.float32), file["y"]) for file in files)
    X, y, domains = acclimate.stack(Xs, ys, Xt)
    return (X, y, domains), Session(), X, (nn.Identity, 768, 256, 31), 128


def mnist():
    file = np.load(DATA / "digits/mnist.npz")
    (Xs, ys), (Xt, _) = drawn(file["X_train"], file["y_train"]), drawn(file["X_test"], file["y_test"])
    pixels = np.vstack([Xs, Xt])
    inputs = acclimate.stack(Xs.reshape(ROWS, -1) / 255, ys, Xt.reshape(ROWS, -1) / 255)
    session = Session(backbone=UntrainedLeNet(), images=list(pixels))
    return inputs, session, pixels[:, None].astype(np.float32) / 127.5 - 1, (LeNet, 800, 500, 10), 500


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def compare(name, case, epochs):
    (X, y, domains), session, tensors, (trunk, *widths), hidden = case()
    steps = epochs * ROWS // BATCH

    def ours():
        acclimate.make_method(name, steps=steps, augment=False, device="cpu").fit_in(session, X, y, domains)

    def peer(epochs=epochs):
        options = {"domain_classifier": Discriminator(widths[1], hidden)} if name == "dann" else {}
        options |= {"lr": 0.02, "optimizer__momentum": 0.9, "optimizer__weight_decay": 1e-3, "verbose": 0}
        net = getattr(deep, name.upper())(
            Network(trunk(), *widths), "encoder", batch_size=BATCH, max_epochs=epochs, train_split=None, **options
        )
        net.fit(tensors, y, sample_domain=domains)
        batches = [batch["train_batch_size"] for epoch in net.history for batch in epoch["batches"]]
        assert batches == [2 * BATCH] * (epochs * ROWS // BATCH), batches

    def pilot(threads):
        torch.set_num_threads(threads)
        return min(seconds(lambda: peer(1)) for _ in range(2))

    torch.set_num_threads(threads := min({1, os.cpu_count()}, key=pilot))
    theirs = min(seconds(peer) for _ in range(2))
    torch.set_num_threads(os.cpu_count())
    mine = min(seconds(ours) for _ in range(2))
    print(
        f"{name}, {case.__name__}, {steps} steps: {mine:.2f} s against {theirs:.2f} s on {threads} threads, "
        f"{theirs / mine:.1f}x",
        flush=True,
    )


warnings.simplefilter("ignore")
for case, epochs in ((office31, 30), (mnist, 12)):
    for name in ("dann", "dan"):
        compare(name, case, epochs)
