"""Time and peak memory, each in a process of its own. Linux only."""

import gc
import multiprocessing
import os
import re
import subprocess
import sys
import time
from pathlib import Path

# Started from a small process, since a child inherits its parent's peak.
_WATCH = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss / 1e3)
sys.exit(status != 0)
"""


def seconds(work, budget=0.0):
    """The best of as many runs as fit in the budget, from 1 to 5."""
    times = []
    while not times or (len(times) < 5 and sum(times) + min(times) < budget):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def megabytes(field):
    """VmRSS is this process's memory now, and VmHWM its peak."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def forked(work, patience=None):
    """The work's result, or None if it takes too long. Whatever is already imported costs it nothing."""
    gc.freeze()  # A collection in the child would copy every page.
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    (process := context.Process(target=lambda: theirs.send(work()))).start()
    theirs.close()
    result = ours.recv() if ours.poll(patience) else None
    process.kill()
    process.join()
    return result


def command(*arguments, **environment):
    """Seconds and peak MB of a whole Python command."""
    words = [sys.executable, "-c", _WATCH, sys.executable, *map(str, arguments)]
    run = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return [float(value) for value in run.stdout.split()]


def text(cell):
    """A tuple's values are set apart by slashes."""
    if isinstance(cell, tuple):
        return " / ".join(map(text, cell))
    return cell if isinstance(cell, str) else f"{cell:,.{0 if cell >= 10 else 1 if cell >= 1 else 2}f}"


def show(*cells):
    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def heading(*names):
    print()
    show(*names)
    print("|---" + "|--:" * (len(names) - 1) + "|")
