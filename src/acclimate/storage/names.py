"""Names for files and folders that every system accepts, and that stay apart where letter case does not count."""

import hashlib
import re
import unicodedata

_FORBIDDEN = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|^[. ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_MOST_BYTES, _LONGEST_SUFFIX = 120, 8  # Two such names still fit in a path on Windows.


def is_safe(name: str) -> bool:
    return not (_FORBIDDEN.search(name) or _DEVICE.match(name)) and 0 < len(name.encode()) <= _MOST_BYTES


def marked(name: str, key: str, *, keep_suffix: bool = False) -> str:
    """A safe name that looks like `name`, and has a mark that only this `key` gives."""
    stem, dot, suffix = name.rpartition(".")
    if not (keep_suffix and stem and suffix.isalnum() and len(suffix) <= _LONGEST_SUFFIX):
        stem, dot, suffix = name, "", ""
    ending = f"~{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:8]}{dot}{suffix}"
    stem = _FORBIDDEN.sub("_", stem.replace(".", "_") if _DEVICE.match(stem) else stem)
    return stem.encode()[: _MOST_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def folded(name: str) -> str:
    """The same for two names that Windows or macOS would take for one."""
    return unicodedata.normalize("NFC", name.upper().casefold())
