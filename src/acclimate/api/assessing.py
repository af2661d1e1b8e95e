"""The fourth stage of `adapt`: classify the target, and judge the result with no scoring labels."""

from dataclasses import replace

from acclimate.api.featurising import Embedded
from acclimate.api.fitting import Fitted, refitter
from acclimate.api.model import Model
from acclimate.methods.base import Method
from acclimate.report.run import Run
from acclimate.trust.assessment import Guesses, assess


def assess_fit(embedded: Embedded, fitted: Fitted, estimator: Method) -> tuple[Run, Model]:
    task, target, model = embedded.task, embedded.target, fitted.model
    if estimator.extra_backbone:  # The second backbone's columns serve only the method.
        width = target.X.shape[1]
        task = replace(task, Xs=task.Xs[:, :width], Xt=task.Xt[:, :width])
    guesses = Guesses(model.stored.class_names, model.logits(fitted.Xt))
    given, refit = target.of_kept(embedded.given), refitter(estimator, embedded.task)
    assessment = assess(task.Xs, task.class_names[task.ys], target.X, given, guesses, refit)
    model.stored = replace(model.stored, sharpness=assessment.sharpness)
    predictions = model.tabulate(target, guesses.logits)
    run = Run(
        embedded.sources, target, embedded.given, task, model.stored, fitted.Xt, assessment, predictions, model.embed
    )
    return run, model
