"""The sets of items that Browse offers."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from acclimate.data.domain import UNKNOWN
from acclimate.errors import InputError
from acclimate.reviewing.fit import Fit
from acclimate.reviewing.items import Items
from acclimate.reviewing.sheet import Answer

_NEIGHBOURS = 240
_TITLES = {
    "review": "Needs review",
    "all": "All items",
    "answered": "Your answers",
    "skipped": "Skipped",
    "changed": "Changed by the last refit",
    "novel": "Unlike the rest",
    "copies": "Copies",
    "unknown": "None of the classes",
}
_ALWAYS_LISTED = ("review", "all", "answered")


class Views:
    """A view's key is a kind, or a kind and a name, as in class:cat, group:1 and near:52."""

    def __init__(self, fit: Fit, answers: Mapping[str, Answer], items: Items, rows: Mapping[str, int]) -> None:
        self._fit, self._items, self._rows = fit, items, rows
        self._labels, self._skipped = fit.labels.copy(), np.zeros(items.n_target, dtype=bool)
        self._answered = [rows[name] for name, answer in answers.items() if answer.label and name in rows]
        self._labels[self._answered] = [answers[items.ids[row]].label for row in self._answered]
        self._skipped[[rows[name] for name, answer in answers.items() if not answer.label and name in rows]] = True
        self._open = np.ones(items.n_target, dtype=bool)
        self._open[self._answered] = False

    def listing(self, classes: list[str]) -> list[dict[str, Any]]:
        views = [("Show", key, title, len(self.rows(key))) for key, title in _TITLES.items()]
        groups = enumerate(self._fit.unknown_groups, 1)
        views += [("Rejected items", f"group:{n}", f"Group {n}", int(self._open[rows].sum())) for n, rows in groups]
        views = [view for view in views if view[3] or view[1] in _ALWAYS_LISTED]
        counts = Counter(self._labels.tolist())
        views += [("Classes", f"class:{name}", name, counts[name]) for name in classes]
        return [dict(zip(("section", "key", "title", "count"), view, strict=True)) for view in views]

    def rows(self, key: str) -> list[int]:
        """The least sure first, and answered items last; but groups and neighbours go by likeness."""
        fit, (kind, _, name) = self._fit, key.partition(":")
        number = int(name) if name.isascii() and name.isdecimal() and kind != "class" else -1
        if kind == "near" and 0 <= number < self._items.n_target:
            return [number, *self._items.neighbours(number, _NEIGHBOURS - 1)]
        if kind == "group":  # A refit may have left fewer groups.
            return [row for rows in fit.unknown_groups[number - 1 : number] for row in rows[self._open[rows]].tolist()]
        if kind == "answered":
            return self._answered[::-1]
        if kind == "copies":
            return self._copies()
        order = fit.least_sure[self._mask(kind, name)[fit.least_sure]]
        return order[np.argsort(~self._open[order], kind="stable")].tolist()

    def _mask(self, kind: str, name: str) -> np.ndarray:
        if kind in ("class", "unknown"):
            return self._labels == (name if kind == "class" else UNKNOWN)
        if kind in ("review", "novel", "changed"):
            return getattr(self._fit, kind) & self._open
        if kind in ("all", "skipped"):
            return self._skipped | (kind == "all")
        raise InputError(f"There is no view {kind}.")

    def _copies(self) -> list[int]:
        summary = self._fit.summary
        entries = (entry for group in summary["duplicates"] for entry in group if entry["input"] == summary["target"])
        return list(dict.fromkeys(self._rows[entry["id"]] for entry in entries if entry["id"] in self._rows))
