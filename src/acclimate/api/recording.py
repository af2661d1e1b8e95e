"""What summary.json keeps of a call of `adapt`, so that `review` can repeat it with other labels."""

import json
import os
from collections.abc import Set
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from acclimate.api.options import Options
from acclimate.api.values import parse_value
from acclimate.data.columns import HASH_COLUMN
from acclimate.data.given import AUDIT_COLUMN, AUDIT_MARK
from acclimate.data.tables import without_pick
from acclimate.errors import InputError
from acclimate.features.table import BACKBONES
from acclimate.methods.base import Method
from acclimate.methods.making import make_method
from acclimate.methods.table import METHODS
from acclimate.report.run import Run

IN_MEMORY = {"in_memory": True}  # in place of a value that only the Python session had
_OF_ONE_CALL = {"out", "labels", "audit", "device", "progress", "ray", "distributed"}
_MAY_BE_PATHS = {"source", "target", "backbone", "classes"}


def record_options(options: Options, folder: Path) -> dict[str, Any]:
    """Those that differ from the defaults, as JSON."""
    values = {field.name: (getattr(options, field.name), field.default) for field in fields(options)}
    record = {
        name: _recorded(name, value, folder)
        for name, (value, default) in values.items()
        if name not in _OF_ONE_CALL and not (type(value) is type(default) and value == default)
    }
    params = dict(options.params or {})
    if isinstance(method := options.method, Method) and method.name in METHODS:
        own, usual = method.get_params(deep=False), make_method(method.name)
        params = {key: value for key, value in own.items() if repr(value) != repr(getattr(usual, key, None))} | params
        record["method"] = method.name if type(method) is type(usual) else IN_MEMORY
    if params:
        texts = {key: _as_text(value) for key, value in params.items()}
        record["params"] = IN_MEMORY if None in texts.values() else texts
    return record


def record_labels(run: Run) -> list[dict[str, str]]:
    """The user's labels, and the audit's skipped items, as the rows of a table that `--labels` reads."""
    ids, audited = run.target.domain.ids, set(run.target.kept[[*run.audit.rows, *run.audit.skipped]].tolist())
    return [
        {"id": ids[item], "label": label, HASH_COLUMN: run.hashes[item], AUDIT_COLUMN: AUDIT_MARK * (item in audited)}
        for item, label in enumerate(run.given)
        if label or item in audited
    ]


def recorded_options(record: dict[str, Any], folder: Path, **replaced: Any) -> Options:
    """`replaced` has the new places of inputs that moved, and values that were in memory."""
    values = {name: _restored(name, value, folder) for name, value in record.items() if name not in replaced}
    if "params" in values:
        values["params"] = {key: parse_value(text) for key, text in values["params"].items()}
    return Options(**values | replaced, out=folder)


def _recorded(name: str, value: Any, folder: Path) -> Any:
    if name == "source" and isinstance(value, list | tuple):
        sources = [
            _recorded(name, one, folder) if isinstance(one, str | os.PathLike | None) else IN_MEMORY for one in value
        ]
        return IN_MEMORY if IN_MEMORY in sources else sources
    is_name = name == "backbone" and isinstance(value, str) and value.lower() in BACKBONES
    if name in _MAY_BE_PATHS and isinstance(value, str | os.PathLike) and not is_name and _exists(Path(value)):
        place = os.path.abspath(value)  # noqa: PTH100  (Path keeps "..")
        with suppress(ValueError):  # Windows has no path from one drive to another.
            place = os.path.relpath(Path(place).parent.resolve() / Path(place).name, folder.resolve())
        return {"as_given": os.fspath(value), "from_here": Path(place).as_posix()}
    if name in ("source", "target") and not isinstance(value, str | None):
        return IN_MEMORY
    try:
        return json.loads(json.dumps(value, default=_plain, allow_nan=False))
    except (TypeError, ValueError):
        return IN_MEMORY


def _restored(name: str, value: Any, folder: Path) -> Any:
    if name == "source" and isinstance(value, list):
        return [_restored(name, one, folder) for one in value]
    if value == IN_MEMORY:
        fix = f"Give it again, as in acclimate.review({str(folder)!r}, {name}=...)."
        if name not in ("source", "target", "backbone"):
            fix = "Run adapt with names and plain values, or fill in to-label.csv and audit.csv."
        raise InputError(f"The run in {folder} got its {name} as a Python object, which no file holds. {fix}")
    if not (isinstance(value, dict) and value.keys() == {"as_given", "from_here"}):
        return value
    given, beside = Path(value["as_given"]), Path(os.path.normpath(folder.resolve() / value["from_here"]))
    if _exists(beside) and not (_exists(given) and (given.is_absolute() or given.resolve() == beside.resolve())):
        return beside
    if not _exists(given):
        fix = "Put it back" if name == "classes" else f"Give its new place with --{name}"
        raise InputError(f"The {name} of the run in {folder} was {given}, which has moved or is gone. {fix}.")
    return given


def _exists(path: Path) -> bool:
    with suppress(OSError, ValueError):  # A list of names may be too long for a path.
        return without_pick(path)[0].exists()
    return False


def _plain(value: Any) -> Any:
    """Arrays, sets and the like; a TypeError for anything else."""
    if isinstance(value, Set):
        return list(value)
    if not hasattr(value, "tolist"):
        raise TypeError
    return value.tolist()


def _as_text(value: Any) -> str | None:
    """As `--param` takes it; None if no text gives that value."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return next((text for text in (str(value), repr(value)) if parse_value(text) == value), None)
