"""Draw one task's rows, as a setting describes."""

from dataclasses import dataclass, replace

import numpy as np

from acclimate.benchmark.datasets import LabelledSet
from acclimate.benchmark.suite import Setting
from acclimate.data.domain import UNKNOWN
from acclimate.errors import InputError, check_choice, some
from acclimate.methods.fuzzy import FDA
from acclimate.methods.stacking import stack
from acclimate.numerics.rows import ranks_in_class


@dataclass(frozen=True)
class Split:
    source: LabelledSet
    drawn: np.ndarray  # the source rows that the protocol allows, for methods that do not draw their own
    target: LabelledSet  # its labels only score
    given: np.ndarray  # the labels that a fit may use, with "" elsewhere
    scored: LabelledSet  # the target's held-out rows, or else those whose labels are not given
    watched: str = ""  # a class whose recall is scored too


def draw_split(source: LabelledSet, target: LabelledSet, setting: Setting, per_class: int | None, seed: int) -> Split:
    check_choice("labelling", setting.labelling, ("random", "oracle"))
    rng = np.random.default_rng(seed)
    if setting.class_split:
        shared, examples, unknown, _ = np.split(rng.permutation(np.unique(source.y)), np.cumsum(setting.class_split))
        setting = replace(setting, classes=[*shared], source_unknown=[*examples], target_unknown=[*unknown])
    if setting.classifier and setting.classifier_labels:
        setting = replace(setting, classes=[*setting.classifier_labels])
    source = _of_classes(source, setting.classes, setting.source_unknown + setting.source_only)
    target = _of_classes(target, setting.classes, setting.target_unknown)
    if setting.unseen_classes:
        classes = np.unique(source.y)
        unseen = classes[_some(len(classes), setting.unseen_classes, rng)]
        source, target = (_holding_out(rows, np.isin(rows.y, unseen)) for rows in (source, target))
    if setting.share < 1:
        source, target = (rows.take(_some(len(rows.y), setting.share, rng)) for rows in (source, target))
    source, target = _reshaped(source, target, setting, seed)
    watched = str(rng.choice(np.unique(target.y))) if setting.watched_class else ""
    if setting.watched_labels:
        source = source.take(source.y != watched)
    drawn = _ranks(source.y, rng.random(len(source.y))) < (per_class or len(source.y))
    source = replace(source, y=np.where(np.isin(source.y, setting.source_unknown), UNKNOWN, source.y))

    merit = rng.random(len(target.y))
    if setting.labelling == "oracle":
        first = FDA(max_iter=0).fit(*stack(source.X[drawn], source.y[drawn], target.X))
        merit += first.classes_[first.memberships_.argmax(axis=1)] != target.y
    labelled = (_ranks(target.y, merit) < setting.labels_per_class) & np.isin(target.y, source.y)
    labelled |= rng.permutation(len(target.y)) < min(setting.random_labels, len(target.y) // 2)
    labelled |= (_ranks(target.y, merit) < setting.watched_labels) & (target.y == watched)
    scored = target.take(~labelled)
    if target.held_out:
        scored = _of_classes(target.held_out, setting.classes, setting.target_unknown)
    return Split(source, drawn, target, np.where(labelled, target.y, ""), scored, watched)


def _reshaped(source: LabelledSet, target: LabelledSet, setting: Setting, seed: int) -> tuple[LabelledSet, LabelledSet]:
    check_choice("mix", setting.mix, ("whole", "partial", "half", "long-tail"))
    check_choice("halves", setting.halves, ("", "no-shift", "unseen"))
    n, codes = len(target.y), np.unique(target.y, return_inverse=True)[1]
    if setting.halves:  # Seeds come in pairs that swap the halves.
        half = _some(n, 0.5, np.random.default_rng(seed // 2)) == (seed % 2 == 0)
        fitted, other = target.take(half), target.take(~half)
        return (other, fitted) if setting.halves == "no-shift" else (source, replace(fitted, held_out=other))

    rng = np.random.default_rng([seed, len(source.y), n])  # Each task gets its own draw.
    n_classes, kept = codes.max() + 1, np.ones(n, dtype=bool)
    place = rng.permutation(n_classes)[codes]
    if setting.mix == "partial":
        kept = place < max(2, n_classes // 3)
    if setting.mix == "half":
        kept = (place < n_classes / 2) | ((n_classes == 2) & (rng.random(n) < 1 / 9))
    if setting.mix == "long-tail":
        kept = rng.random(n) < 0.05 ** (place / max(n_classes - 1, 1))
    if setting.unknown_share:
        unknown = np.isin(target.y, setting.target_unknown)
        shares = np.array([1 - setting.unknown_share, setting.unknown_share])
        quotas = shares * np.min(np.bincount(unknown, minlength=2) / shares)
        kept &= _ranks(unknown, rng.random(n)) < quotas[unknown.astype(int)]
    if setting.target_rows:
        kept &= _ranks(kept, rng.random(n)) < setting.target_rows
    return source, target.take(kept)


def _holding_out(rows: LabelledSet, held: np.ndarray) -> LabelledSet:
    return replace(rows.take(~held), held_out=rows.take(held))


def _some(n: int, share: float, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(n) < share * n


def _ranks(labels: np.ndarray, merit: np.ndarray) -> np.ndarray:
    return ranks_in_class(np.unique(labels, return_inverse=True)[1], merit)


def _of_classes(rows: LabelledSet, classes: list[str], others: list[str]) -> LabelledSet:
    if not classes:
        return rows
    if missing := sorted({*classes, *others} - set(rows.y)):
        raise InputError(f"The data lacks the classes {some(missing)}, which the suite needs. Check --data.")
    return rows.take(np.isin(rows.y, classes + others))
