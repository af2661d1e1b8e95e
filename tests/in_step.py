"""Run by torchrun: processes that see different batches must end with the same weights, also after a resume."""

import itertools
from contextlib import suppress
from unittest.mock import patch

import torch
from samples import few_labels, shifted_blobs

import acclimate
from acclimate.methods.deep import checkpoints, fitting, loop
from acclimate.methods.table import METHODS
from acclimate.runtime import distributed

torch.distributed.init_process_group("gloo")
Xs, ys, Xt, yt = shifted_blobs()


def trained(name, stop_at=None):
    """The weights, and the rows of each batch."""
    weights, rows, steps = [], [], itertools.count(1)

    def train(plan, *arguments, train=fitting.train):
        history = train(plan, *arguments)
        weights.extend(value for parameter in plan.parameters() for value in parameter.flatten().tolist())
        return history

    def apply(*arguments, apply=loop.apply_update):
        if next(steps) == stop_at:
            raise InterruptedError
        rows.append({domain: drawn.tolist() for domain, drawn in arguments[-1].rows.items()})
        return apply(*arguments)

    options = {"params": {"steps": 20, "batch_size": 8, "width": 16}, "device": "cpu", "distributed": True}
    labels = few_labels(yt) if acclimate.make_method(name).label_use == "required" else None
    with (
        patch.object(fitting, "train", train),
        patch.object(loop, "apply_update", apply),
        patch.object(checkpoints, "SECONDS_BETWEEN", 0 if stop_at else 1000),
        suppress(InterruptedError, acclimate.CollapseError),
    ):
        acclimate.adapt((Xs, ys), Xt, method=name, labels=labels, **options)
    return weights, rows


for name in (name for name, entry in METHODS.items() if entry.family == "deep"):
    (ours, our_rows), (theirs, their_rows) = distributed.gather(trained(name))
    assert ours and ours == theirs and our_rows != their_rows, name

whole = trained("dann")
trained("dann", stop_at=8)
resumed = trained("dann")
assert resumed[0] == whole[0] and resumed[1] == whole[1][7:]
print("in step")
torch.distributed.destroy_process_group()
