"""The labels that a user gives for the target: those of their own choice, and those of the audit."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from acclimate.api.options import Options
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.data.given import audit_rows, label_files, read_given_labels
from acclimate.data.ids import by_id
from acclimate.data.tables import read_label_table
from acclimate.errors import InputError, some
from acclimate.methods.base import Method
from acclimate.report.findings import count
from acclimate.storage.outputs import TO_LABEL
from acclimate.trust.audit import Audit, audit_order, follows_order, passed_over


@dataclass(frozen=True)
class Answers:
    labels: np.ndarray  # text for each target item, with "" for none
    audit: Audit
    teach: bool  # whether the method learns from `labels`
    audit_teaches: bool
    notes: list[str] = field(default_factory=list)  # what the user should know about their labels

    @property
    def given(self) -> list[str]:
        return self.audit.joined_with(self.labels).tolist()

    @property
    def taught(self) -> list[str]:
        """The labels that the fit is given."""
        return self.given if self.audit_teaches else [label * self.teach for label in self.labels.tolist()]


def read_answers(options: Options, estimator: Method, target: Domain, classes: Collection[str]) -> Answers:
    target = replace(target, notes=[])  # They become the answers' own.
    labels = np.array(
        [""] * len(target.ids)
        if options.labels is None
        else read_given_labels(options.labels, target, classes, options.encoding)
    )
    drawn = audit_rows(options.labels, target, options.encoding)
    labels, sampled = np.where(drawn, "", labels), np.where(drawn, labels, "")
    if options.audit is not None:
        sampled = _with_audit_files(options, target, labels, sampled, classes)
    audit = _as_audit(options, target, labels, sampled, drawn) if any(sampled) else Audit()
    teach = estimator.label_use != "no"
    # A promise is exact only for a model that never saw the audit. A network is too costly and erratic to cross-fit.
    audit_teaches = teach and options.target_accuracy is None and "network" not in estimator.takes
    if not teach and any(labels):
        target.notes.append(f"{estimator.name} does not learn from labels, so yours only measure it. auto would learn.")
    answers = Answers(labels, audit, teach, audit_teaches, target.notes)
    if strangers := set(answers.given) - {*classes, *answers.taught, UNKNOWN, ""}:
        target.notes.append(f"Labels that name no class of the model count as its errors: {some(sorted(strangers))}.")
    return answers


def _with_audit_files(
    options: Options, target: Domain, labels: np.ndarray, sampled: np.ndarray, classes: Collection[str]
) -> np.ndarray:
    """The audit's answers, with those that a table of labels marked as `sampled`."""
    for path in label_files(options.audit):
        if path.name.startswith(TO_LABEL.removesuffix(".csv")):
            raise InputError(f"{path} is no random sample, so it cannot be an audit. Give it with --labels.")
    stated = np.where(sampled != "", sampled, labels)
    answers = np.array(read_given_labels(options.audit, target, {*classes, *stated.tolist()} - {""}, options.encoding))
    for item in np.flatnonzero((answers != "") & (stated != "") & (answers != stated)):
        said = f"{str(stated[item])!r} in the labels, but {str(answers[item])!r} in the audit"
        raise InputError(f"The item {target.ids[item]} is {said}. Keep one.")
    if both := int(np.sum((answers != "") & (labels != ""))):
        target.notes.append(f"The audit leaves out {count(both, 'item')} that --labels names too.")
    return np.where(answers != "", answers, sampled)


def _as_audit(options: Options, target: Domain, labels: np.ndarray, answers: np.ndarray, drawn: np.ndarray) -> Audit:
    order = audit_order(target.ids, options.seed or 0)
    order = order[labels[order] == ""]
    answered = answers[order] != ""
    skipped = order[passed_over(answered)]
    if len(skipped):
        blanks = np.union1d(_left_empty(options, target), np.flatnonzero(drawn))
        if len(blanks := blanks[(labels[blanks] == "") & (answers[blanks] == "")]):
            skipped = min(skipped, blanks, key=len)  # The file may have been sorted, or made with another seed.
        elif not follows_order(answered):
            target.notes.append(
                "The audit's items are not the first rows of this run's audit.csv, "
                "so its range holds only if they were drawn at random."
            )
            skipped = skipped[:0]
    return Audit(order[answered], answers[order[answered]], skipped)


def _left_empty(options: Options, target: Domain) -> np.ndarray:
    """The items whose row in an audit file is empty, though a later one is filled in."""
    blanks = []
    for path in label_files(options.audit):
        pairs = read_label_table(path, options.encoding)
        blanks += [(pairs[row][0], "empty") for row in passed_over(np.array([bool(label) for _, label in pairs]))]
    return np.flatnonzero(np.array(by_id(blanks, target.ids, "the audit", target.name, unmatched=[])) != "")
