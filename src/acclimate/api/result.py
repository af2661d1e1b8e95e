"""What `adapt` returns, and the folder of files that it becomes."""

import itertools
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.api.model import Model
from acclimate.api.options import Options
from acclimate.api.recording import record_labels, record_options
from acclimate.api.rerun import review_command
from acclimate.data.columns import HASH_COLUMN
from acclimate.data.domain import UNKNOWN
from acclimate.data.given import ANSWERS, label_files
from acclimate.data.tables import as_csv, read_ids, read_label_table
from acclimate.errors import InputError
from acclimate.methods.base import Method
from acclimate.model.file import model_bytes
from acclimate.report.evidence import Evidence
from acclimate.report.findings import findings
from acclimate.report.page import render_card, render_report
from acclimate.report.run import Run
from acclimate.storage.edits import is_as_written, write_outputs
from acclimate.storage.outputs import AUDIT, MODEL, PREDICTIONS, REPORT, SUMMARY, TO_LABEL, check_replaceable, is_ours
from acclimate.trust.audit import LONGEST_AUDIT, audit_order

_KINDS = {SUMMARY: "summary", PREDICTIONS: "predictions", MODEL: "model", REPORT: "report"}


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `adapt` returns. Printing it gives the findings.

    Attributes
    ----------
    predictions
        A row for each target item, as in predictions.csv.
    summary
        The content of summary.json.
    model
        Classifies new images or rows.
    estimator
        The fitted scikit-learn estimator, with its diagnostics.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> result = acclimate.adapt((Xs, ys), Xt, report=False)
    >>> [path.name for path in result.save("run")]
    ['summary.json', 'predictions.csv', 'model.acclimate', 'to-label.csv', 'audit.csv']
    """

    predictions: pd.DataFrame
    summary: dict[str, Any]
    model: Model
    estimator: Method
    _run: Run
    _options: Options

    @property
    def audit(self) -> pd.DataFrame:
        """The rows of audit.csv: unlabelled items in random order, with an `id` and an empty `label`."""
        target = self._run.target
        order = audit_order(target.of_kept(target.domain.ids).tolist(), self._options.seed or 0)
        return self._to_fill_in(order[target.of_kept(self._run.given)[order] == ""][:LONGEST_AUDIT])

    @property
    def to_label(self) -> pd.DataFrame:
        """The rows of to-label.csv: the unlabelled items, the one whose label would teach the most first."""
        return self._to_fill_in(self._run.assessment.to_label)

    @property
    def correct(self) -> pd.Series:
        """Whether each scored item is right, by its id. It is empty unless the target came with labels."""
        run, scored = self._run, self._run.truth != ""
        truth = np.where(np.isin(run.truth, run.model.class_names), run.truth, UNKNOWN)
        return pd.Series((truth == run.predicted)[scored], run.target.of_kept(run.target.domain.ids)[scored])

    def _to_fill_in(self, rows: np.ndarray) -> pd.DataFrame:
        target = self._run.target
        sheet = pd.DataFrame({"id": target.of_kept(target.domain.ids)[rows], "label": ""})
        return sheet.assign(**{HASH_COLUMN: self._run.hashes[target.kept[rows]]}) if target.domain.images else sheet

    def __repr__(self) -> str:
        return "\n".join(f"{heading:<10} {text}" for heading, text in findings(self.summary))

    def _repr_html_(self) -> str:
        return render_card(self.summary)

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the outputs, replacing an earlier run's only once all are ready. Returns their paths.

        Parameters
        ----------
        folder
            Where to write. An audit.csv or a to-label.csv that you have changed is left as it is.
        """
        folder, summary = Path(folder), self.summary
        check_output_folder(folder, self._options)
        to_label, audit = (_free_name(folder, name) for name in (TO_LABEL, AUDIT))
        summary |= {"audit_file": audit, "to_label_file": to_label}
        summary["unused_audit"] = AUDIT if audit != AUDIT and self._options.audit is None else None
        summary |= {"options": record_options(self._options, folder), "given": record_labels(self._run)}
        summary["unused_answers"] = _unused_answers(folder / ANSWERS, summary["given"])
        contents = {
            SUMMARY: json.dumps(summary, indent=2).encode() + b"\n",
            PREDICTIONS: as_csv(self.predictions),
            MODEL: model_bytes(self.model.stored, folder),
        }
        if self._options.report:
            page = render_report(summary, Evidence(self._run, summary).gather(), review_command(folder))
            contents[REPORT] = page.encode(errors="replace")
        contents |= {to_label: as_csv(self.to_label), audit: as_csv(self.audit)}
        write_outputs({folder / name: content for name, content in contents.items()})
        if (
            not self._options.report
            and is_ours(folder / REPORT, "report")
            and is_as_written(folder / REPORT) is not False
        ):
            (folder / REPORT).unlink(missing_ok=True)  # It would describe an earlier run.
        return [folder / name for name in contents]


def check_output_folder(folder: Path, options: Options) -> None:
    """Outputs may replace only those of an earlier run, and never the user's labels."""
    for path in [*label_files(options.labels), *label_files(options.audit)]:
        if path.resolve() in [(folder / name).resolve() for name in _KINDS]:
            raise InputError(
                f"The labels {path} would be replaced by the results. Rename the file, such as to labels.csv."
            )
    existing = next(filter(os.path.exists, (folder.absolute(), *folder.absolute().parents)))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    for name, kind in _KINDS.items():
        if options.report or name != REPORT:
            check_replaceable(folder / name, kind)


def _unused_answers(table: Path, given: list[dict[str, str]]) -> dict[str, Any] | None:
    """Those that `review` saved in the folder, for items to which this run gave no label of the user's."""
    with suppress(InputError):  # Most runs have no such table.
        used = set(read_ids([row["id"] for row in given if row["label"]]))
        if n_unused := sum(bool(label) and item not in used for item, label in read_label_table(table)):
            return {"file": table.name, "n": n_unused}
    return None


def _free_name(folder: Path, name: str) -> str:
    """The name, or else the first of name-2, name-3 and so on, under which nothing of the user's lies."""
    names = itertools.chain([name], (name.replace(".", f"-{number}.") for number in itertools.count(2)))
    return next(name for name in names if _is_free(folder / name))


def _is_free(table: Path) -> bool:
    return not os.path.lexists(table) or (table.is_file() and not table.is_symlink() and bool(is_as_written(table)))
