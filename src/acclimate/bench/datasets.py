"""A suite's domains: found in a data folder or downloaded, then embedded if they are images."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from acclimate.backbones.cache import cache_folder
from acclimate.backbones.table import make_backbone
from acclimate.bench.suite import DomainFile, Suite
from acclimate.data.read import read_domain
from acclimate.errors import InputError, cause
from acclimate.model.steps import UnitSum
from acclimate.workflow.features import Runtime, featurise


@dataclass(frozen=True)
class Rows:
    X: np.ndarray
    y: np.ndarray
    origin: str  # for the table's heading
    digest: str  # so that a resumed run never mixes data


def load_domains(
    suite: Suite, names: list[str], data: Path | None, backbone: str, from_images: bool, runtime: Runtime
) -> dict[str, Rows]:
    specs = [suite.domains[name] for name in names]
    ready = [data / spec.features.format(backbone=backbone) for spec in specs if data and spec.features]
    use_ready = not from_images and len(ready) == len(specs) and all(path.is_file() for path in ready)
    paths = ready if use_ready else [_find(suite, spec, data) for spec in specs]
    domains = [read_domain(path, spec.role) for path, spec in zip(paths, specs, strict=True)]
    network = make_backbone(backbone) if any(domain.images for domain in domains) else None
    origin = f"ready-made {backbone} features" if use_ready else f"images, through {backbone}" if network else "files"

    loaded = {}
    for name, spec, features in zip(names, specs, featurise(domains, network, runtime), strict=True):
        y = features.of_kept(features.domain.labels)
        if features.skipped or not all(y):
            raise InputError(f"{features.domain.name} has unreadable or unlabelled items. A benchmark needs all.")
        X = UnitSum().apply(features.X) if spec.divide_by_sum else features.X
        loaded[name] = Rows(X, y, origin, hashlib.sha256(X.tobytes() + y.tobytes()).hexdigest())
    return loaded


def _find(suite: Suite, spec: DomainFile, data: Path | None) -> Path:
    """`data` may hold all the data sets, or be this one's own folder."""
    if data is None:
        return _download(suite, spec)
    for path in (data / spec.path, data.joinpath(*Path(spec.path).parts[1:])):
        if path != data and path.exists():
            return path
    raise InputError(f"{data} holds no {spec.path}, which the suite {suite.name} needs. Check --data.")


def _download(suite: Suite, spec: DomainFile) -> Path:
    if not (spec.download and spec.sha256):
        raise InputError(f"The suite {suite.name} has no public download. Pass --data, a folder with {spec.path}.")
    import pooch

    url = f"{os.environ.get('ACCLIMATE_MIRROR', suite.address).rstrip('/')}/{spec.download}"
    try:
        return Path(pooch.retrieve(url, f"sha256:{spec.sha256}", Path(spec.path).name, cache_folder() / "data"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot fetch {url}: {cause(error)}. Pass --data, a folder with {spec.path}.") from error
