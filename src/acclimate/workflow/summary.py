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
from acclimate.evaluation.estimate import estimate_accuracy
from acclimate.evaluation.metrics import score_labels
from acclimate.workflow.fit import Fit


def summarise(fit: Fit, predictions: pd.DataFrame) -> dict[str, Any]:
    model, sources, target, given, notes = fit.model.stored, fit.sources, fit.target, fit.given, fit.notes
    Xs = sources[0].X if len(sources) == 1 else np.vstack([rows.X for rows in sources] or [target.X[:0]])
    ys = np.concatenate([rows.of_kept(rows.domain.labels) for rows in sources] or [np.array([], dtype=str)])
    predicted = target.of_kept([str(label) for label in predictions["label"]])
    unlabelled = target.of_kept(given) == ""
    judged = unlabelled & (np.isin(predicted, ys) | (predicted != UNKNOWN))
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
        "n_source": len(Xs),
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
        "estimated_accuracy": estimate_accuracy(Xs, ys, target.X[judged], predicted[judged]),
        "notes": notes,
    }

    names = {str(label) for label in classes}
    truth = target.of_kept(true_labels(target.domain, names))
    scored = unlabelled & (truth != "")
    if scored.any():
        summary |= score_labels(truth[scored].tolist(), predicted[scored].tolist(), names)
        if fit.unadapted:
            baseline = fit.unadapted()[scored]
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


def _short_name(name: str, kind: str) -> str:
    return Path(name).name if kind == "folder" else name
