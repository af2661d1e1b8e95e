"""Run a suite's fits, keeping each finished one on disk so that a later run resumes."""

import hashlib
import json
import platform
import time
import warnings
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.bench.datasets import Rows, load_domains
from acclimate.bench.splits import draw_split
from acclimate.bench.suite import Job, Suite
from acclimate.errors import InputError
from acclimate.evaluation.metrics import score_labels
from acclimate.methods.table import make_method
from acclimate.methods.task import stack
from acclimate.progress import progress
from acclimate.workflow.features import Runtime

LOG = "runs.jsonl"
METRICS = ("accuracy", "os", "os_star", "unk", "hos")


def versions() -> str:
    libraries = (f"{name} {version(name)}" for name in ("acclimate", "numpy", "scipy", "scikit-learn"))
    return ", ".join([*libraries, f"Python {platform.python_version()}"])


def run_jobs(
    suite: Suite, jobs: list[Job], out: Path, data: Path | None, backbone: str, from_images: bool, runtime: Runtime
) -> pd.DataFrame:
    """A row for each job. Scores are fractions."""
    if not (out / LOG).exists() and any(out.glob("results.*")):
        raise InputError(f"{out} holds results that bench did not write. Choose another --out.")
    names = list(dict.fromkeys(name for job in jobs for name in job.task.split(">")))
    domains = load_domains(suite, names, data, backbone, from_images, runtime)
    software = versions()
    keys = [_key(job, domains, software) for job in jobs]
    finished = _read_log(out / LOG)
    waiting = {key: job for key, job in zip(keys, jobs, strict=True) if key not in finished}
    try:
        out.mkdir(parents=True, exist_ok=True)
        with (out / LOG).open("a") as log, progress(suite.name, len(waiting), "fits", show=runtime.progress) as advance:
            for key, job in waiting.items():
                finished[key] = _run(job, domains)
                # The newline comes first, so that a line cut short by a kill spoils no other.
                print("\n" + json.dumps({"key": key} | finished[key]), end="", file=log, flush=True)
                advance(1)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from error
    return pd.DataFrame(
        {"suite": suite.name, "setting": job.setting_name, "method": job.row.name, "swept": job.swept}
        | {"task": job.task, "seed": job.seed}
        | finished[key]
        | {"published": job.row.published, "data": domains[names[0]].origin, "versions": software}
        for key, job in zip(keys, jobs, strict=True)
    )


def _run(job: Job, domains: dict[str, Rows]) -> dict[str, Any]:
    source, target = job.task.split(">")
    per_class = job.setting.source_per_class.get(source)
    split = draw_split(domains[source], domains[target], job.setting, per_class, job.seed)
    method = make_method(job.row.method, **{"random_state": job.seed} | job.params)
    drawn = split.drawn
    if per_class and "n_per_class" in method.get_params():
        method.set_params(n_per_class=job.params.get("n_per_class", per_class))
        drawn = drawn | True
    inputs = stack(split.Xs[drawn], split.ys[drawn], split.Xt, None if method.label_use == "no" else split.given)
    scored = split.given == ""
    if split.Xs.shape[1] != split.Xt.shape[1] and not method.mixed_widths:
        return {"warnings": "not run: it needs the same features in both domains"}

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        started = time.perf_counter()
        predicted = method.fit(*inputs).predict(split.Xt[scored])
        seconds = time.perf_counter() - started
    scores = score_labels(split.truth[scored].tolist(), predicted.tolist(), set(split.ys))
    return {name: scores[name] for name in METRICS if name in scores} | {
        "seconds": seconds,
        "params": json.dumps(method.plain_params()),
        "warnings": "; ".join(sorted({str(w.message) for w in caught if issubclass(w.category, UserWarning)})),
        "per_class": scores["per_class_accuracy"],
        "history": [float(value) for value in getattr(method, "objective_history_", [])],
    }


def _key(job: Job, domains: dict[str, Rows], software: str) -> str:
    draw = asdict(job.setting) | {"title": None, "tasks": None, "seeds": None}
    params = make_method(job.row.method, **job.params).plain_params()
    facts = [job.row.method, params, draw, job.seed, [domains[name].digest for name in job.task.split(">")], software]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:24]


def _read_log(path: Path) -> dict[str, dict[str, Any]]:
    finished = {}
    for line in path.read_bytes().splitlines() if path.is_file() else []:
        with suppress(ValueError):
            record = json.loads(line)
            finished[record.pop("key")] = record
    return finished
