"""Domains to feature rows, through a backbone where they hold images."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from acclimate.data.domain import Domain
from acclimate.data.images import ImageItem
from acclimate.errors import InputError
from acclimate.features.base import Backbone
from acclimate.features.embedding import embed_images, embed_windows
from acclimate.features.local import Outcome
from acclimate.runtime.settings import Runtime

_MANY_UNREADABLE = 10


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
        outcomes, cached = embed_images(images, backbone, runtime)
        backbone.learn([outcome for outcome in outcomes if isinstance(outcome, np.ndarray)], seed)

    results, start = [], 0
    for domain in domains:
        if domain.features is not None:
            results.append(Features(domain, domain.features, np.arange(len(domain.ids)), {}))
            continue
        assert backbone is not None
        own = slice(start, start := start + len(domain.ids))
        _check_mostly_readable(domain, _reasons(outcomes[own]))
        results.append(_as_features(domain, backbone, outcomes[own], cached[own]))
    return results


def featurise_in_parts(domain: Domain, backbone: Backbone | None, runtime: Runtime) -> Generator[Features, None, None]:
    """Runs of the domain's items, in order, so that memory does not grow with the number of images."""
    if domain.images is None or backbone is None or backbone.must_learn:
        yield featurise([domain], backbone, runtime)[0]
        return
    skipped: dict[int, str] = {}
    outcomes: list[Outcome] = []
    cached: list[bool] = []
    start, ready = 0, False

    def part() -> Features:
        own = slice(start, start + len(outcomes))
        assert domain.images is not None
        run = replace(domain, ids=domain.ids[own], labels=domain.labels[own], images=domain.images[own])
        return _as_features(run, backbone, outcomes, cached)

    with closing(embed_windows(domain.images, backbone, runtime)) as windows:
        # A part is held back until the next has a readable image, so that none is without rows.
        for more, hits in windows:
            skipped |= {start + len(outcomes) + item: reason for item, reason in _reasons(more).items()}
            _check_mostly_readable(domain, skipped)
            readable = any(isinstance(outcome, np.ndarray) for outcome in more)
            if ready and readable:
                yield part()
                start, outcomes, cached = start + len(outcomes), [], []
            outcomes, cached, ready = outcomes + more, cached + hits, ready or readable
    yield part()


def _reasons(outcomes: list[Outcome]) -> dict[int, str]:
    return {item: str(outcome) for item, outcome in enumerate(outcomes) if not isinstance(outcome, np.ndarray)}


def _as_features(domain: Domain, backbone: Backbone, outcomes: list[Outcome], cached: list[bool]) -> Features:
    vectors = {item: outcome for item, outcome in enumerate(outcomes) if isinstance(outcome, np.ndarray)}
    return Features(domain, backbone.rows([*vectors.values()]), np.array([*vectors]), _reasons(outcomes), sum(cached))


def _check_mostly_readable(domain: Domain, skipped: dict[int, str]) -> None:
    if len(skipped) > len(domain.ids) / (4 if len(skipped) >= _MANY_UNREADABLE else 2):
        first = min(skipped)
        raise InputError(
            f"{len(skipped)} of the {len(domain.ids)} images in {domain.name} cannot be read, such as "
            f"{domain.ids[first]} ({skipped[first]}). Save them again as JPEG or PNG, or remove them."
        )
