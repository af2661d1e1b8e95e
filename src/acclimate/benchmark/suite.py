"""What a suite file holds, and the choice of its rows."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from itertools import permutations
from pathlib import Path
from typing import Any

from acclimate.errors import InputError, cause, check_choice, some
from acclimate.methods.base import Method
from acclimate.methods.making import as_method, check_preset, has_preset, set_known_params
from acclimate.methods.parameters import (
    Bounds,
)
from acclimate.methods.table import BASELINE

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.toml"))}


@dataclass(frozen=True)
class DomainFile:
    path: str  # below the data folder; {trial} stands for the seed plus 1
    features: str = ""  # a feature file to use in place of the images, with {backbone} in its path
    role: str = "source"  # which half of a file that holds two domains
    layout: str = ""  # of digit pictures: train-arrays, test-arrays, svhn or rows-16
    held_out: dict[str, Any] = field(default_factory=dict)  # keys that differ for rows that are only scored
    optional: bool = False  # if it is absent, its tasks are left out
    spoil: str = ""  # "labels" or "columns": shuffle those, to make a useless source
    divide_by_sum: bool = False
    download: str = ""  # below the suite's address
    sha256: str = ""


@dataclass(frozen=True)
class Setting:
    """How a task's rows are drawn. Empty lists and zeros mean everything."""

    title: str = ""
    tasks: list[str] = field(default_factory=list)
    seeds: int = 1
    classes: list[str] = field(default_factory=list)  # in both domains
    source_unknown: list[str] = field(default_factory=list)  # added to the source as one class, "unknown"
    target_unknown: list[str] = field(default_factory=list)
    source_only: list[str] = field(default_factory=list)  # added to the source as classes of their own
    class_split: list[int] = field(default_factory=list)  # draws that many classes, source_unknown and target_unknown
    unseen_classes: float = 0.0  # the share of the classes that is kept from the fit, and ranked apart
    stray_share: float = 0.0  # of the target: items added from domains that none of the tasks uses
    unknown_share: float = 0.0  # thins the target until this share of it is unknown
    source_per_class: dict[str, int] = field(default_factory=dict)  # by domain
    labels_per_class: int = 0
    random_labels: int = 0  # regardless of class, and of at most half of the target
    labelling: str = "random"  # or "oracle": rows whose nearest source centre is the wrong one
    judged: bool = False  # also score the accuracy estimate and the confidence
    share: float = 1.0  # of each domain's rows
    # "partial" keeps a third of the target's classes, and "half" half of them, or two at 9 to 1.
    # "long-tail" thins them from 100% to 5%.
    mix: str = "whole"
    target_rows: int = 0
    halves: str = ""  # "no-shift": half of the target is the source. "unseen": half is fitted, and half scored
    goals: dict[str, float] = field(default_factory=dict)  # by group, in percent
    backbone: str = ""  # unless --backbone names another
    finetune: bool = False  # deep methods train the backbone; other methods get its frozen features
    retrieval: bool = False  # score the ranking of the source for each target row, not its class
    mean_of_classes: bool = False  # lead with the mean of the classes' accuracies
    classifier: str = ""  # a hub id or a folder, whose features then serve every row
    classifier_labels: dict[str, str] = field(default_factory=dict)  # its label for each class; the others are dropped
    watched_class: bool = False  # also score the recall of one class, which each seed draws
    watched_labels: int = 0  # if any, the source lacks that class, and the target has this many labels of it
    mapped: list[str] = field(default_factory=list)  # rows whose first seed gets a t-SNE panel


@dataclass(frozen=True)
class Row:
    method: Any  # a name; or an estimator, which a file cannot give
    name: str = ""
    preset: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    settings: list[str] = field(default_factory=list)  # all, if empty
    backbone: str = ""  # in place of any other
    sources: str = "apart"  # of a task with several: "pooled" hides which is which, and "first" drops the others
    start: str = ""  # in place of the source's rows: "names", "zero-shot", "model", "classifier" or "logistic"
    updates: int = 1  # of a model, each with one batch of the target
    without_labels: bool = False
    picks: str = ""  # "suggested" or "any": pick the labels regardless of class, and score every target row
    labels_times: int = 1
    own_defaults: bool = False  # ignore the suite's parameters
    published: float | None = None  # mean accuracy, in percent


@dataclass(frozen=True)
class Suite:
    name: str
    title: str
    protocol: str
    domains: dict[str, DomainFile]
    settings: dict[str, Setting]
    rows: list[Row]
    credit: str = ""
    published_by: str = ""
    address: str = ""
    per_class: bool = False
    sweep: str = ""  # unless --sweep gives another
    groups: list[str] = field(default_factory=list)  # of tasks; each setting is then named SETTING/GROUP
    params: dict[str, dict[str, Any]] = field(default_factory=dict)  # by task, by setting, or for "all"


@dataclass(frozen=True)
class Job:
    """One fit, and all that determines its result."""

    setting_name: str
    setting: Setting
    row: Row
    task: str
    seed: int
    params: dict[str, Any]
    swept: str = ""

    @property
    def domains(self) -> list[str]:
        return domains_of(self.task)

    def estimator(self) -> Method:
        return set_known_params(as_method(self.row.method, self.row.preset), {"random_state": self.seed} | self.params)

    @property
    def is_mapped(self) -> bool:
        return self.row.name in self.setting.mapped and self.seed == 0 and not self.swept


