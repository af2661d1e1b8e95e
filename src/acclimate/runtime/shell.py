"""Commands that a user can paste into this system's shell."""

import os
import re
import shlex
from collections.abc import Iterable
from typing import Any


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(_for_windows, words)) if os.name == "nt" else shlex.join(words)


def path_argument(path: Any) -> str:
    text = os.fspath(path)
    return f".{os.sep}{text}" if text.startswith("-") else text  # It would be read as an option.


def _for_windows(word: str) -> str:
    """Double quotes hold in both cmd and PowerShell, except for $ and %, for which PowerShell's single ones do."""
    if re.search(r'[$`%"\u201c-\u201e]', word):
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    return word if re.fullmatch(r"[\w.:/\\=+-]+", word) else '"' + re.sub(r"(\\+)$", r"\1\1", word) + '"'
