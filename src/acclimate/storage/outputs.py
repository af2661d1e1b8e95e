"""Tell the files that acclimate wrote from everyone else's, so that only those are replaced or passed over."""

import os
import re
from pathlib import Path

from acclimate.errors import InputError, explained
from acclimate.storage.edits import check_unedited
from acclimate.storage.files import is_held_open

SUMMARY, PREDICTIONS, MODEL, REPORT, TO_LABEL, AUDIT = ADAPT_OUTPUTS = (
    "summary.json",
    "predictions.csv",
    "model.acclimate",
    "report.html",
    "to-label.csv",
    "audit.csv",
)
BENCH_LOG = "runs.jsonl"

_ENDS = 4096  # bytes read from each end of a file
_MARKS = {
    "predictions": (
        rb"id,label,confidence,note,second,second_confidence(,review,novel,given)?(\n|,label_3,confidence_3[,\n])"
        rb'|\{"id": [^\n]*"second_confidence": [^\n]*"novel": '
        rb"|PAR1.*acclimate\x18\x0bpredictions"
    ),
    "matches": rb"query,rank,gallery,similarity,label,correct,note\n",
    "summary": rb'\{\n  "acclimate_version"',
    "report": rb"\s*<!doctype html>.{0,400}<title>acclimate: ",
    "model": rb'.{8}\{"__metadata__":\{"acclimate"',
    "onnx": rb"\x08.\x12\x09acclimate",
    "features": rb"PK.*acclimate_backbone\.npy",
    "picture": rb"\x89PNG.{0,100}Software\0acclimate",
    "log": rb'\r?\n\{"key": "',
}


def is_ours(path: Path, kind: str | None = None) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            ends = file.read(_ENDS)
            file.seek(max(len(ends), path.stat().st_size - _ENDS))
            ends += file.read()
    except OSError:
        return False
    return any(re.match(mark, ends, re.DOTALL) for name, mark in _MARKS.items() if kind in (None, name))


def check_replaceable(path: Path, kind: str) -> None:
    """Nothing is there, or an empty file, or an earlier output of this kind that no one has edited."""
    with explained(f"write {path}"):
        if path.exists() and not (is_ours(path, kind) or (path.is_file() and path.stat().st_size == 0)):
            what = (
                "is a folder" if path.is_dir() else f"is not a {kind} file as acclimate writes them, and would be lost"
            )
            raise InputError(f"{path} {what}. Move it, or choose another --out.")
        check_unedited(path)
        if is_held_open(path):
            raise InputError(f"{path} is open in another program, or is read-only. Close it, or choose another --out.")


def check_output(out: Path, kind: str, *inputs: Path) -> None:
    if os.path.exists(out) and any(os.path.exists(path) and out.samefile(path) for path in inputs):  # noqa: PTH110  (Path raises in a closed folder)
        raise InputError(f"--out {out} is also an input, which would be lost. Choose another name.")
    check_replaceable(out, kind)
