"""Run a suite's fits, keeping each finished one on disk so that a later run resumes."""

import hashlib
import json
import platform
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from acclimate.benchmark.datasets import Datasets
from acclimate.benchmark.suite import Job, Setting, Suite
from acclimate.benchmark.trial import run_trial
from acclimate.errors import InputError
from acclimate.methods.table import BASELINE
from acclimate.runtime.progress import progress
from acclimate.runtime.settings import Runtime
from acclimate.storage.outputs import BENCH_LOG, check_replaceable

_OUTPUTS = "results*.csv", "results.md", "results.tex", "sweep-*"
_PLOTS = "convergence.png", "cmc.png", "t-sne.png", "per-class.png"
_PLACE = ("setting", "method", "swept", "task", "seed")


@cache
def versions() -> str:
    names = "acclimate", "numpy", "scipy", "scikit-learn", *["torch"] * bool(find_spec("torch"))
    libraries = (f"{name} {version(name)}" for name in names)
    return ", ".join([*libraries, f"Python {platform.python_version()}"])


def run_jobs(suite: Suite, datasets: Datasets, out: Path, runtime: Runtime, sweep: str | None) -> pd.DataFrame:
    """A row for each job, and for each earlier run in the folder that can stand beside them. Scores are fractions."""
    check_replaceable(out / BENCH_LOG, "log")
    if not (out / BENCH_LOG).exists() and any(path for pattern in _OUTPUTS + _PLOTS for path in out.glob(pattern)):
        raise InputError(f"{out} holds results that bench did not write. Choose another --out.")
    call = uuid4().hex
    planned = [(job, _record(suite, job, datasets, sweep, call)) for job in datasets.jobs]
    finished = _read_log(out / BENCH_LOG)
    waiting = [(job, new) for job, new in planned if new["key"] not in finished]
    try:
        out.mkdir(parents=True, exist_ok=True)
        with (
            (out / BENCH_LOG).open("a") as log,
            progress(suite.name, len(waiting), "fits", show=runtime.progress) as advance,
        ):
            for job, new in waiting:
                finished[new["key"]] = record = new | {"scores": run_trial(job, datasets.pair(job), runtime)}
                # The newline comes first, so that a line cut short by a kill spoils no other.
                print("\n" + json.dumps(record), end="", file=log, flush=True)
                advance(1)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from error
    current = [new | {"scores": finished[new["key"]]["scores"]} for _, new in planned]
    records = _with_earlier(current, [*finished.values()], suite, datasets, sweep)
    return pd.DataFrame(record["place"] | record["scores"] | record["facts"] for record in records)


def _record(suite: Suite, job: Job, datasets: Datasets, sweep: str | None, call: str) -> dict[str, Any]:
    """All but the scores. Runs with one `key` give one result, and runs with one `table` can be compared."""
    pair, row = datasets.pair(job), job.row
    draw = _draw(job.setting) | {"mapped": job.is_mapped}
    # The code of a user's own method may have changed since its last run, so each call has it anew.
    method = [row.method, row.preset, row.params] if isinstance(row.method, str) else call
    given = row.backbone, row.sources, row.start, row.updates
    variant = _digest(method, *given, row.without_labels, row.picks, row.labels_times)
    place = dict(zip(_PLACE, (job.setting_name, row.name, job.swept, job.task, job.seed), strict=True))
    rows = _digest(pair.source.digest, pair.target.digest)
    table = _table(suite, job.setting_name, datasets, sweep)
    return {
        "key": _digest(variant, job.estimator().plain_params(), place, draw, rows, versions()),
        "variant": variant,
        "table": table,
        "rows": {_digest(job.setting_name, job.task, job.seed, row.backbone, row.sources): rows},
        "place": {"suite": suite.name} | place,
        "facts": {"published": row.published, "data": pair.origin, "versions": versions()},
    }


def _with_earlier(
    current: list[dict[str, Any]], logged: list[dict[str, Any]], suite: Suite, datasets: Datasets, sweep: str | None
) -> list[dict[str, Any]]:
    """The last run of each place in the tables, in the suite's order. Changed data leaves out all the earlier ones."""
    tables = {_table(suite, name, datasets, sweep) for name in suite.settings}
    earlier = [record for record in logged if record["table"] in tables]
    rows = {name: digest for record in current for name, digest in record["rows"].items()}
    changed = [at for at, record in enumerate(earlier) if any(rows.get(k, v) != v for k, v in record["rows"].items())]
    records = [
        (tuple(record["place"][key] for key in _PLACE), record)
        for record in [*earlier[max(changed, default=-1) + 1 :], *current]
    ]
    variants = {place[:2]: record["variant"] for place, record in records}
    last = {place: record for place, record in records if record["variant"] == variants[place[:2]]}
    settings, names = [*suite.settings], [*dict.fromkeys([BASELINE, *(row.name for row in suite.rows)])]
    names += dict.fromkeys(method for _, method, *_ in last if method not in names)

    def order(place: tuple[Any, ...]) -> tuple[int, ...]:
        tasks = suite.settings[place[0]].tasks
        return settings.index(place[0]), names.index(place[1]), tasks.index(place[3]), place[4]

    return [last[place] for place in sorted(last, key=order)]


def _table(suite: Suite, setting: str, datasets: Datasets, sweep: str | None) -> str:
    return _digest(suite.name, setting, _draw(suite.settings[setting]), datasets.choices, sweep, versions())


def _draw(setting: Setting) -> dict[str, Any]:
    return asdict(setting) | {"title": None, "seeds": None, "goals": None}


def _digest(*facts: Any) -> str:
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


def _read_log(path: Path) -> dict[str, dict[str, Any]]:
    finished = {}
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError):
            if "variant" in (record := json.loads(line)):
                finished[record["key"]] = record
    return finished
