"""What `adapt` returns, and the folder of files that it becomes."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.tables import as_csv, read_label_table
from acclimate.errors import InputError
from acclimate.evaluation.suggest import labelling_order
from acclimate.files import write_files
from acclimate.methods.base import Method
from acclimate.model.file import model_bytes
from acclimate.workflow.model import Model

SUMMARY, PREDICTIONS, MODEL, REPORT, TO_LABEL = OUTPUTS = (
    "summary.json",
    "predictions.csv",
    "model.acclimate",
    "report.html",
    "to-label.csv",
)


@dataclass(frozen=True, eq=False)
class Result:
    """
    Attributes
    ----------
    predictions : a row for each target item, with `id`, `label`, `confidence` and `note`.
    summary : the content of summary.json.
    model : classifies new images or rows.
    estimator : the fitted scikit-learn estimator, with its diagnostics.
    """

    predictions: pd.DataFrame
    summary: dict[str, Any]
    model: Model
    estimator: Method
    _given: list[str] = field(repr=False)
    _report: bool = field(repr=False)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the outputs, replacing an earlier run's only once all are ready. Returns their paths."""
        folder = Path(folder)
        check_output_folder(folder)
        # The summary goes first: it is what marks the folder as ours.
        contents = {
            SUMMARY: json.dumps(self.summary, indent=2).encode() + b"\n",
            PREDICTIONS: as_csv(self.predictions),
            MODEL: model_bytes(self.model.stored, folder),
        }
        if self._report:
            from acclimate.report.page import render_report

            contents[REPORT] = render_report(self.summary, self.predictions).encode(errors="replace")
        if not _holds_users_labels(folder / TO_LABEL):
            contents[TO_LABEL] = as_csv(self._to_label())
        write_files({folder / name: content for name, content in contents.items()})
        if not self._report:
            (folder / REPORT).unlink(missing_ok=True)  # It would describe an earlier run.
        return [folder / name for name in contents]

    def _to_label(self) -> pd.DataFrame:
        rows = self.predictions[(np.array(self._given) == "") & self.predictions["confidence"].notna()]
        order = labelling_order(rows["label"].to_numpy(dtype=str), rows["confidence"].to_numpy())
        return rows.iloc[order][["id"]].assign(label="")


def check_output_folder(folder: Path) -> None:
    """Outputs may replace only those of an earlier run."""
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    try:
        ours = "acclimate_version" in json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError, TypeError):
        ours = False
    for name in OUTPUTS:
        if not ours and name != TO_LABEL and (folder / name).exists():
            raise InputError(f"{folder / name} is not from an earlier adapt run. Move it, or choose another --out.")


def _holds_users_labels(path: Path) -> bool:
    try:
        return path.exists() and any(label for _, label in read_label_table(path))
    except InputError:
        return True  # Changed beyond recognition, so certainly by the user.
