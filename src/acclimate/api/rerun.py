"""The command that repeats a run with labels."""

import os
import re
import shlex
from pathlib import Path
from typing import Any

from acclimate.api.options import Options
from acclimate.data.exposure import parse_bands
from acclimate.data.given import label_files
from acclimate.methods.base import Method
from acclimate.methods.making import make_method
from acclimate.methods.table import METHODS


def rerun_command(options: Options, estimator: Method, out: Path) -> str | None:
    """None if the inputs were not files. A method that takes no labels gives way to auto."""
    paths, name, takes_labels = [*options.sources, options.target], estimator.name, estimator.label_use != "no"
    named = [*paths, "" if options.backbone is None else options.backbone]
    if name not in METHODS or not all(isinstance(value, str | os.PathLike) for value in named):
        return None
    first, *others, target = map(_path, paths)
    words = ["acclimate", "adapt", first, target, *(word for other in others for word in ("--source", other))]
    if options.backbone is not None and (takes_labels or options.backbone != "lenet"):
        words += ["--backbone", str(options.backbone)]
    if takes_labels:
        defaults = make_method(name).plain_params()
        words += ["--method", name] * (name != "auto") + ["--finetune"] * options.finetune
        for key, value in estimator.plain_params().items():
            option = {"random_state": ["--seed", str(value)], "unknown": ["--unknown", str(value)]}.get(key)
            words += (option or ["--param", f"{key}={value}"]) * (value != defaults[key])
    words += [word for path in label_files(options.audit) for word in ("--audit", _path(path))]
    words += ["--target-accuracy", str(options.target_accuracy)] * (options.target_accuracy is not None)
    words += ["--bands", ",".join(map(str, parse_bands(options.bands)))] * (options.bands is not None)
    words += ["--encoding", options.encoding] if options.encoding else []
    words += ["--out", _path(out), "--labels", "labels.csv"]
    return " ".join(map(_for_windows, words)) if os.name == "nt" else shlex.join(words)


def _for_windows(word: str) -> str:
    """Double quotes hold in both cmd and PowerShell, except for $ and %, for which PowerShell's single ones do."""
    if re.search(r'[$`%"\u201c-\u201e]', word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return word if re.fullmatch(r"[\w.:/\\=+-]+", word) else '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'


def _path(path: Any) -> str:
    text = os.fspath(path)
    return f".{os.sep}{text}" if text.startswith("-") else text  # It would be read as an option.
