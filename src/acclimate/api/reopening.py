"""A run's folder, opened again so that it can be shown, refitted with other labels and written anew."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.api.adaptation import read_and_embed, run_stages
from acclimate.api.featurising import Embedded
from acclimate.api.model import Model
from acclimate.api.reading import read_target
from acclimate.api.recording import recorded_options
from acclimate.api.result import Result
from acclimate.data.domain import as_text
from acclimate.data.tables import read_label_table, read_table
from acclimate.errors import InputError, explained
from acclimate.model.file import StoredModel, read_model
from acclimate.runtime.memo import Memo
from acclimate.storage.edits import is_as_written
from acclimate.storage.outputs import MODEL, PREDICTIONS, SUMMARY, is_ours


@dataclass(frozen=True, eq=False)
class Outcome:
    """One fit. Rows are those of the target's readable items."""

    summary: dict[str, Any]
    predictions: pd.DataFrame
    to_label: np.ndarray  # rows, the most useful first
    model: StoredModel
    Xt: np.ndarray  # as the model takes them
    result: Result | None = None  # None for the fit that the folder held
    measured: bool = True  # whether its estimate and confidences are those that `adapt` would give


class Reopened:
    """`replaced` holds options of `adapt`, such as the new place of an input."""

    def __init__(self, folder: Path, **replaced: Any) -> None:
        self.folder, self._written = folder, _summary_bytes(folder)
        try:
            self.summary: dict[str, Any] = json.loads(self._written)
        except ValueError:
            raise InputError(f"{folder / SUMMARY} is damaged. Remove it, and run adapt again.") from None
        if "options" not in self.summary:
            raise InputError(f"The run in {folder} is older than `acclimate review`. Run its adapt command again.")
        self.options = recorded_options(self.summary["options"], folder, **replaced)
        self._runtime = replace(self.options.runtime, memo=Memo())
        self.target = read_target(self.options, self._runtime)
        self._predictions = self._saved_predictions()

    def embed(self, labels: pd.DataFrame | None) -> Embedded:
        """Some runs cannot do without their labels. Labels that a run refuses are left for the refit to report."""
        runtime = replace(self._runtime, progress=True)
        with suppress(InputError):
            return read_and_embed(self.options, runtime)[1]
        return read_and_embed(replace(self.options, labels=labels), runtime)[1]

    def saved_outcome(self, embedded: Embedded) -> Outcome | None:
        """None if the folder's files are missing, edited, or about other items than the target now has."""
        target, table = embedded.target, self._predictions
        if table is None or not _is_untouched(self.folder / MODEL) or as_text(table["id"]) != target.domain.ids:
            return None
        stored, Xt = read_model(self.folder / MODEL), embedded.task.Xt
        if stored.weights:
            Xt = Model(stored, self.options.runtime, self.options.backbone).featurise(target.domain)[1]
        table = table.iloc[target.kept]
        if Xt.shape[1] != stored.n_features or table["confidence"].isna().any():
            return None
        return Outcome(self.summary, table, self._saved_order(table), stored, Xt)

    def refit(self, labels: pd.DataFrame | None, *, measure: bool) -> Outcome:
        """To `measure` by labels that it learns from takes several more fits, which change no label."""
        result = run_stages(replace(self.options, labels=labels), self._runtime, cross_fit=measure)
        run = result._run
        table = run.predictions.iloc[run.target.kept]
        return Outcome(
            result.summary, table, run.assessment.to_label, run.model, run.Xt, result, measure or labels is None
        )

    def check_not_rerun(self) -> None:
        if _summary_bytes(self.folder) != self._written:
            raise InputError(
                f"The results in {self.folder} were replaced after this page was started. "
                "Your answers are saved; start `acclimate review` again."
            )

    def save(self, result: Result) -> None:
        self.check_not_rerun()
        result.save(self.folder)
        self._written, self.summary = _summary_bytes(self.folder), result.summary

    def _saved_predictions(self) -> pd.DataFrame | None:
        if not _is_untouched(self.folder / PREDICTIONS):
            return None
        table = read_table(self.folder / PREDICTIONS)
        if set(self.target.ids).isdisjoint(as_text(table["id"])):
            raise InputError(
                f"{self.target.name} holds none of the items of the run in {self.folder}, such as {table['id'][0]!r}. "
                "Give the place of its target with --target."
            )
        return table

    def _saved_order(self, table: pd.DataFrame) -> np.ndarray:
        """That of to-label.csv, and then the least sure first."""
        path = self.folder / self.summary["to_label_file"]
        places = {item: place for place, (item, _) in enumerate(read_label_table(path) if _is_untouched(path) else [])}
        ranks = [places.get(item, len(places)) for item in as_text(table["id"])]
        return np.lexsort((table["confidence"], ranks))


def _is_untouched(path: Path) -> bool:
    return path.is_file() and is_as_written(path) is not False


def _summary_bytes(folder: Path) -> bytes:
    with explained(f"read {folder}"):
        if not is_ours(folder / SUMMARY, "summary"):
            raise InputError(f"{folder} holds no results of adapt. Give the folder that its --out named.")
        return (folder / SUMMARY).read_bytes()
