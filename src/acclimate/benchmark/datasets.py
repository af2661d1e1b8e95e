"""A suite's domains: found in a data folder or downloaded, then embedded if they are images."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.benchmark.digits import read_digits
from acclimate.benchmark.suite import DomainFile, Job, Suite, domains_of
from acclimate.data.domain import UNKNOWN, Domain
from acclimate.data.images import ImageItem
from acclimate.data.read import read_domain
from acclimate.errors import InputError, cause, check_choice
from acclimate.features.base import Backbone
from acclimate.features.classifiers import load_classifier
from acclimate.features.extraction import featurise
from acclimate.features.table import DEFAULT_BACKBONE, make_backbone
from acclimate.model.steps import UnitSum
from acclimate.runtime.settings import Runtime
from acclimate.storage.cache import cache_folder


@dataclass(frozen=True)
class LabelledSet:
    X: np.ndarray
    y: np.ndarray
    images: list[ImageItem] = field(default_factory=list)  # one for each row, if the rows were made from images
    held_out: "LabelledSet | None" = None
    parts: np.ndarray | None = None  # which of several sources each row is from

    @cached_property
    def digest(self) -> str:
        """So that a resumed run never mixes data."""
        digest = hashlib.sha256(np.ascontiguousarray(self.X).data)
        digest.update(self.y.tobytes() + (self.held_out.digest if self.held_out else "").encode())
        return digest.hexdigest()

    def take(self, chosen: np.ndarray) -> "LabelledSet":
        if chosen.all():
            return self
        images = [self.images[row] for row in np.flatnonzero(chosen)] if self.images else []
        return replace(
            self,
            X=self.X[chosen],
            y=self.y[chosen],
            images=images,
            parts=None if self.parts is None else self.parts[chosen],
        )


@dataclass(frozen=True)
class Pair:
    source: LabelledSet
    target: LabelledSet
    backbone: Backbone | None
    backbone_name: str  # also of ready-made features
    origin: str  # for the table's heading


class Datasets:
    """Loads what a suite's jobs need, each thing once. `backbone` overrides the suite's choice."""

    def __init__(
        self,
        suite: Suite,
        jobs: list[Job],
        data: Path | None,
        backbone: str | None,
        from_images: bool,
        runtime: Runtime,
    ) -> None:
        if backbone and suite.groups:
            raise InputError(f"The suite {suite.name} names its own backbones. Leave out --backbone.")
        self._suite, self._data, self._backbone = suite, data, backbone
        self._from_images, self._runtime = from_images, runtime
        self._loaded: dict[tuple[str, bool, int], tuple[dict[str, LabelledSet], Backbone | None, str]] = {}
        names = dict.fromkeys(name for job in jobs for name in job.domains)
        self.absent = [name for name in names if self._is_absent(suite.domains[name])]
        self.jobs = [job for job in jobs if not set(job.domains) & set(self.absent)]
        if not self.jobs:
            self._find(suite.domains[self.absent[0]], 1)

    @property
    def choices(self) -> list[Any]:
        """Those of the user, which change what every run is given."""
        return [self._backbone, self._from_images]

    def pair(self, job: Job) -> Pair:
        group = self._group(job)
        if group not in self._loaded:
            names = (name for other in self.jobs if self._group(other) == group for name in self._needed(other))
            self._loaded[group] = self._load(list(dict.fromkeys(names)), *group)
        domains, backbone, origin = self._loaded[group]
        *sources, target = (domains[name] for name in job.domains)
        source = sources[0] if len(sources) == 1 or job.row.sources == "first" else _joined(sources)
        if strays := [domains[name] for name in self._needed(job) if name not in job.domains]:
            target = _with_strays(target, strays, job.setting.stray_share, job.seed)
        return Pair(source, target, backbone, (group[0] or DEFAULT_BACKBONE) if origin != "files" else "", origin)

    def _needed(self, job: Job) -> list[str]:
        """Its own domains, then those that its strays come from."""
        related = {name for task in job.setting.tasks for name in domains_of(task)}
        return [
            *job.domains,
            *(name for name in self._suite.domains if job.setting.stray_share and name not in related),
        ]

    def _group(self, job: Job) -> tuple[str, bool, int]:
        """Domains of one group share a backbone, and so any codebook that it learns."""
        backbone = job.setting.classifier or job.row.backbone or self._backbone or job.setting.backbone
        by_trial = any("{trial}" in self._suite.domains[name].path for name in job.domains)
        return backbone, job.setting.finetune, job.seed + 1 if by_trial else 1

    def _load(
        self, names: list[str], backbone: str, finetune: bool, trial: int
    ) -> tuple[dict[str, LabelledSet], Backbone | None, str]:
        backbone = backbone or DEFAULT_BACKBONE
        specs = {(name, False): self._suite.domains[name] for name in names}
        for name in names:
            if held_out := specs[name, False].held_out:
                specs[name, True] = replace(specs[name, False], **held_out)
        data = self._data
        ready = [data / spec.features.format(backbone=backbone) for spec in specs.values() if data and spec.features]
        use_ready = not (self._from_images or finetune) and len(ready) == len(specs) and all(map(Path.is_file, ready))
        paths = ready if use_ready else [self._find(spec, trial) for spec in specs.values()]
        domains = [_read(path, spec) for path, spec in zip(paths, specs.values(), strict=True)]
        network: Backbone | None = None
        if any(job.setting.classifier == backbone for job in self.jobs):
            network = load_classifier(backbone, "auto").backbone
        elif any(domain.images for domain in domains):
            network = make_backbone(backbone, finetune=finetune)

        rows = {}
        for (key, spec), features in zip(specs.items(), featurise(domains, network, self._runtime), strict=True):
            y = features.of_kept(features.domain.labels)
            if features.skipped or not all(y):
                raise InputError(f"{features.domain.name} has unreadable or unlabelled items. A benchmark needs all.")
            X = UnitSum().apply(features.X) if spec.divide_by_sum else features.X
            rows[key] = _spoiled(LabelledSet(X, y, features.images), spec.spoil)
        origin = f"images, through {backbone}" if network else "files"
        loaded = {name: replace(rows[name, False], held_out=rows.get((name, True))) for name in names}
        return loaded, network, f"ready-made {backbone} features" if use_ready else origin

    def _is_absent(self, spec: DomainFile) -> bool:
        return spec.optional and self._data is not None and self._look_for(spec.path) is None

    def _look_for(self, below: str) -> Path | None:
        """`data` may hold all the data sets, or be this one's own folder."""
        assert self._data is not None
        places = self._data / below, self._data.joinpath(*Path(below).parts[1:])
        return next((path for path in places if path != self._data and path.exists()), None)

    def _find(self, spec: DomainFile, trial: int) -> Path:
        if self._data is None:
            return _download(self._suite, spec)
        below = spec.path.replace("{trial}", str(trial))
        if path := self._look_for(below):
            return path
        raise InputError(f"{self._data} holds no {below}, which the suite {self._suite.name} needs. Check --data.")


