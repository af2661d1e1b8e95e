"""Classify a batch, and say whether it is still like the target that the model was fitted on."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from acclimate.api.model import Model, as_model
from acclimate.data.batches import are_paths, ids_under, inputs_among, is_path
from acclimate.data.domain import Domain
from acclimate.data.exposure import parse_bands
from acclimate.data.table_files import writer_for
from acclimate.errors import DriftError, InputError
from acclimate.report.drift import drift_summary
from acclimate.runtime.shell import command_line, path_argument
from acclimate.storage.edits import write_outputs
from acclimate.storage.outputs import check_output
from acclimate.trust.drift import Watch


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """What `predict` returns. Printing it gives the verdict on the batch.

    Attributes
    ----------
    table
        A row for each item, as in predictions.csv.
    summary
        What `acclimate predict --json` prints. Its `drift` is True, False, or None if nothing can be said.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> predictions = acclimate.predict(acclimate.adapt((Xs, ys), Xt).model, Xt[yt == 0])
    >>> len(predictions.table), predictions.summary["drift"]
    (20, False)
    """

    table: pd.DataFrame
    summary: dict[str, Any]

    def __repr__(self) -> str:
        return str(self.summary["message"])


def predict(
    model: Model | str | os.PathLike[str],
    items: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    top: int = 2,
    fail_on_drift: bool = False,
    backbone: Any = None,
    bands: Any = None,
    encoding: str | None = None,
    device: str = "auto",
    precision: str | None = None,
    cache: bool = True,
    progress: bool = False,
    ray: str | None = None,
) -> Predictions:
    """Classify new images or feature rows, and say whether they are still like the model's target.

    Parameters
    ----------
    model
        A model or its file. A loaded one keeps the options that it was loaded with.
    items
        Images or feature rows, in any form that `adapt` takes; or a list of paths of pictures, folders and other files.
    out
        A file to write the table to: CSV, or by its ending .jsonl or .parquet.
    top
        How many classes to give for each item. The third is in the columns `label_3` and `confidence_3`, and so on.
    fail_on_drift
        Whether to raise `DriftError` if the verdict is drift. `out` is written first.
    backbone, bands, encoding, device, precision, cache, progress, ray
        As for `load`.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> model = acclimate.adapt((Xs, ys), Xt).model
    >>> [acclimate.predict(model, rows).summary["verdict"] for rows in (Xt, Xt + 2)]
    ['same', 'drift']
    """
    running = {"device": device, "precision": precision, "cache": cache, "progress": progress, "ray": ray}
    batch = Batch(model, items, out, top, backbone=backbone, bands=bands, encoding=encoding, **running)
    tables: list[pd.DataFrame] = []
    summary = batch.run(tables.append)
    if fail_on_drift and summary["drift"]:
        raise DriftError(summary["message"])
    return Predictions(pd.concat(tables, ignore_index=True), summary)


class Batch:
    """The work of `predict`, a few thousand images at a time. Every input is read and checked before it starts."""

    def __init__(self, model: Any, items: Any, out: Any, top: int, **options: Any) -> None:
        if not isinstance(top, int | np.integer) or top < 2:
            raise InputError(f"top is {top!r}; give a whole number of at least 2.")
        self._out: Path | None = None if out is None else Path(out)
        self._top: int = int(top)
        self._write = writer_for(self._out)
        inputs = list(items) if are_paths(items) else [items]
        if self._out:
            check_output(self._out, "predictions", *map(Path, filter(is_path, [model, *inputs])))
        self._model = as_model(model, **options)
        self._domains = list(self._read_each(inputs)) if are_paths(items) else [self._model.read(items)]
        self._watch, self._counts = Watch(self._model.stored), Counter[str]()
        self._update = _update_command(model, inputs, options)

    def run(self, show: Callable[[pd.DataFrame], object], file: BinaryIO | None = None) -> dict[str, Any]:
        """Each part's table is shown, and goes to `out`, or else to `file`. Returns the summary."""
        tables, classes = self._tables(show), self._model.stored.classes
        if self._out:
            write_outputs({self._out: lambda file: self._write(tables, file, classes)})
        elif file:
            self._write(tables, file, classes)
        for _ in tables:  # With nowhere to write, the work is still to be done.
            pass
        return drift_summary(self._watch, self._model.stored, self._update) | self._counts

    def _read_each(self, paths: list[Any]) -> Iterator[Domain]:
        for given in inputs_among(list(map(Path, paths))):
            domain = self._model.read(given)
            yield replace(domain, ids=ids_under(given, domain)) if isinstance(given, Path) else domain

    def _tables(self, show: Callable[[pd.DataFrame], object]) -> Iterator[pd.DataFrame]:
        for features, X, logits in itertools.chain.from_iterable(map(self._model.logits_in_parts, self._domains)):
            table, n_unreadable = self._model.tabulate(features, X, logits, self._top), len(features.skipped)
            self._watch.add(X, logits.argmax(axis=1))
            n_review, n_novel = int(table["review"].sum()) - n_unreadable, int(table["novel"].sum())
            self._counts.update(n_items=len(X), n_review=n_review, n_novel=n_novel, n_unreadable=n_unreadable)
            show(table)
            yield table


def _update_command(model: Any, inputs: list[Any], options: dict[str, Any]) -> str:
    """MODEL and NEW stand for what is not one file or folder. The results go where nothing is yet."""
    paths = [path_argument(model) if is_path(model) else "MODEL"]
    paths += [path_argument(inputs[0]) if len(inputs) == 1 and is_path(inputs[0]) else "NEW"]
    names = itertools.chain(["new"], (f"new-{number}" for number in itertools.count(2)))
    words = ["acclimate", "adapt", *paths, "--out", next(itertools.filterfalse(os.path.lexists, names))]
    words += ["--backbone", path_argument(options["backbone"])] if is_path(options["backbone"]) else []
    words += ["--bands", ",".join(map(str, bands))] if (bands := parse_bands(options["bands"])) else []
    return command_line(words + ["--encoding", options["encoding"]] * bool(options["encoding"]))
