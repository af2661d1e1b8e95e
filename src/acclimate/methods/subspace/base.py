"""What the subspace methods share: scale, map, classify."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar

from acclimate.methods.base import Representation
from acclimate.methods.classifiers import fit_head
from acclimate.methods.parameters import (
    with_parameters,
)
from acclimate.methods.preprocessing import Scaled, scale_domains
from acclimate.methods.task import Task
from acclimate.model.parts import Step, run_steps
from acclimate.model.predictor import Predictor

Maps = tuple[list[Step], list[Step]]


@with_parameters
class SubspaceMethod(Representation):
    """Scales each domain, maps both into one space, and classifies there.

    Parameters
    ----------
    n_components
        The dimension of the learned space.
    normalize
        Whether the mapped rows are scaled to unit length.
    """

    _: KW_ONLY
    classifier: Any = "1nn"
    preprocess: str | None = "auto"

    _unit_input: ClassVar[bool] = False

    def _maps(self, task: Task, scaled: Scaled) -> Maps:
        """The source's steps and the target's."""
        raise NotImplementedError

    def _fit(self, task: Task) -> Predictor:
        scaled = scale_domains(task, self.preprocess, unit=self._unit_input)
        source, target = self._maps(task, scaled)
        labelled = run_steps(target, scaled.Xt[task.labelled]) if len(task.labelled) else None
        head = fit_head(self.classifier, *task.joined(run_steps(source, scaled.Xs), labelled), task.n_classes)
        return Predictor(scaled.source_steps + source, scaled.target_steps + target, head)