def domains_of(task: str) -> list[str]:
    """The sources, then the target."""
    return re.split("[+>]", task)


def load_suite(name: str) -> Suite:
    path = SUITES.get(name, Path(name))
    if not path.is_file():
        raise InputError(f"There is no suite named {name!r}. Use one of {', '.join(SUITES)}, or a .toml file.")
    try:
        raw = tomllib.loads(path.read_text(encoding="utf-8"))
        domains = {key: DomainFile(**value) for key, value in raw.pop("domains").items()}
        common = {"tasks": [">".join(pair) for pair in permutations(domains, 2)]} | raw.pop("common", {})
        written, groups = raw.pop("settings", {"main": {}}), raw.pop("groups", {})
        settings = {key: Setting(**common | value) for key, value in _by_group(written, groups).items()}
        rows = [Row(**{"name": row.get("method")} | row) for row in raw.pop("rows", [])]
        suite = Suite(path.stem, domains=domains, settings=settings, rows=rows, groups=list(groups), **raw)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path} is not a suite: {cause(error)}. See docs/bench.md for the format.") from error
    for setting in settings.values():
        for task in setting.tasks:
            if task.count(">") != 1 or not set(domains_of(task)) <= set(domains):
                raise InputError(f"{path} has the task {task!r}. Write SOURCE>TARGET, from {some(domains)}.")
    return suite


def _by_group(settings: dict[str, Any], groups: dict[str, Any]) -> dict[str, Any]:
    """Each setting for each group, or for those that it names as its `groups`."""
    if not groups:
        return settings
    crossed = {}
    for name, setting in settings.items():
        for group in setting.pop("groups", groups):
            crossed[f"{name}/{group}"] = joined = groups[group] | setting
            if joined.get("halves") == "no-shift":  # The source plays no part, so one task serves each target.
                joined["tasks"] = list({domains_of(task)[-1]: task for task in joined["tasks"]}.values())
    return crossed


def plan(
    suite: Suite,
    methods: Mapping[str, Any],
    settings: list[str],
    tasks: list[str],
    seeds: int | None,
    sweep: tuple[str, dict[str, Any]] | None,
    preset: str | None = None,
) -> list[Job]:
    """Every fit to run. Each setting starts with no adaptation. A sweep maps each value's text to the value."""
    for name in settings:
        check_choice("--settings", name, dict.fromkeys(part for key in suite.settings for part in _scopes(key)))
    for task in tasks:
        check_choice("--tasks", task, dict.fromkeys(t for setting in suite.settings.values() for t in setting.tasks))
    rows = _rows(suite, methods, preset)
    baseline = Row(BASELINE, BASELINE, own_defaults=True)

    jobs = []
    for setting_name, setting in suite.settings.items():
        chosen = [row for row in rows if not row.settings or set(row.settings) & set(_scopes(setting_name))]
        if (settings and not set(settings) & set(_scopes(setting_name))) or (rows and not chosen):
            continue
        for row in [baseline, *chosen]:
            for task in (task for task in setting.tasks if not tasks or task in tasks):
                scopes = () if row.own_defaults else ("all", setting_name, task)
                shared = {k: v for scope in scopes for k, v in suite.params.get(scope, {}).items()}
                for seed in range(seeds or setting.seeds):
                    jobs += _swept(Job(setting_name, setting, row, task, seed, shared | row.params), sweep)
    if sweep and not any(job.swept for job in jobs):
        raise InputError(f"No chosen method has the parameter {sweep[0]!r}. Check --sweep and --methods.")
    if not jobs:
        raise InputError("Those --methods, --settings and --tasks have no run in common. Choose others.")
    return jobs


def _rows(suite: Suite, methods: Mapping[str, Any], preset: str | None) -> list[Row]:
    """The suite's own, or those that `methods` names or adds. A preset's row stands beside the default's."""
    rows = [row for row in suite.rows if not methods or row.name in methods]
    for name, method in methods.items():
        if name != BASELINE and all(name != row.name for row in suite.rows):
            rows.append(Row(method, name, own_defaults=method == "auto" or not isinstance(method, str)))
        elif method != name:
            raise InputError(f"The suite already has a row called {name}. In Python, give a dict that renames yours.")
    check_preset(preset, [row.method for row in rows])
    for row in [row for row in rows if preset and has_preset(row.method) and row.name == row.method]:
        name = f"{row.name}-{preset}"
        written = [other for other in suite.rows if other.name == name]
        rows += [new for new in written or [replace(row, name=name, preset=preset, published=None)] if new not in rows]
    return rows


def _scopes(setting_name: str) -> list[str]:
    return [setting_name.partition("/")[0], setting_name]


def _swept(job: Job, sweep: tuple[str, dict[str, Any]] | None) -> list[Job]:
    parameters = job.estimator().get_params()
    if sweep is None:
        return [job]
    key, values = sweep
    if key in {f.name for f in fields(Setting) if f.type is int} - {"seeds"}:
        if job.row.name == BASELINE and job.setting_name.count("/"):
            return [job]
        for value in values.values():
            Bounds(0, whole=True).check(key, value)
        return [replace(job, setting=replace(job.setting, **{key: v}), swept=text) for text, v in values.items()]
    if job.row.name == BASELINE:
        return [job]
    return [replace(job, params=job.params | {key: v}, swept=text) for text, v in values.items() if key in parameters]
