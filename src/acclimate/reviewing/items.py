"""The items of both domains, by number: the target's rows come first, and then the sources'."""

import io
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from acclimate.api.featurising import Embedded
from acclimate.data.ids import find_files
from acclimate.data.images import ImageItem, UnreadableImage
from acclimate.data.read import Reading, read_domain
from acclimate.errors import InputError
from acclimate.features.extraction import Features
from acclimate.numerics.rows import evenly_spaced, nonzero, squared_lengths, unit_rows
from acclimate.report.thumbnails import shrunk

Folder = str | os.PathLike[str] | None
_CANDIDATES = 300  # of a class, among which its examples are chosen


class Items:
    """`images` and `source_images` are the folders of the pictures that feature files were made from."""

    def __init__(self, embedded: Embedded, reading: Reading, images: Folder, source_images: Folder) -> None:
        self._domains = target, *sources = [embedded.target, *embedded.sources]
        self._starts = np.cumsum([0, *(len(rows.X) for rows in self._domains)])
        self.X, self.n_target = target.X, len(target.X)
        self.ids: list[str] = [rows.domain.ids[item] for rows in self._domains for item in rows.kept]
        self.source_labels = [""] * self.n_target + [rows.domain.labels[item] for rows in sources for item in rows.kept]
        self._pictures = _pictures([target], images, "--images", reading)
        self._pictures += _pictures(sources, source_images, "--source-images", reading)
        self.pictured = np.repeat([own is not None for own in self._pictures], np.diff(self._starts))
        shown = np.flatnonzero(self.pictured[self.n_target :]) + self.n_target
        groups = pd.Series(shown).groupby(np.array(self.source_labels, dtype=object)[shown])
        self._examples = {name: evenly_spaced(own.to_numpy(), _CANDIDATES) for name, own in groups}

    def picture(self, number: int, side: int) -> bytes | None:
        """As JPEG; None if it has none, or if it can no longer be read."""
        domain, row = self._locate(number)
        if (pictures := self._pictures[domain]) is None:
            return None
        try:
            image = shrunk(pictures[self._domains[domain].kept[row]], side)
        except UnreadableImage:
            return None
        image.save(file := io.BytesIO(), "JPEG", quality=88 if max(image.size) > 64 else 100, subsampling=0)
        return file.getvalue()

    def source_examples(self, name: str) -> np.ndarray:
        return self._examples.get(name, np.arange(0))

    def most_alike(self, row: int, among: np.ndarray, count: int) -> list[int]:
        """Of a few items. If their features cannot be compared with the target's, it is any of them."""
        among = evenly_spaced(among[among != row], _CANDIDATES)
        vectors = [self._domains[domain].X[own] for domain, own in map(self._locate, among.tolist())]
        if not vectors or any(len(vector) != self.X.shape[1] for vector in vectors):
            return evenly_spaced(among, count).tolist()
        return among[np.argsort(-unit_rows(np.array(vectors)) @ self.X[row], kind="stable")[:count]].tolist()

    def neighbours(self, row: int, count: int, *, source: bool = False) -> list[int]:
        """The items of one domain whose features have the largest cosine with a target row's, the nearest first."""
        domains = range(1, len(self._domains)) if source else range(1)
        if not domains or self._domains[domains[0]].X.shape[1] != self.X.shape[1]:
            return []
        cosines = [self._domains[d].X @ self.X[row].astype(self._lengths[d].dtype) / self._lengths[d] for d in domains]
        numbers = np.argsort(-np.concatenate(cosines), kind="stable")[: count + 1] + self._starts[domains[0]]
        return numbers[numbers != row][:count].tolist()

    @cached_property
    def _lengths(self) -> list[np.ndarray]:
        return [nonzero(np.sqrt(squared_lengths(rows.X))) for rows in self._domains]

    def _locate(self, number: int) -> tuple[int, int]:
        domain = int(self._starts.searchsorted(number, "right")) - 1
        return domain, number - int(self._starts[domain])


def _pictures(
    domains: list[Features], folder: Folder, option: str, reading: Reading
) -> list[Sequence[ImageItem] | None]:
    """For each domain. A feature file's ids name its pictures."""
    pictures = [rows.domain.images for rows in domains]
    if folder is None:
        return pictures
    if not (unpictured := [place for place, own in enumerate(pictures) if own is None]):
        raise InputError(f"{option} is for a run from feature files. If pictures have moved, use --target or --source.")
    for place in unpictured:
        if paths := find_files(domains[place].domain.ids, [Path(folder)], []):
            pictures[place] = read_domain(paths, reading=reading).images
    if all(pictures[place] is None for place in unpictured):
        domain = domains[unpictured[0]].domain
        raise InputError(
            f"{folder} holds no picture that an id of {domain.name} names, such as {domain.ids[0]!r}. "
            f"Give {option} the folder that was embedded."
        )
    return pictures
