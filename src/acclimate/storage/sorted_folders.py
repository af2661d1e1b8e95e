"""Copies of files, or links to them, in named folders. Nothing that a person put there is changed.

A hidden ledger lists the copies that were made, so that a later run can take back one that now belongs elsewhere.
"""

import filecmp
import itertools
import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from acclimate.errors import InputError, explained
from acclimate.storage.files import write_files
from acclimate.storage.names import folded, is_safe, marked

_OURS = ".acclimate-sort"


class Item(NamedTuple):
    id: str
    file: Path
    folder: str  # one of `folder_names`


def folder_names(labels: Collection[str], reserved: Collection[str], root: Path) -> dict[str, str]:
    """A label is its own folder's name, unless that is unsafe or could be taken for another's."""
    present = {entry.name for entry in root.iterdir()} if root.is_dir() else set()
    spellings = Counter(map(folded, {*labels, *present}))

    def is_free(label: str) -> bool:
        alone = label in present or spellings[folded(label)] == 1
        return is_safe(label) and alone and folded(label) not in map(folded, reserved)

    return {label: label if is_free(label) else marked(label, label) for label in labels}


def fill(
    root: Path, folders: Iterable[str], items: Sequence[Item], *, link: bool, advance: Callable[[int], None]
) -> list[Path]:
    """Each item's place. A file appears there only when it is whole, and one that is already there is left."""
    from filelock import FileLock

    folders, ledger_file = [*folders, _OURS], root / _OURS / "ledger.json"
    for path in (root / name for name in folders):
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            raise InputError(f"{path} is a file or a link, where a folder belongs. Move it, or choose another --out.")
    for name in folders:
        (root / name).mkdir(parents=True, exist_ok=True)
    with FileLock(root / _OURS / "lock"):
        places = _places(root, items, link)
        new = {place: item for place, item in zip(places, items, strict=True) if not os.path.lexists(root / place)}
        ledger = _read(ledger_file) | {place: item.id for place, item in new.items()}
        write_files({ledger_file: json.dumps(ledger).encode()})
        advance(len(items) - len(new))
        for place, item in new.items():
            _put(item.file, root / place, root / _OURS / "part", link)
            advance(1)
        files = {item.id: item.file for item in items}
        for place in ledger.keys() - set(places):
            if ledger[place] in files and _is_spare(root, place, files[ledger[place]]):
                (root / place).unlink()
                del ledger[place]
        write_files({ledger_file: json.dumps(ledger).encode()})
    return [root / place for place in places]


def _places(root: Path, items: Sequence[Item], link: bool) -> list[str]:
    """A file keeps its name if no other input has it. Otherwise the name is marked by the item's id."""
    uses, taken, places = Counter(folded(item.file.name) for item in items), set(), []
    there = {
        folded(f"{name}/{entry.name}"): entry for name in {i.folder for i in items} for entry in (root / name).iterdir()
    }
    for item in items:
        name = item.file.name
        plain = [name] if uses[folded(name)] == 1 and is_safe(name) else []
        others = (marked(name, f"{item.id} {attempt}", keep_suffix=True) for attempt in itertools.count())
        for place in (f"{item.folder}/{choice}" for choice in itertools.chain(plain, others)):
            found = there.get(key := folded(place))
            if key not in taken and (found is None or _stands_for(found, item.file, link)):
                break
        taken.add(key)
        places.append(f"{item.folder}/{found.name}" if found else place)
    return places


def _stands_for(path: Path, file: Path, link: bool) -> bool:
    """Whoever asks for copies may go on to remove the originals, so a link will not do."""
    return path.is_file() and (link or not path.is_symlink()) and filecmp.cmp(path, file, shallow=False)


def _is_spare(root: Path, place: str, file: Path) -> bool:
    """Whether a place in the ledger lies in `root`, and holds just an unchanged copy of the file."""
    folder, _, name = place.partition("/")
    if not (is_safe(folder) and is_safe(name)) or (root / folder).is_symlink():
        return False
    path = root / place
    return _stands_for(path, file, link=True) and (path.is_symlink() or not path.samefile(file))


def _put(file: Path, place: Path, part: Path, link: bool) -> None:
    with explained(f"{'link' if link else 'copy'} {file} to {place}"):
        if link:
            place.symlink_to(file.resolve())
            return
        part.unlink(missing_ok=True)
        shutil.copyfile(file, part)
        os.utime(part, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
        if os.path.lexists(place):
            raise InputError(f"{place} appeared while the files were being sorted. Run sort again.")
        part.rename(place)


def _read(ledger: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, AttributeError):
        return {place: str(item) for place, item in json.loads(ledger.read_bytes()).items()}
    return {}
