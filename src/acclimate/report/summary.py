"""summary.json."""

from collections import Counter
from typing import Any

import numpy as np

from acclimate.data.classes import natural_order
from acclimate.data.domain import UNKNOWN
from acclimate.data.read import true_labels
from acclimate.errors import some
from acclimate.report.run import Run
from acclimate.scores.metrics import score_labels
from acclimate.storage.outputs import AUDIT, TO_LABEL
from acclimate.trust import problems
from acclimate.version import __version__

_LISTED = 100


def summarise(run: Run, notes: list[str]) -> dict[str, Any]:
    model, sources, target, ys = run.model, run.sources, run.target, run.ys
    predicted, assessment = run.predicted, run.assessment
    unlabelled, estimate = target.of_kept(run.given) == "", assessment.estimate
    counts = _counts(predicted)
    everything = [*sources, target]
    classes = [label for label in model.classes if label != UNKNOWN]
    summary: dict[str, Any] = {
        "acclimate_version": __version__,
        "method": model.method,
        "params": model.params,
        "backbone": model.backbone and model.backbone.short_name,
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
        "source_counts": _counts(ys),
        "predicted_counts": counts,
        "estimated_accuracy": {"value": estimate.value, "low": estimate.low, "high": estimate.high},
        "estimate_basis": estimate.basis,
        **_checks(run),
        "shift": assessment.shift,
        "resemblance": assessment.testimony and assessment.testimony.resemblance,
        "absent_classes": [name for name in map(str, classes) if name not in counts],
        **_faults(run),
        "notes": notes,
    }

    names = {str(label) for label in classes}
    truth, scored = run.truth, run.truth != ""
    if scored.any():
        summary |= score_labels(truth[scored].tolist(), predicted[scored].tolist(), names)
        if run.unadapted is not None:
            baseline = run.unadapted[scored]
            summary["baseline_accuracy"] = score_labels(truth[scored].tolist(), baseline.tolist(), names)["accuracy"]
    elif any(target.domain.labels) and not any(true_labels(target.domain, names)):
        kind = "subfolders" if target.domain.is_folder else "labels"
        notes.append(f"The target's {kind} name no class of the source, so the result is not scored.")

    if "unk" in summary and UNKNOWN not in model.classes:
        notes.append("The target has classes that the source lacks, which count as errors.")
    if assessment.harmed:
        notes.insert(
            0, f"{model.method} has probably done worse than no adaptation. Compare with --method source-only."
        )
    start = run.task.resources.start
    if sources and (new := sorted(names - {*ys, *(start.classes if start else ())})):
        notes.append(f"The target labels add classes that the source lacks: {some(new)}.")
    notes += [note for rows in everything for note in rows.domain.notes]
    return summary


def _checks(run: Run) -> dict[str, Any]:
    """What the user's labels showed, and what is left for a person to look at."""
    held, promise, table = run.assessment.held_out, run.assessment.promise, run.predictions.iloc[run.target.kept]
    unlabelled = run.target.of_kept(run.given) == ""
    return {
        "n_audited": len(run.audit.rows),
        "n_audit_skipped": int(np.sum(run.predicted[run.audit.skipped] != UNKNOWN)),
        "held_out": held and {"n": len(held.right), "right": int(held.right.sum())},
        "n_review": int(table["review"].sum()),
        "n_novel": int(table["novel"].sum()),
        "promise": promise
        and {
            "target_accuracy": float(promise.accuracy),
            "met": promise.least_lead is not None,
            "accepted": float(np.sum(unlabelled & ~table["review"].to_numpy()) / max(unlabelled.sum(), 1)),
            "more_labels": promise.more_labels,
        },
        "audit_file": AUDIT,
        "to_label_file": TO_LABEL,
        "unused_audit": None,
        "unused_answers": None,
    }


def _faults(run: Run) -> dict[str, Any]:
    def named(row: int) -> dict[str, str]:
        rows, item = run.locate(row)
        return {"input": rows.domain.name, "id": rows.domain.ids[item]}

    groups, suspects = run.assessment.copies, problems.suspect_labels(run.assessment.survey)
    return {
        "n_duplicates": sum(len(group) - 1 for group in groups),
        "n_leaked": sum(int(np.sum(group >= len(run.ys))) for group in groups if group[0] < len(run.ys)),
        "duplicates": [[*map(named, group[:_LISTED])] for group in groups[:_LISTED]],
        "n_suspect_labels": len(suspects),
        "suspect_labels": [
            named(row) | {"label": str(run.ys[row]), "looks_like": other} for row, other in suspects[:_LISTED]
        ],
    }


def _counts(labels: np.ndarray) -> dict[str, int]:
    counts = Counter(labels.tolist())
    return {name: counts[name] for name in sorted(counts, key=natural_order)}
