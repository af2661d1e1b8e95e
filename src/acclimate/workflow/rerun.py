"""The command that repeats a run with labels."""

import os
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acclimate.methods.base import Method
from acclimate.methods.table import METHODS, make_method, method_name


@dataclass(frozen=True)
class Rerun:
    source: Any
    target: Any
    estimator: Method
    backbone: Any
    finetune: bool

    @property
    def takes_labels(self) -> bool:
        return self.estimator.label_use != "no"

    def command(self, out: Path) -> str | None:
        """None if the inputs were not files. A method that takes no labels gives way to auto."""
        paths = [*(self.source if isinstance(self.source, list | tuple) else [self.source]), self.target]
        name = method_name(self.estimator)
        named = [*paths, "" if self.backbone is None else self.backbone]
        if name not in METHODS or not all(isinstance(value, str | os.PathLike) for value in named):
            return None
        first, *others, target = map(_path, paths)
        words = ["acclimate", "adapt", first, target, *(word for other in others for word in ("--source", other))]
        if self.backbone is not None and (self.takes_labels or self.backbone != "lenet"):
            words += ["--backbone", str(self.backbone)]
        if self.takes_labels:
            defaults = make_method(name).plain_params()
            words += ["--method", name] * (name != "auto") + ["--finetune"] * self.finetune
            for key, value in self.estimator.plain_params().items():
                option = {"random_state": ["--seed", str(value)], "unknown": ["--unknown", str(value)]}.get(key)
                words += (option or ["--param", f"{key}={value}"]) * (value != defaults[key])
        words += ["--out", _path(out), "--labels", "labels.csv"]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _path(path: Any) -> str:
    text = os.fspath(path)
    return f".{os.sep}{text}" if text.startswith("-") else text  # It would be read as an option.
