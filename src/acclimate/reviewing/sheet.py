"""The user's answers, in one table that `adapt --labels` reads. Every change is on disk before it returns."""

import hashlib
import threading
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock

from acclimate.data.columns import HASH_COLUMN, column_key
from acclimate.data.domain import Domain, as_labels, as_text, spelled_as
from acclimate.data.given import AUDIT_COLUMN, AUDIT_MARK, picture_hash
from acclimate.data.ids import by_id
from acclimate.data.tables import as_csv, read_table
from acclimate.errors import InputError, explained
from acclimate.storage.files import is_held_open, write_files

SET_ASIDE = "set_aside"  # holds the answer of a row that fits no item now, where `--labels` does not see it
_COLUMNS = ("id", "label", HASH_COLUMN, AUDIT_COLUMN)
_LOCK = ".acclimate-answers.lock"
_ROW_MARK = "r"  # starts the hash of a row of features
Row = dict[str, str]


class Answer(NamedTuple):
    label: str  # "" for an item that was skipped, or whose label was taken back
    audited: bool = False


class Conflict(InputError):
    """An item has another answer than the one that the page showed."""


def answer_of(row: Row) -> Answer:
    return Answer(row["label"], row.get(AUDIT_COLUMN, "").casefold() == AUDIT_MARK)


class Sheet:
    """`answers` is by id. It is replaced and never changed, so any thread may read it.

    `earlier` has the rows of the labels that the run was given. They join the table, unless it has answered since.
    """

    def __init__(self, path: Path, target: Domain, classes: Collection[str], earlier: list[Row]) -> None:
        self.path, self._target, self._classes = path, target, classes
        self._items = {name: item for item, name in enumerate(target.ids)}
        self._lock, self._file_lock = threading.RLock(), FileLock(path.with_name(_LOCK))
        self.answers: dict[str, Answer] = {}
        self._rows: dict[str, Row] = {}
        self._aside: list[Row] = []
        self._content, self._stamp, self.version = b"", self._stamp_on_disk(), 0
        if self._stamp or earlier:
            with explained(f"write {path}"), self._file_lock:
                self._load(earlier)

    @property
    def n_set_aside(self) -> int:
        return len(self._aside)

    def refresh(self) -> None:
        """Take up what another program wrote."""
        if self._stamp_on_disk() != self._stamp:
            with self._lock, explained(f"read {self.path}"), self._file_lock:
                self._take_up_edits()

    def change(self, wanted: Mapping[str, Answer | None], seen: Mapping[str, str]) -> dict[str, Answer | None]:
        """Returns the answers that were replaced. `seen` has the labels that the user took the items to have."""
        with self._lock, explained(f"write {self.path}"), self._file_lock:
            self._take_up_edits()
            before = {name: self.answers.get(name) for name in wanted}
            for name, old in before.items():
                if old and old.label not in ("", seen[name], (wanted[name] or Answer("")).label):
                    raise Conflict(f"{name} was labelled {old.label} elsewhere. Answer again to change that.")
            rows, answers = dict(self._rows), dict(self.answers)
            for name, answer in wanted.items():
                row, _ = rows.pop(name, {}), answers.pop(name, None)  # The latest answer goes last.
                if answer is not None:
                    rows[name], answers[name] = row | self._row(name, answer), answer
            if self._content and all(answer and not before[name] for name, answer in wanted.items()):
                added = pd.DataFrame([rows[name] for name in wanted], columns=self._columns)
                self._write(self._content + as_csv(added, header=False))
            else:
                self._write(self._as_csv(rows))
            self._rows, self.answers, self.version = rows, answers, self.version + 1
        return before

    def _row(self, name: str, answer: Answer) -> Row:
        content = self._hash(self._items[name])
        return dict(zip(_COLUMNS, (name, answer.label, content, AUDIT_MARK * answer.audited), strict=True))

    def _hash(self, item: int) -> str:
        if self._target.features is None:
            return picture_hash(self._target, item)
        return _ROW_MARK + hashlib.sha256(self._target.features[item].astype(np.float32).tobytes()).hexdigest()[:12]

    @cached_property
    def _by_hash(self) -> dict[str, str]:
        return {self._hash(item): name for name, item in self._items.items()}

    def _take_up_edits(self) -> None:
        stamp = self._stamp_on_disk()
        if stamp is None and self._stamp:  # The folder was emptied for a rerun.
            self._write(self._content)
        elif stamp != self._stamp:
            self._load([])

    def _load(self, earlier: list[Row]) -> None:
        stamp = self._stamp_on_disk()
        found = _read_rows(self.path) if stamp else []
        rows, aside = self._placed(found)
        others, lost = self._placed(earlier)
        rows |= {name: row for name, row in others.items() if name not in rows}
        listed = {(row["id"], row[HASH_COLUMN]) for row in found}
        self._aside = aside + [row for row in lost if (row["id"], row[HASH_COLUMN]) not in listed]
        labels = spelled_as([row["label"] for row in rows.values()], self._classes)
        self._rows = {name: row | {"label": label} for (name, row), label in zip(rows.items(), labels, strict=True)}
        self._content, self._stamp = self._as_csv(self._rows), stamp
        self.answers, self.version = {name: answer_of(row) for name, row in self._rows.items()}, self.version + 1
        if _filled([*self._rows.values(), *self._aside]) != _filled(found):
            self._write(self._content)

    def _placed(self, found: list[Row]) -> tuple[dict[str, Row], list[Row]]:
        """Each row with its item, which it follows to another name; and the rows that have none."""
        strangers = [(row["id"], row["id"]) for row in found if row["id"] not in self._items and not row[HASH_COLUMN]]
        ids = self._target.ids
        typed = (
            dict(zip(by_id(strangers, ids, str(self.path), "", unmatched=[]), ids, strict=True)) if strangers else {}
        )
        rows: dict[str, Row] = {}
        aside = []
        for row in map(_taken_back, sorted(found, key=lambda row: bool(row.get(SET_ASIDE)))):
            name, stated = typed.get(row["id"], row["id"]) if row["id"] else "", row[HASH_COLUMN]
            actual = self._hash(self._items[name]) if name in self._items else None
            if stated and (actual is None or (actual[:1] == stated[0] and actual != stated)):
                name, actual = self._by_hash.get(stated, ""), stated
            if name in self._items and name not in rows:
                rows[name] = row | {"id": name, HASH_COLUMN: actual or stated}
            elif row["label"] and (name not in rows or rows[name]["label"] != row["label"]):
                aside.append(_put_aside(row))
        return rows, aside

    def _as_csv(self, rows: dict[str, Row]) -> bytes:
        table = pd.DataFrame([*self._aside, *rows.values()])
        self._columns = list(dict.fromkeys([*_COLUMNS, *table.columns]))
        return as_csv(table.reindex(columns=self._columns))

    def _write(self, content: bytes) -> None:
        if is_held_open(self.path):
            raise InputError(f"{self.path} is open in another program, or is read-only. Close it, and try again.")
        write_files({self.path: content})
        self._content, self._stamp = content, self._stamp_on_disk()

    def _stamp_on_disk(self) -> tuple[int, int, int] | None:
        try:
            facts = self.path.stat()
        except FileNotFoundError:
            return None
        return facts.st_ino, facts.st_size, facts.st_mtime_ns


