"""Domains to feature rows, through a backbone where they hold images."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.backbones.base import Backbone, Recipe
from acclimate.backbones.embedding import Outcome, embed_images
from acclimate.data.domain import Domain
from acclimate.data.features import as_npz
from acclimate.data.images import ImageItem
from acclimate.data.read import read_domain
from acclimate.errors import InputError, some
from acclimate.files import write_files


@dataclass(frozen=True)
class Runtime:
    device: str = "auto"
    cache: bool = True
    progress: bool = False


@dataclass(frozen=True)
class Features:
    """Row i of `X` belongs to item `kept[i]` of the domain; `skipped` says why each other item has none."""

    domain: Domain
    X: np.ndarray
    kept: np.ndarray
    skipped: dict[int, str]
    n_cached: int = 0

    def with_extra(self, backbone: Backbone | None, runtime: Runtime) -> np.ndarray:
        """`X`, followed by a second backbone's features of the same images."""
        if backbone is None:
            return self.X
        if self.domain.images is None:
            raise InputError(
                f"{self.domain.name} holds features, but this method's settings also need the images' "
                f"{backbone.recipe.name}. Give the images, or leave neighbors at its default."
            )
        return np.hstack([self.X, featurise([self.readable()], backbone, runtime)[0].X])

    @property
    def images(self) -> list[ImageItem]:
        """One for each row; none if the domain holds features."""
        return [self.domain.images[item] for item in self.kept] if self.domain.images else []

    def readable(self) -> Domain:
        """The domain's images that have a row."""
        return replace(self.domain, images=self.images, ids=self.of_kept(self.domain.ids).tolist())

    def of_kept(self, values: list[str]) -> np.ndarray:
        return np.array(values)[self.kept]


def featurise(domains: list[Domain], backbone: Backbone | None, runtime: Runtime, seed: int = 0) -> list[Features]:
    """All images go through the backbone in one pass, so that it is loaded at most once."""
    images = [image for domain in domains for image in domain.images or []]
    outcomes: list[Outcome] = []
    cached: list[bool] = []
    if images:
        assert backbone is not None
        outcomes, cached = embed_images(
            images, backbone, device=runtime.device, cache=runtime.cache, show_progress=runtime.progress
        )
        backbone.learn([outcome for outcome in outcomes if isinstance(outcome, np.ndarray)], seed)

    results, start = [], 0
    for domain in domains:
        if domain.features is not None:
            results.append(Features(domain, domain.features, np.arange(len(domain.ids)), {}))
            continue
        assert backbone is not None
        own = slice(start, start := start + len(domain.ids))
        vectors = {i: outcome for i, outcome in enumerate(outcomes[own]) if isinstance(outcome, np.ndarray)}
        skipped = {i: str(outcome) for i, outcome in enumerate(outcomes[own]) if i not in vectors}
        if len(skipped) > len(vectors):
            first = min(skipped)
            raise InputError(
                f"{len(skipped)} of the {len(domain.ids)} images in {domain.name} cannot be read, such as "
                f"{domain.ids[first]} ({skipped[first]}). Save them again as JPEG or PNG, or remove them."
            )
        X = backbone.rows(list(vectors.values()))
        results.append(Features(domain, X, np.array(list(vectors)), skipped, sum(cached[own])))
    return results


def in_column_order(domain: Domain, names: list[str] | None, owner: str) -> Domain:
    """Named feature columns are matched by name, not by position."""
    if domain.features is None or not names or not domain.feature_names:
        return domain
    position = {name.casefold(): i for i, name in enumerate(domain.feature_names)}
    wanted = [name.casefold() for name in names]
    if domain.feature_names == names:
        return domain
    if sorted(position) != sorted(wanted):
        raise InputError(
            f"{domain.name} has {len(position)} feature columns and {owner} has {len(names)}; they differ in "
            f"{some(sorted(position.keys() ^ set(wanted)))}. Give both the same columns."
        )
    return replace(domain, features=domain.features[:, [position[name] for name in wanted]], feature_names=names)


def recipe_of(domain: Domain) -> Recipe | None:
    """How a feature file was made, if `embed` wrote it."""
    try:
        return Recipe(**json.loads(domain.made_by)) if domain.made_by else None
    except (ValueError, TypeError) as error:
        raise InputError(f"{domain.name} has a damaged record of its backbone. Run embed again.") from error


def check_made_by(domain: Domain, recipe: Recipe | None, owner: str) -> None:
    own = recipe_of(domain)
    if own and recipe and not own.same_features(recipe):
        raise InputError(
            f"{domain.name} was embedded with {own.name} (revision {own.revision[:12]}), but {owner} uses "
            f"{recipe.name} (revision {recipe.revision[:12]}). Embed both with one backbone."
        )


def embed(given: Any, backbone: Backbone, runtime: Runtime) -> Features:
    domain = read_domain(given)
    if domain.images is None:
        raise InputError(f"{domain.name} already holds features. Give embed a folder or a table of images.")
    return featurise([domain], backbone, runtime)[0]


def write_features(features: Features, recipe: Recipe, out: Path) -> None:
    ids, labels = (features.of_kept(values).tolist() for values in (features.domain.ids, features.domain.labels))
    write_files({out: as_npz(features.X, ids, labels, json.dumps(asdict(recipe)))})
