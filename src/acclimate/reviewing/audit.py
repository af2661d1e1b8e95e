"""The range of the accuracy while an audit is under way, which must not wait for a refit."""

from collections.abc import Mapping
from typing import Any

from acclimate.data.domain import UNKNOWN
from acclimate.reviewing.fit import Fit
from acclimate.reviewing.sheet import Answer
from acclimate.trust.interval import blaker_interval, widened_for_skips


def running_audit(fit: Fit, answers: Mapping[str, Answer], rows: Mapping[str, int]) -> dict[str, Any]:
    """The fit's own held-out score, joined with its score on the answers that it has not seen.

    As in the report, a rejected item does not count, and a skipped one may have been right or wrong.
    """
    audit = {name: answer.label for name, answer in answers.items() if answer.audited and name in rows}
    summary, has_audit = fit.summary, fit.summary["estimate_basis"] == "audit"
    n, right = summary["held_out"].values() if has_audit else (0, 0)
    accepted = [name for name in audit if fit.labels[rows[name]] != UNKNOWN and not fit.given[rows[name]]]
    unseen = [audit[name] == fit.labels[rows[name]] for name in accepted if audit[name]]
    n, right, n_skipped = n + len(unseen), right + sum(unseen), len(accepted) - len(unseen)
    n_rest = int(((fit.labels != UNKNOWN) & ~fit.given).sum()) - len(unseen)

    low, high = 0.0, 1.0
    if has_audit and not unseen and n_skipped == summary["n_audit_skipped"]:
        _, low, high = summary["estimated_accuracy"].values()
    elif n and n_rest:
        low, high = widened_for_skips(*blaker_interval(right, n, n_rest), n, n_skipped)
    counts = {"answered": sum(map(bool, audit.values())), "skipped": sum(not label for label in audit.values())}
    return counts | {"scored": n, "right": right, "rest": n_rest, "low": float(low), "high": float(high)}
