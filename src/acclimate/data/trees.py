"""Which folders of a tree are classes, and which are splits, wrappers or dates."""

import re
from collections.abc import Collection
from pathlib import PurePath

from acclimate.data.domain import as_labels, spelled_as
from acclimate.errors import some

_SUFFIX = r"([ _-]?(\d+|[ab]|set|split|data|images?|imgs?))?"
_TRAINING = re.compile(rf"(seg[ _-])?train(ing|val)?{_SUFFIX}", re.IGNORECASE)
_HELD_OUT = re.compile(
    rf"(seg[ _-])?(test(ing)?|val(id|idation)?|dev|eval(uation)?|pred(ict|iction)?|hold[ _-]?out){_SUFFIX}",
    re.IGNORECASE,
)
_MOST_SPLITS = 5

Tree = dict[str, "Tree"]


def classes_in(ids: list[str]) -> tuple[list[str], list[str]]:
    """Each file's class, from the first level below splits and wrappers; and any doubts about that reading."""
    folders, depth = _below_splits(ids), 0
    while len(set(_names_at(folders, depth)) - {""}) == 1 and max(map(len, folders.values())) > depth + 1:
        depth += 1
    label_of = dict(zip(folders, _names_at(folders, depth), strict=True))
    held = [set(inside) for inside in _tree([parts[depth:] for parts in folders.values()]).values()]
    alike = len(held) > 1 and len(held[0]) > 1 and all(inside == held[0] for inside in held)
    doubts = ["every subfolder holds folders of the same names. The upper level was taken for the classes."] * alike
    tops = {folder.partition("/")[0] for folder, parts in folders.items() if parts[:1] != folder.split("/")[:1]}
    if unnamed := sorted(name for name in tops - {""} if not _is_named_a_split(name)):
        doubts.append(f"{some(unnamed)} stand beside a training set, so they were taken for splits, and not classes.")
    return [label_of[_folder(name)] for name in ids], doubts


def labels_among(root: str, ids: list[str], classes: Collection[str]) -> list[str]:
    """Labels from the folder level that names the most known classes; none if no level names one.

    A target may be sorted by date or by camera, and such folder names are not labels.
    """
    folders, known = _below_splits(ids), set(classes)
    above = PurePath(root).name
    tree = {above: _tree(list(folders.values()))}
    folders = {folder: _without_dates([above, *parts], tree)[1:] for folder, parts in folders.items()}
    depths = range(max(map(len, folders.values())))
    levels = [spelled_as(_names_at(folders, depth), classes, number=str) for depth in depths]  # 01 is not the class 1.
    best = max(levels, key=lambda names: len(known.intersection(names)), default=[])
    label_of = dict(zip(folders, best, strict=True)) if known.intersection(best) else {}
    return [label_of.get(_folder(name), "") for name in ids]


def _below_splits(ids: list[str]) -> dict[str, list[str]]:
    """The names along each folder's path, without those of splits."""
    paths = {folder: list(filter(None, folder.split("/"))) for folder in map(_folder, ids)}
    dropped: set[tuple[str, ...]] = set()

    def visit(above: tuple[str, ...], siblings: Tree) -> None:
        splits = _splits(siblings)
        classes = max((siblings[name] for name in splits), key=len, default={})
        for name, inside in siblings.items():
            if name in splits:
                dropped.add((*above, name))
                is_alone = len(inside) == 1 < len(classes) and spelled_as([*inside], classes)[0] not in classes
                if is_alone or inside.keys() == {name}:
                    dropped.add((*above, name, *inside))  # a wrapper that only this split has
            visit((*above, name), inside)

    visit((), _tree(list(paths.values())))
    return {
        folder: [name for depth, name in enumerate(parts, 1) if tuple(parts[:depth]) not in dropped]
        for folder, parts in paths.items()
    }


def _splits(siblings: Tree) -> set[str]:
    """A name alone makes no split: "valid" may stand beside "invalid", and "train" beside "bus"."""
    named = set(filter(_is_named_a_split, siblings))
    training = [name for name in named if _TRAINING.fullmatch(name)]
    held = {inner for name in named for inner in siblings[name]}
    others = siblings.keys() - named
    if not others:
        return named if held or (training and len(named) > 1) else set()
    if others & held:  # Its neighbours are the classes that it holds.
        return {name for name in named if siblings[name]}
    # Beside a training set, a folder is another split if it has the same classes, or is the only one with none.
    alike, flat = ({name for name in others if siblings[name].keys() & held}, {n for n in others if not siblings[n]})
    holds_classes = any(len(siblings[name]) > 1 for name in training)
    if holds_classes and len(siblings) <= _MOST_SPLITS and len(flat) < 2 and alike | flat == others:
        return set(siblings)
    return named | alike if training and len(named) > 1 and held else set()


def _is_named_a_split(name: str) -> bool:
    return bool(_TRAINING.fullmatch(name) or _HELD_OUT.fullmatch(name))


def _without_dates(parts: list[str], siblings: Tree) -> list[str]:
    """Below a year, a level that holds only months or days has no names that count."""
    kept: list[str] = []
    limits: list[int] = []
    for name in parts:
        is_date = bool(limits) and all(other.isdecimal() and 1 <= int(other) <= limits[0] for other in siblings)
        limits = limits[1:] if is_date else [12, 31] if re.fullmatch(r"(19|20)\d\d", name) else []
        kept.append("" if is_date else name)
        siblings = siblings[name]
    return kept


def _tree(paths: list[list[str]]) -> Tree:
    root: Tree = {}
    for parts in paths:
        node = root
        for name in parts:
            node = node.setdefault(name, {})
    return root


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _names_at(folders: dict[str, list[str]], depth: int) -> list[str]:
    return as_labels([parts[depth] if depth < len(parts) else "" for parts in folders.values()])
