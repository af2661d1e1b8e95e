"""How much of the machine this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_RESERVED_BYTES, _BYTES_A_WORKER = 600e6, 100e6  # the libraries and a network; a decoded photo and its activations


def cores() -> int:
    """The least of the processors that it may run on, a container's quota, and OMP_NUM_THREADS."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return math.ceil(min(allowed, cpu_quota(), (asked.isdecimal() and int(asked)) or math.inf))


def image_workers() -> int:
    """One for each core, unless their pictures would not fit in a container's memory."""
    return int(max(1, min(cores(), (memory_quota() - _RESERVED_BYTES) / _BYTES_A_WORKER)))


@cache
def cpu_quota() -> float:
    """In cores. Infinite outside a container."""
    quotas = [math.inf]
    for words in _settings("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        if words[0].isdecimal():  # "max" and "-1" mean that there is none.
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas)


@cache
def memory_quota() -> float:
    """In bytes. Infinite, or vast, outside a container."""
    settings = _settings("memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min((int(words[0]) for words in settings if words[0].isdecimal()), default=math.inf)


def _settings(controller: str, version_2: list[str], version_1: list[str]) -> Iterator[list[str]]:
    """The words in these files, for this process's control group and each one above it."""
    for line in os.fsdecode(_OWN_GROUPS.read_bytes()).splitlines() if _OWN_GROUPS.is_file() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, names = (_GROUPS / controller, version_1) if controllers else (_GROUPS, version_2)
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError):  # A container sees only some of them.
                    yield " ".join((top / folder / name).read_text() for name in names).split()
