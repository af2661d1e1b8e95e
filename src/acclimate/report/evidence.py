"""The items and numbers that the report shows."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from acclimate.data.classes import natural_order
from acclimate.data.domain import UNKNOWN
from acclimate.features.extraction import Features
from acclimate.numerics.rows import evenly_spaced, ranks_in_class
from acclimate.report.maps import layout
from acclimate.report.run import Run
from acclimate.report.thumbnails import Item

# These bound the page's size, whatever the target's.
_CLASSES, _EACH_KIND, _OF_A_GROUP, _CHANGES, _LISTED, _MAPPED = 100, 3, 6, 8, 12, 300


class Evidence:
    def __init__(self, run: Run, summary: dict[str, Any]) -> None:
        self.run, self.summary = run, summary
        self.assessment, self.predicted, self.confidence = run.assessment, run.predicted, run.confidence

    def gather(self) -> dict[str, Any]:
        groups = self.assessment.unknown_groups
        inputs = {rows.domain.name: rows for rows in [self.run.target, *self.run.sources]}

        def listed(entry: dict[str, str]) -> Item:
            rows = inputs[entry["input"]]
            return _item(rows, rows.domain.ids.index(entry["id"]))

        return {
            "classes": self._classes(),
            "to_review": self._to_review(),
            "changes": self._changes(),
            "maps": self._maps(),
            "unknown_groups": [{"size": len(rows), "shown": self._targets(rows[:_OF_A_GROUP])} for rows in groups],
            "duplicates": [[*map(listed, group[:_EACH_KIND])] for group in self.summary["duplicates"][:_LISTED]],
            "suspects": [entry | {"item": listed(entry)} for entry in self.summary["suspect_labels"][:_LISTED]],
        }

    def _classes(self) -> list[dict[str, Any]]:
        summary, ys = self.summary, self.run.ys
        source, target = summary["source_counts"], summary["predicted_counts"]
        names = sorted({*map(str, summary["classes"]), *source, *target}, key=natural_order)
        pictured = sorted(names, key=lambda name: -target.get(name, 0))[:_CLASSES]
        free = self.run.target.of_kept(self.run.given) == ""
        confidence = pd.Series(self.confidence[free]).groupby(self.predicted[free]).mean()
        classes = []
        for name in names:
            row = {
                "name": name,
                "n_source": source.get(name, 0),
                "n_target": target.get(name, 0),
                "source_share": source.get(name, 0) / max(summary["n_source"], 1),
                "target_share": target.get(name, 0) / summary["n_target"],
                "confidence": confidence.get(name),
                "accuracy": summary.get("per_class_accuracy", {}).get(name),
                "absent": name in summary["absent_classes"],
                "pictures": None,
            }
            if name in pictured:
                own, examples = np.flatnonzero((self.predicted == name) & free), np.flatnonzero(ys == name)
                own = own[np.argsort(-self.confidence[own], kind="stable")]
                row["pictures"] = {
                    "Source": [_item(*self.run.locate(int(r))) for r in evenly_spaced(examples, _EACH_KIND)],
                    "Surest": self._targets(own[:_EACH_KIND]),
                    "Least sure": self._targets(own[_EACH_KIND:][-_EACH_KIND:]),
                }
            classes.append(row)
        return classes

    def _to_review(self) -> dict[str, list[Item]]:
        review, novel = (self.run.predictions[name].to_numpy()[self.run.target.kept] for name in ("review", "novel"))
        least_sure = np.argsort(self.confidence, kind="stable")
        kinds = {"Unlike the rest": novel, "Least sure": review & ~novel & (self.predicted != UNKNOWN)}
        return {
            title: self._targets(least_sure[own[least_sure]][:_LISTED]) for title, own in kinds.items() if own.any()
        }

    def _changes(self) -> dict[str, Any] | None:
        if (before := self.run.unadapted) is None:
            return None
        changed = np.flatnonzero(before != self.predicted)
        moves = Counter(zip(before[changed].tolist(), self.predicted[changed].tolist(), strict=True))
        rows = []
        for (old, new), count in moves.most_common(_CHANGES):
            own = changed[(before[changed] == old) & (self.predicted[changed] == new)]
            rows.append(
                {"old": old, "new": new, "count": count, "shown": self._targets(evenly_spaced(own, _EACH_KIND))}
            )
        return {"count": len(changed), "moves": rows}

    def _maps(self) -> list[dict[str, Any]]:
        run, view = self.run, self.assessment.survey
        if not len(view.source) or run.model.extra_backbone:
            return []
        source, target = _across_classes(run.ys, view.source), _across_classes(self.predicted, view.target)
        predictor, Xs = run.model.predictor, run.task.Xs[source]
        if run.model.weights:
            images = [rows.domain.images[item] for rows, item in map(run.locate, source) if rows.domain.images]
            after = run.embed(images, "source")
        else:
            after = predictor.transform(Xs, source=True)
        spaces = {"Before": (Xs, run.target.X[target]), "After": (after, predictor.transform(run.Xt[target]))}
        labels = [*run.ys[source], *self.predicted[target]]
        return [
            {"title": title, "points": [*zip(layout(np.vstack(pair)), labels, strict=True)], "n_source": len(source)}
            for title, pair in spaces.items()
            if pair[0].shape[1] == pair[1].shape[1]
        ]

    def _targets(self, rows: np.ndarray) -> list[Item]:
        target = self.run.target
        return [_item(target, int(target.kept[row]), f"{self.confidence[row]:.0%}") for row in rows]


def _item(rows: Features, item: int, caption: str = "") -> Item:
    return Item(rows.domain.ids[item], rows.domain.images[item] if rows.domain.images else None, caption)


def _across_classes(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some of the rows, taken from each class in turn."""
    ranks = ranks_in_class(np.unique(labels[rows], return_inverse=True)[1], np.random.default_rng(0).random(len(rows)))
    return rows[np.argsort(ranks, kind="stable")[:_MAPPED]]