def as_table(answers: Mapping[str, Answer]) -> pd.DataFrame | None:
    """As `adapt` takes labels. The hashes were checked as the rows were read."""
    if not any(answer.label for answer in answers.values()):
        return None
    rows = [(name, label, AUDIT_MARK * audited) for name, (label, audited) in answers.items()]
    return pd.DataFrame(rows, columns=["id", "label", AUDIT_COLUMN])


def n_differences(new: Mapping[str, Answer], old: Mapping[str, Answer]) -> int:
    """The items that a fit would treat differently. Only an audit minds a skip."""
    return len({name for name, answer in new.items() ^ old.items() if any(answer)})


def _read_rows(path: Path) -> list[Row]:
    ours = {column_key(name): name for name in (*_COLUMNS, SET_ASIDE)}
    table = read_table(path).rename(columns=lambda name: ours.get(column_key(name), name))
    if not {"id", "label"} <= set(table):
        raise InputError(f"{path} lacks the header id,label. Mend it, or move the file away.")
    columns = {name: (as_labels if name == "label" else as_text)(table[name]) for name in table}
    return [{HASH_COLUMN: ""} | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _put_aside(row: Row) -> Row:
    kind = AUDIT_MARK if answer_of(row).audited else "label"
    return row | {"label": "", AUDIT_COLUMN: "", SET_ASIDE: f"{kind}: {row['label']}"}


def _taken_back(row: Row) -> Row:
    if row["label"] or not row.get(SET_ASIDE):
        return row
    kind, _, label = row[SET_ASIDE].partition(": ")
    return row | {"label": label, AUDIT_COLUMN: AUDIT_MARK * (kind == AUDIT_MARK), SET_ASIDE: ""}


def _filled(rows: list[Row]) -> set[frozenset[tuple[str, str]]]:
    return {frozenset(cell for cell in row.items() if cell[1]) for row in rows}
