"""All that the page can ask or do, as plain values. A target item is known by its row."""

import unicodedata
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from acclimate.api.reopening import Reopened
from acclimate.api.rerun import rerun_command
from acclimate.data.classes import natural_order
from acclimate.data.domain import UNKNOWN, spelled_as
from acclimate.data.given import ANSWERS
from acclimate.data.read import Reading
from acclimate.errors import InputError
from acclimate.methods.table import METHODS
from acclimate.numerics.rows import evenly_spaced
from acclimate.report.findings import count
from acclimate.reviewing import learner
from acclimate.reviewing.audit import running_audit
from acclimate.reviewing.fit import Fit
from acclimate.reviewing.items import Folder, Items
from acclimate.reviewing.sheet import SET_ASIDE, Answer, Sheet, as_table, n_differences
from acclimate.reviewing.views import Views
from acclimate.trust.audit import audit_order

Json = dict[str, Any]
_EXAMPLES, _SUREST, _NEIGHBOURS, _LONGEST_NAME = 4, 12, 12, 200
_CLASSES_TO_LIST = 10  # in an audit; with more, the user searches


class Session:
    def __init__(self, run: Reopened, images: Folder = None, source_images: Folder = None) -> None:
        self.run, classes = run, [str(name) for name in run.summary["classes"]]
        self.sheet = Sheet(run.folder / ANSWERS, run.target, classes, run.summary["given"])
        embedded = run.embed(as_table(self.sheet.answers))
        self.items = Items(embedded, Reading.of(run.options.bands), images, source_images)
        self.learner = learner.Learner(run, embedded, self.items, self.sheet)
        ids = self.items.ids[: self.items.n_target]
        self._rows = {name: row for row, name in enumerate(ids)}
        self._audit_order: list[int] = audit_order(ids, run.options.seed or 0).tolist()
        self._counted: tuple[tuple[int, ...], Json] = (), {}

    def state(self) -> Json:
        version, error = self.sheet.version, self.learner.error
        try:
            self.sheet.refresh()
        except InputError as unreadable:
            error = str(unreadable)
        if self.sheet.version != version:
            self.learner.learn_in(0)
        work = {name: getattr(self.learner, name) for name in ("learning", "writing", "n_writes")}
        return work | self._counts() | {"error": error, "notices": self.notices()}

    def notices(self) -> list[str]:
        summary, said = self.learner.fit.summary, []
        if not self.items.pictured[0]:
            said.append(
                "This run was made from features, so it has no pictures. If their ids name the files, "
                "start acclimate review with --images FOLDER, and --source-images FOLDER for examples."
            )
        if n_aside := self.sheet.n_set_aside:
            said.append(
                f"{count(n_aside, 'earlier answer is', 'earlier answers are')} for items that are gone or changed, "
                f"and so kept apart in the column {SET_ASIDE} of {self.sheet.path}."
            )
        if self.learner.outputs_are_stale:
            said.append("The target or the results have changed since the run, so this page shows a new fit.")
        if summary["method"] in METHODS and METHODS[summary["method"]].labels == "no":
            said.append(f"{summary['method']} keeps your labels but does not learn from them. The method auto would.")
        if not self.learner.by_itself:
            said.append("This model was fine-tuned, so it is trained again only when you write the results.")
        return said

    def command(self) -> str | None:
        """The one that gives the same results as writing them does."""
        return rerun_command(self.run.options, self.run.folder, self.sheet.path) if self.sheet.answers else None

    def next_card(self, screen: str, after: int) -> Json | None:
        """The item to ask about, other than the row `after`. Skipped ones come last, or as the screen "skipped"."""
        answers, ids, fit = self.sheet.answers, self.items.ids, self.learner.fit
        passed = Answer("", audited=screen != "label")
        queue: Iterator[int] = (self._rows.get(name, after) for name, answer in answers.items() if answer == passed)
        if screen == "label":
            unseen = (row for row in chain(fit.to_label, range(self.items.n_target)) if ids[row] not in answers)
            queue = chain(unseen, queue)
        elif screen == "audit":
            queue = (row for row in self._audit_order if not any(answers.get(ids[row], ())))
        return next((self.card(row, screen) for row in queue if row != after), None)

    def card(self, row: int, screen: str) -> Json:
        """For an audit, nothing in it depends on what the model makes of the item."""
        fit, answer = self.learner.fit, self.sheet.answers.get(self._id(row))
        card = self._item(row) | {"answer": answer.label if answer else ""}
        if screen == "label":
            likely = fit.likely_classes(row)
            choices = [{"name": name, "chance": p} | self._examples(fit, name, row) for name, p in likely]
            return card | {"guess": likely[0][0], "choices": choices}
        classes = self._counts()["classes"]
        listed = classes if len(classes) <= _CLASSES_TO_LIST else []
        return card | {"choices": [{"name": name} | self._examples(None, name, row) for name in listed]}

    def views(self) -> list[Json]:
        return self._views().listing(self._counts()["classes"])

    def view(self, key: str) -> list[int]:
        return self._views().rows(key)

    def tiles(self, rows: list[int]) -> list[Json]:
        fit, answers = self.learner.fit, self.sheet.answers
        labels = [answers.get(self._id(row), Answer("")).label for row in rows]
        return [
            self._item(row) | {"answer": label, "guess": fit.labels[row], "chance": float(fit.confidence[row])}
            for row, label in zip(rows, labels, strict=True)
        ]

    def neighbours(self, row: int) -> Json:
        self._id(row)
        source = self.items.neighbours(row, _NEIGHBOURS, source=True)
        return {
            "target": self.tiles(self.items.neighbours(row, _NEIGHBOURS)),
            "source": [self._item(number) | {"answer": self.items.source_labels[number]} for number in source],
        }

    def answer(self, changes: list[Json], *, audit: bool, new_class: bool) -> Json:
        """Each change has a `row`, the label that it `was` shown with, and a `label`, which is None to forget it.

        Returns the changes that undo these. An item that the audit drew stays the audit's, wherever it is corrected.
        """
        ids, answers = [self._id(change["row"]) for change in changes], self.sheet.answers
        spellings = self._spelled({change["label"] for change in changes} - {None, ""}, new_class)
        wanted: dict[str, Answer | None] = {}
        for name, change in zip(ids, changes, strict=True):
            old, label = answers.get(name, Answer("")), spellings.get(change["label"], change["label"])
            audited = change.get("audited", old.audited or (audit and not old.label))
            wanted[name] = None if label is None else Answer(label, bool(audited))
        before = self.sheet.change(wanted, {name: change["was"] for name, change in zip(ids, changes, strict=True)})

        known_to_fit = any(any(self.learner.fit.answers.get(name, ())) for name in wanted)
        of_audit = all(any(answer and answer.audited for answer in (wanted[name], before[name])) for name in wanted)
        self.learner.learn_in(learner.AFTER_AN_AUDIT_ANSWER if of_audit and not known_to_fit else learner.AFTER_A_LABEL)
        undo = [
            {"row": change["row"], "was": (wanted[name] or Answer("")).label, "label": old and old.label}
            | {"audited": bool(old and old.audited)}
            for name, change, old in zip(ids, changes, map(before.get, ids), strict=True)
        ]
        return {"undo": undo, "state": self.state()}

    def _spelled(self, labels: set[str], new_class: bool) -> dict[str, str]:
        """Each as the class that `--labels` would take it for."""
        classes, spellings = [*self._counts()["classes"], UNKNOWN], {}
        for label in labels:
            name = label if label in classes else unicodedata.normalize("NFC", " ".join(label.split()))
            spellings[label] = name = name if name in classes else spelled_as([name], classes)[0]
            if name in classes:
                continue
            if not new_class:
                raise InputError(f"There is no class {name}. Add it first.")
            is_text = all(unicodedata.category(character) not in ("Cc", "Cs") for character in name)
            if not is_text or name in ("", "-1") or len(name) > _LONGEST_NAME:
                raise InputError(f"A class needs a name of 1 to {_LONGEST_NAME} printable characters, other than -1.")
        return spellings

    def _counts(self) -> Json:
        """What takes a pass over the answers, and so is kept until they or the fit change."""
        fit, measured = self.learner.fit, self.learner.measured
        key = self.sheet.version, fit.number, measured.number, self.learner.n_writes
        if (counted := self._counted)[0] != key:
            answers = self.sheet.answers
            labels = [answer.label for answer in answers.values() if answer.label]
            classes = sorted({*map(str, fit.summary["classes"]), *labels} - {UNKNOWN}, key=natural_order)
            counts = {
                "version": key[0],
                "fit": fit.number,
                "measured": measured.number,
                "changed": int(fit.changed.sum()),
                "answered": len(labels),
                "unwritten": n_differences(answers, self.learner.written),
                "unmeasured": n_differences(answers, measured.answers),
                "classes": classes,
                "examples": [self.items.source_examples(name)[:1].tolist() for name in classes],
                "audit": running_audit(self.learner.audited, answers, self._rows),
            }
            self._counted = counted = key, counts
        return counted[1]

    def _examples(self, fit: Fit | None, name: str, row: int) -> Json:
        """The source's pictures of a class, or else those that the user labelled, or else the `fit`'s surest."""
        origin, numbers = "source", self.items.source_examples(name)
        if not len(numbers) and self.items.pictured[0] and name != UNKNOWN:
            own = (self._rows.get(item, row) for item, answer in self.sheet.answers.items() if answer.label == name)
            origin, numbers = "answers", np.array([other for other in own if other != row], dtype=int)
            if fit and not len(numbers):
                origin, numbers = "guesses", fit.surest(name)[:_SUREST]
        shown = self.items.most_alike(row, numbers, _EXAMPLES) if fit else evenly_spaced(numbers, _EXAMPLES)
        return {"origin": origin, "examples": [int(number) for number in shown]}

    def _views(self) -> Views:
        return Views(self.learner.fit, self.sheet.answers, self.items, self._rows)

    def _item(self, number: int) -> Json:
        return {"row": number, "id": self.items.ids[number], "pictured": bool(self.items.pictured[number])}

    def _id(self, row: int) -> str:
        if not 0 <= row < self.items.n_target:
            raise InputError(f"The target has no row {row}.")
        return self.items.ids[row]
