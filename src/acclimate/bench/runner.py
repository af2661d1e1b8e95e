"""Run a suite's fits, keeping each finished one on disk so that a later run resumes."""

import hashlib
import json
import platform
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.bench.datasets import Datasets, Pair
from acclimate.bench.suite import Job, Suite
from acclimate.bench.trial import run_trial
from acclimate.errors import InputError
from acclimate.methods.making import make_method
from acclimate.runtime.progress import progress
from acclimate.runtime.settings import Runtime
from acclimate.storage.outputs import BENCH_LOG, check_replaceable

_OUTPUTS = ("results*.csv", "results.md", "sweep-*", "convergence.png", "cmc.png", "t-sne.png", "per-class.png")


def versions() -> str:
    libraries = (f"{name} {version(name)}" for name in ("acclimate", "numpy", "scipy", "scikit-learn", "torch"))
    return ", ".join([*libraries, f"Python {platform.python_version()}"])


def run_jobs(suite: Suite, datasets: Datasets, out: Path, runtime: Runtime) -> pd.DataFrame:
    """A row for each job. Scores are fractions."""
    check_replaceable(out / BENCH_LOG, "log")
    if not (out / BENCH_LOG).exists() and any(path for pattern in _OUTPUTS for path in out.glob(pattern)):
        raise InputError(f"{out} holds results that bench did not write. Choose another --out.")
    jobs, software = datasets.jobs, versions()
    keys = [_key(job, datasets.pair(job), software) for job in jobs]
    finished = _read_log(out / BENCH_LOG)
    waiting = {key: job for key, job in zip(keys, jobs, strict=True) if key not in finished}
    try:
        out.mkdir(parents=True, exist_ok=True)
        with (
            (out / BENCH_LOG).open("a") as log,
            progress(suite.name, len(waiting), "fits", show=runtime.progress) as advance,
        ):
            for key, job in waiting.items():
                finished[key] = run_trial(job, datasets.pair(job), runtime)
                # The newline comes first, so that a line cut short by a kill spoils no other.
                print("\n" + json.dumps({"key": key} | finished[key]), end="", file=log, flush=True)
                advance(1)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from error
    return pd.DataFrame(
        {"suite": suite.name, "setting": job.setting_name, "method": job.row.name, "swept": job.swept}
        | {"task": job.task, "seed": job.seed}
        | finished[key]
        | {"published": job.row.published, "data": datasets.pair(job).origin, "versions": software}
        for key, job in zip(keys, jobs, strict=True)
    )


def _key(job: Job, pair: Pair, software: str) -> str:
    draw = asdict(job.setting) | {"title": None, "tasks": None, "seeds": None, "goals": None, "mapped": job.is_mapped}
    params = make_method(job.row.method, **job.params).plain_params()
    facts = [
        job.row.method,
        job.row.sources,
        job.row.without_labels,
        job.row.picks,
        job.row.labels_times,
        params,
        draw,
        job.seed,
        pair.source.digest,
        pair.target.digest,
        software,
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


def _read_log(path: Path) -> dict[str, dict[str, Any]]:
    finished = {}
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError):
            record = json.loads(line)
            finished[record.pop("key")] = record
    return finished
