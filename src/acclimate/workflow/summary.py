"""summary.json. The target's own labels are first read here, after the predictions are final."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate import __version__
from acclimate.data.domain import UNKNOWN
from acclimate.data.read import true_labels
from acclimate.errors import some
from acclimate.evaluation import problems
from acclimate.evaluation.assessment import Assessment
from acclimate.evaluation.metrics import score_labels
from acclimate.workflow.fit import Fit

_LISTED = 100


def summarise(fit: Fit, assessment: Assessment, predictions: pd.DataFrame) -> dict[str, Any]:
    model, sources, target, ys, notes = fit.model.stored, fit.sources, fit.target, fit.ys, fit.notes
    predicted = target.of_kept([str(label) for label in predictions["label"]])
    unlabelled, estimate = target.of_kept(fit.given) == "", assessment.estimate
    everything = [*sources, target]
    classes = sorted((label for label in model.classes if label != UNKNOWN), key=lambda v: (str(type(v)), v))
    summary: dict[str, Any] = {
        "acclimate_version": __version__,
        "method": model.method,
        "params": model.params,
        "backbone": model.backbone and _short_name(model.backbone.name, model.backbone.kind),
        "finetuned": model.weights is not None,
        "sources": [rows.domain.name for rows in sources],
        "target": target.domain.name,
        "classes": classes,
        "n_source": len(ys),
        "n_target": len(target.X),
        "n_labelled": int(np.sum(~unlabelled)),
        "n_unknown": int(np.sum(predicted == UNKNOWN)),
        "n_images": sum(len(rows.kept) for rows in everything if rows.domain.images),
        "n_cached": sum(rows.n_cached for rows in everything),
        "skipped": [
            {"input": rows.domain.name, "id": rows.domain.ids[item], "reason": reason}
            for rows in everything
            for item, reason in sorted(rows.skipped.items())
        ],
        "source_counts": dict(sorted(Counter(ys.tolist()).items())),
        "predicted_counts": dict(sorted(Counter(predicted.tolist()).items())),
        "estimated_accuracy": {"value": estimate.value, "low": estimate.low, "high": estimate.high},
        "estimate_basis": estimate.basis,
        "shift": assessment.survey.shift,
        "absent_classes": problems.absent_classes(
            list(map(str, classes)), predicted, predictions["confidence"].to_numpy()[target.kept]
        ),
        **_faults(fit, assessment),
        "notes": notes,
    }

    names = {str(label) for label in classes}
    truth = target.of_kept(true_labels(target.domain, names))
    scored = unlabelled & (truth != "")
    if scored.any():
        summary |= score_labels(truth[scored].tolist(), predicted[scored].tolist(), names)
        if fit.unadapted is not None:
            baseline = fit.unadapted[scored]
            summary["baseline_accuracy"] = score_labels(truth[scored].tolist(), baseline.tolist(), names)["accuracy"]
    elif any(target.domain.labels) and not any(truth):
        kind = "subfolders" if target.domain.is_folder else "labels"
        notes.append(f"The target's {kind} name no class of the source, so the result is not scored.")

    if "unk" in summary and UNKNOWN not in model.classes:
        notes.append("The target has classes that the source lacks, which count as errors. Try --unknown yes.")
    if sources and (new := sorted(names - set(ys))):
        notes.append(f"The target labels add classes that the source lacks: {some(new)}.")
    notes += [note for rows in everything for note in rows.domain.notes]
    return summary


def _faults(fit: Fit, assessment: Assessment) -> dict[str, Any]:
    def named(row: int) -> dict[str, str]:
        rows, item = fit.locate(row)
        return {"input": rows.domain.name, "id": rows.domain.ids[item]}

    groups, suspects = problems.duplicates(fit.Xs, fit.target.X), problems.suspect_labels(assessment.survey)
    return {
        "n_duplicates": sum(len(group) - 1 for group in groups),
        "n_leaked": sum(int(np.sum(group >= len(fit.ys))) for group in groups if group[0] < len(fit.ys)),
        "duplicates": [[*map(named, group[:_LISTED])] for group in groups[:_LISTED]],
        "n_suspect_labels": len(suspects),
        "suspect_labels": [
            named(row) | {"label": str(fit.ys[row]), "looks_like": other} for row, other in suspects[:_LISTED]
        ],
    }


def _short_name(name: str, kind: str) -> str:
    return Path(name).name if kind == "folder" else name
