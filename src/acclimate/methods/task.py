"""What every method is fitted on."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from PIL import Image

from acclimate.data.classes import unknown_place
from acclimate.data.domain import UNKNOWN
from acclimate.data.images import ImageItem
from acclimate.methods.classifiers import logistic_predictor
from acclimate.model.file import StoredModel
from acclimate.model.layers import Weights
from acclimate.model.memory import Belief
from acclimate.model.predictor import Predictor
from acclimate.model.recipe import Recipe
from acclimate.runtime.settings import Runtime

NAME_SHARPNESS = 100.0  # by which image-text models turn cosines into logits


class Trainable(Protocol):
    """A backbone, as a method that trains it sees it."""

    recipe: Recipe
    from_scratch: bool

    def trainable(self) -> Any: ...
    def read(self, item: ImageItem) -> Image.Image: ...
    def weights_of(self, module: Any) -> Weights: ...


@dataclass(frozen=True)
class Altered:
    """The rows of a few pictures of each domain, before and after an alteration that should not change their class."""

    before: np.ndarray
    after: np.ndarray
    kinds: np.ndarray  # which alteration, from 0
    classes: np.ndarray  # of the source's pictures, as text, and "" for the target's


@dataclass(frozen=True)
class Labelled:
    X: np.ndarray
    labels: np.ndarray  # as text, and "" for none


@dataclass(frozen=True)
class Start:
    """What is known of the classes besides any source rows. `Method.fit_task` makes source rows of it."""

    classes: list[str]  # that the model has, whether or not any row is of them
    beliefs: Sequence[Belief] = ()  # Each speaks for those of its classes that still lack source rows.
    more_source: Labelled | None = None  # rows that a saved model kept
    more_target: Labelled | None = None


@dataclass(frozen=True)
class Resources:
    """What a method may use beyond rows and labels. Its row in the table of methods says which it is given."""

    runtime: Runtime = field(default_factory=lambda: Runtime(cache=False))
    name_vectors: Mapping[str, np.ndarray] = field(default_factory=dict)  # by class, and comparable with the rows
    images: Sequence[ImageItem] = field(default=(), repr=False)  # of the source rows, then of the target rows
    network: Trainable | None = None  # to train end to end; the rows are then its frozen features
    saved: StoredModel | None = None  # to carry on from; the task then has no source rows
    altered: Altered | None = None
    start: Start | None = None


@dataclass(frozen=True, eq=False)
class Task:
    """Labels are positions in `classes`; -1 marks a target row that has none."""

    Xs: np.ndarray
    ys: np.ndarray
    sources: np.ndarray  # the domain of each source row
    Xt: np.ndarray  # the source again, if no target was given
    yt: np.ndarray
    classes: np.ndarray
    unknown: int | None = None  # the class of rejected rows, if there is one
    has_target: bool = True
    resources: Resources = field(default_factory=Resources)

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @property
    def class_names(self) -> np.ndarray:
        return np.array([UNKNOWN if place == self.unknown else str(label) for place, label in enumerate(self.classes)])

    @cached_property
    def unadapted(self) -> Predictor:
        """The classifier of `source-only`. The method, the assessment and the report share it."""
        return logistic_predictor(self.Xs, self.ys, self.n_classes)

    def with_unknown_class(self) -> "Task":
        if self.unknown is not None:
            return self
        place, known = unknown_place(self.classes), self.classes
        if -1 in known.tolist():  # It is an ordinary class, so rejected rows need another label.
            known = known.astype(object)
        label = UNKNOWN if known.dtype.kind in "OU" else -1
        classes = np.concatenate([known[:place], [label], known[place:]])
        ys, yt = (y + (y >= place) for y in (self.ys, self.yt))
        return replace(self, classes=classes, ys=ys, yt=yt, unknown=place)

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(self.yt >= 0)

    def without_labels(self, rows: np.ndarray) -> "Task":
        """As if those target rows had no label. A class that only they named goes too."""
        yt = self.yt.copy()
        yt[rows] = -1
        kept = np.union1d(self.ys, yt[yt >= 0])
        if start := self.resources.start:
            earlier = (label for more in (start.more_source, start.more_target) if more for label in more.labels)
            kept = np.union1d(kept, np.flatnonzero(np.isin(self.class_names, [*start.classes, *earlier])))
        return replace(self, yt=yt).with_only(kept)

    def with_only(self, kept: np.ndarray) -> "Task":
        """`kept` has the places of the classes that stay, in order, and all that label a row are among them."""
        places = np.full(self.n_classes + 1, -1)  # The last is where -1 looks.
        places[kept] = np.arange(len(kept))
        unknown = int(places[self.unknown]) if self.unknown in kept.tolist() else None
        return replace(self, classes=self.classes[kept], ys=places[self.ys], yt=places[self.yt], unknown=unknown)

    def training_set(self, Zs: np.ndarray, Zt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The source plus the labelled target rows, in any representation of the two domains."""
        return self.joined(Zs, Zt[self.labelled])

    def joined(self, Zs: np.ndarray, labelled_rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        if labelled_rows is None or not len(labelled_rows):
            return Zs, self.ys
        return np.vstack([Zs, labelled_rows]), np.concatenate([self.ys, self.yt[self.labelled]])

    def warn_of_unlabelled_classes(self) -> None:
        """For methods that learn a class mostly from its labelled target rows."""
        if count := len(np.setdiff1d(self.ys, self.yt)):
            warnings.warn(
                f"{count} of the classes have no labelled target item, so this method will seldom predict them. "
                "Label at least one of each, or use the method auto.",
                stacklevel=2,
            )