def _joined(sources: list[LabelledSet]) -> LabelledSet:
    parts = np.repeat(np.arange(len(sources)), [len(rows.y) for rows in sources])
    images = [image for rows in sources for image in rows.images]
    return LabelledSet(
        np.vstack([rows.X for rows in sources]), np.concatenate([rows.y for rows in sources]), images, None, parts
    )


def _with_strays(target: LabelledSet, others: list[LabelledSet], share: float, seed: int) -> LabelledSet:
    pool, n = _joined(others), len(target.y)
    strays = pool.take(np.random.default_rng([seed, n]).permutation(len(pool.y)) < n * share / (1 - share))
    return replace(_joined([target, replace(strays, y=np.full(len(strays.y), UNKNOWN))]), parts=None)


def _spoiled(rows: LabelledSet, how: str) -> LabelledSet:
    check_choice("spoil", how, ("", "labels", "columns"))
    shuffled = np.random.default_rng(0).permutation
    if how == "columns":
        return replace(rows, X=shuffled(rows.X, axis=1))
    return replace(rows, y=shuffled(rows.y)) if how else rows


def _read(path: Path, spec: DomainFile) -> Domain:
    return read_digits(path, spec.layout, spec.role) if spec.layout else read_domain(path, spec.role)


def _download(suite: Suite, spec: DomainFile) -> Path:
    if not (spec.download and spec.sha256):
        raise InputError(f"The suite {suite.name} has no public download. Pass --data, a folder with {spec.path}.")
    import pooch

    url = f"{os.environ.get('ACCLIMATE_MIRROR', suite.address).rstrip('/')}/{spec.download}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{spec.sha256}", Path(spec.path).name, cache_folder() / "data"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot fetch {url}: {cause(error)}. Pass --data, a folder with {spec.path}.") from error
