"""The main job: a source and a target in, an adapted classifier out."""

import time
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Real
from pathlib import Path
from typing import get_args

from acclimate.api.assessing import assess_fit
from acclimate.api.featurising import Embedded, embed_inputs
from acclimate.api.fitting import fit_model
from acclimate.api.options import Options, called_with
from acclimate.api.reading import Inputs, read_inputs
from acclimate.api.result import Result, check_output_folder
from acclimate.errors import InputError, check_choice
from acclimate.methods.base import Method
from acclimate.methods.making import as_method, preset_for_images, set_known_params
from acclimate.methods.parameters import (
    SEED,
    UnknownMode,
)
from acclimate.report.summary import summarise
from acclimate.runtime.extras import require
from acclimate.runtime.settings import Runtime


@called_with(Options)
def adapt(options: Options) -> Result:
    """Fit a classifier for `target` from a labelled source, class names or another model, and classify the target.

    Parameters
    ----------
    source
        A folder with a subfolder per class, a table of path,label, a feature file, or a pair (images or rows, labels);
        or a list of these. Or a saved model, to update it. Or a classifier: a Hugging Face id, a folder that
        transformers saved, or a fitted scikit-learn one. None starts from `classes` alone.
    target
        The same, with no labels needed. Any that it has only score the finished result.
    out
        A folder to save the results in, as `Result.save` does.
    classes
        A list of names, a mapping from name to description, or a file with one of those on each line. Beside a source
        or a saved model they describe its classes or add some; of a classifier's they pick a subset.
    method
        A name from `acclimate methods`, or an estimator. One that is not ours needs skada's convention, and its model
        cannot be saved.
    preset
        "paper" runs tclr, lmllc, fda, mmf or two-stream with the settings of its paper.
    params
        Values for the method's parameters.
    backbone
        A name from `acclimate backbones`, a Hugging Face id, a local folder or a torch module. The default is
        siglip-base, or the backbone that made a feature file given beside images.
    finetune
        Whether a deep method trains the backbone too. An interrupted run resumes from the cache.
    labels
        A few target labels of your choice: a table of id,label (or a list of their Paths), a mapping from id to label,
        or one entry per item.
    audit
        Labels of a random sample of the target, such as the first rows of `Result.audit`, in any of the same forms.
        They measure the result, and most methods learn from them too.
    target_accuracy
        How often the items that are not marked for review must be right, as a fraction. It needs an audit.
    unknown
        "yes" if the target has classes that the source lacks, and "no" to reject nothing.
    bands
        Which one to three bands of each picture to use, counted from 1, as in [4, 3, 2] or "4,3,2".
    encoding
        That of text tables which are not UTF-8, such as "cp1252".
    device
        Where the backbone runs: "auto", "cpu", "cuda" or "mps".
    precision
        The backbone's arithmetic.
    seed
        Fixes the method's `random_state` and the order of the audit. The default is 0.
    report
        Whether to write report.html.
    memory
        Whether a model of auto keeps the features of some items, which an update needs in place of the source.
    cache
        Whether to keep features on disk.
    progress
        Whether to show progress on standard error.
    ray
        The address of a Ray cluster that embeds the images, or "local".
    distributed
        Whether the processes that torchrun started share the embedding and the training. Each gets the result, and
        the first saves it.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> first = acclimate.adapt((Xs, ys), Xt)
    >>> answers = {item: yt[int(item)] for item in first.audit["id"][:30]}
    >>> acclimate.adapt((Xs, ys), Xt, audit=answers).summary["estimate_basis"]
    'audit'
    >>> acclimate.adapt(first.model, Xt + 0.1).summary["start"]["kind"]
    'model'
    """
    if options.out is not None:
        check_output_folder(Path(options.out), options)
    _check_target_accuracy(options.target_accuracy)
    with _own_runtime(options) as runtime:
        result = run_stages(options, runtime)
    if options.out is not None and runtime.leads:
        result.save(options.out)
    return result


def run_stages(options: Options, runtime: Runtime, *, cross_fit: bool = True) -> Result:
    """All but the writing. `review` repeats it with other labels, and with a runtime that keeps the slow steps.

    Without `cross_fit` the labels are the same and come several times sooner, but taught ones measure nothing.
    """
    started = time.perf_counter()
    with _warnings_as_notes() as notes:
        estimator, embedded = read_and_embed(options, runtime)
        embedded_at = time.perf_counter()
        fitted = fit_model(embedded.task, estimator, embedded.backbone, embedded.provenance, runtime)
        run, model = assess_fit(embedded, fitted, estimator, options, cross_fit=cross_fit)
    notes += embedded.notes + embedded.answers.notes
    found = embedded.opening.findings(bool(embedded.sources), estimator.name) + getattr(estimator, "findings_", [])
    summary = summarise(run, notes) | {"findings": found, "start": embedded.opening.facts}
    if embedded.opening.origin.kind == "model":  # The rows that it kept name no picture that could be relabelled.
        summary |= {"n_suspect_labels": 0, "suspect_labels": []}
    summary["seconds"] = {"features": embedded_at - started, "fit": time.perf_counter() - embedded_at}
    return Result(run.predictions, summary, model, estimator, run, options)


def read_and_embed(options: Options, runtime: Runtime) -> tuple[Method, Embedded]:
    estimator = _estimator(options)
    inputs = read_inputs(options, estimator, runtime)
    _apply_preset_for_images(estimator, inputs, options)
    return estimator, embed_inputs(inputs, options, estimator, runtime)


def _check_target_accuracy(accuracy: object) -> None:
    if accuracy is not None and not (isinstance(accuracy, Real) and 0 < float(accuracy) < 1):
        raise InputError(f"The target accuracy is {accuracy!r}. Give a fraction between 0 and 1, such as 0.95.")


def _estimator(options: Options) -> Method:
    check_choice("unknown", options.unknown, get_args(UnknownMode))
    estimator = as_method(options.method, options.preset)
    if "network" in estimator.takes:
        require("torch", f"The method {estimator.name}")  # Said now, rather than after the images are embedded.
    if options.seed is not None:
        SEED.check("seed", options.seed)
        estimator.set_params(random_state=options.seed)
    if options.unknown != "auto" and "unknown" in estimator.takes:
        estimator.set_params(unknown=options.unknown)
    elif options.unknown == "yes":
        raise InputError(
            f"The method {estimator.name} cannot reject unknown classes. "
            "Use --method auto or fda, or leave out --unknown yes."
        )
    return set_known_params(estimator, options.params or {})


def _apply_preset_for_images(estimator: Method, inputs: Inputs, options: Options) -> None:
    params = preset_for_images(estimator, options.params or {}) if options.preset else {}
    if all(domain.images for domain in [*inputs.sources, inputs.target]):
        estimator.set_params(**params)
    elif params:
        warnings.warn(f"The paper's {', '.join(params)} need the images, so they keep our default.", stacklevel=2)


def _own_runtime(options: Options) -> AbstractContextManager[Runtime]:
    if not options.distributed:
        return nullcontext(options.runtime)
    require("torch", "distributed=True")
    from acclimate.runtime import distributed

    return distributed.joined(options.runtime)


@contextmanager
def _warnings_as_notes() -> Iterator[list[str]]:
    """The list is filled as the block ends."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        yield notes
    notes += sorted({str(warning.message) for warning in caught if issubclass(warning.category, UserWarning)})
