"""What `adapt` returns, and the folder of files that it becomes."""

import itertools
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.api.model import Model
from acclimate.api.options import Options
from acclimate.api.rerun import rerun_command
from acclimate.data.read import label_files
from acclimate.data.tables import as_csv
from acclimate.errors import InputError
from acclimate.methods.base import Method
from acclimate.model.file import model_bytes
from acclimate.report.evidence import Evidence
from acclimate.report.findings import findings
from acclimate.report.page import render_card, render_report
from acclimate.report.run import Run
from acclimate.storage.files import write_files
from acclimate.storage.outputs import MODEL, PREDICTIONS, REPORT, SUMMARY, TO_LABEL, check_replaceable, is_ours

_KINDS = {SUMMARY: "summary", PREDICTIONS: "predictions", MODEL: "model", REPORT: "report"}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """
    Attributes
    ----------
    predictions : a row for each target item, with `id`, `label`, `confidence`, `note` and the `second` choice.
    summary : the content of summary.json.
    model : classifies new images or rows.
    estimator : the fitted scikit-learn estimator, with its diagnostics.
    """

    predictions: pd.DataFrame
    summary: dict[str, Any]
    model: Model
    estimator: Method
    _run: Run
    _options: Options

    def __repr__(self) -> str:
        return "\n".join(f"{heading:<10} {text}" for heading, text in findings(self.summary))

    def _repr_html_(self) -> str:
        return render_card(self.summary)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the outputs, replacing an earlier run's only once all are ready. Returns their paths."""
        folder = Path(folder)
        check_output_folder(folder, self._options)
        contents = {
            SUMMARY: json.dumps(self.summary, indent=2).encode() + b"\n",
            PREDICTIONS: as_csv(self.predictions),
            MODEL: model_bytes(self.model.stored, folder),
        }
        if self._options.report:
            can_reject = "unknown" in self.estimator.takes or self.estimator.label_use == "no"
            command = rerun_command(self._options, self.estimator, folder)
            page = render_report(self.summary, Evidence(self._run, self.summary).gather(), command, can_reject)
            contents[REPORT] = page.encode(errors="replace")
        target, rows = self._run.target, self._run.assessment.to_label
        names = itertools.chain([TO_LABEL], (f"to-label-{number}.csv" for number in itertools.count(2)))
        free = next(name for name in names if _is_untouched(folder / name))
        contents[free] = as_csv(pd.DataFrame({"id": target.of_kept(target.domain.ids)[rows], "label": ""}))
        write_files({folder / name: content for name, content in contents.items()})
        if not self._options.report and is_ours(folder / REPORT, "report"):
            (folder / REPORT).unlink()  # It would describe an earlier run.
        return [folder / name for name in contents]


def check_output_folder(folder: Path, options: Options) -> None:
    """Outputs may replace only those of an earlier run, and never the user's labels."""
    for path in label_files(options.labels):
        if path.resolve() in [(folder / name).resolve() for name in _KINDS]:
            raise InputError(
                f"The labels {path} would be replaced by the results. Rename the file, such as to labels.csv."
            )
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    for name, kind in _KINDS.items():
        if options.report or name != REPORT:
            check_replaceable(folder / name, kind)


def _is_untouched(to_label: Path) -> bool:
    """Absent, or as it was written: no label, remark or column has been added."""
    if not to_label.is_file():
        return not to_label.exists()
    header, _, rows = to_label.read_bytes().partition(b"\n")
    return header == b"id,label" and all(line.endswith(b",") for line in rows.splitlines())
