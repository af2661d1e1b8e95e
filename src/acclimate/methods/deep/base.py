"""The scikit-learn side of the deep methods."""

from dataclasses import KW_ONLY, replace
from typing import ClassVar, Literal

from acclimate.methods.base import Representation
from acclimate.methods.parameters import (
    Count,
    NonNegative,
    Positive,
    TwoOrMore,
    Whole,
    with_parameters,
)
from acclimate.methods.task import Task
from acclimate.model.file import StoredModel
from acclimate.model.predictor import Predictor
from acclimate.runtime.extras import require


@with_parameters
class DeepMethod(Representation):
    """A network on the features: one trained layer, then a classifier. `adapt(finetune=True)` trains the backbone too.

    The last step's weights are kept. A run that collapses raises `CollapseError`.

    Parameters
    ----------
    steps
        Batches in all. By default, 25 passes over the larger domain, within 60 to 600 steps on features and 200 to 4000
        end to end. Methods with a warm-up spend 40% of them on it.
    batch_size
        Items of each domain in a batch. By default 64, or 32 through a pretrained backbone.
    learning_rate
        Of new layers. A pretrained backbone gets a tenth of it, or a hundredth if it is a transformer.
    width
        Of the trained layer. By default 256, or 500 on LeNet, and at least the number of classes.
    per_class
        If above 1, source items come in runs of this many of one class, as re-identification needs.
    augment
        Whether images are cropped, shifted and turned at random in end-to-end training.
    noise
        On frozen features, noise replaces the share noise / (noise + n) of the variance of a source row whose class has
        n rows, so that a small class is not learned by heart. Rows of under 360 features get less.
    shortcut
        `transform` gives the trained layer's columns, and then the backbone's own, centred in each domain and damped
        where one class varies. This is the length of the second part over that of the first; 0 leaves it out, as LeNet
        does. It changes no prediction, and lets the space rank classes that the fit never saw.
    preprocess
        "auto" scales rows to unit length, then centres and scales both domains by the source; None does not.
    device
        Where to train.

    Attributes
    ----------
    history_
        Records of each stage's mean losses as training went on.
    """

    plan: ClassVar[str]  # module:class of its `Plan`, which is loaded late because it needs torch

    _: KW_ONLY
    steps: TwoOrMore | None = None
    batch_size: TwoOrMore | None = None
    learning_rate: Positive = 0.02
    width: Count | None = None
    per_class: Whole = 0
    augment: bool = True
    noise: NonNegative = 9.0
    shortcut: NonNegative = 2.0
    preprocess: Literal["auto", None] = "auto"
    device: str = "auto"

    def stored(self) -> StoredModel:
        return replace(super().stored(), weights=self.weights_, source_weights=self.source_weights_)

    def _fit(self, task: Task) -> Predictor:
        require("torch", f"The method {self.name}")
        from acclimate.methods.deep.fitting import train_network

        trained = train_network(self, task, self._device)
        self.history_, self.weights_, self.source_weights_ = trained.history, trained.weights, trained.source_weights
        self._widths, self.n_features_in_ = (trained.n_features, trained.n_features), trained.n_features
        return trained.predictor
