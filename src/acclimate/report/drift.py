"""The verdict on a batch, for a monitor and in words."""

from typing import Any

import numpy as np

from acclimate.model.file import StoredModel
from acclimate.trust.drift import LEAST_ITEMS, Signs, Watch

_TARGET = "the target that the model was fitted on"


def drift_summary(watch: Watch, model: StoredModel, update_command: str) -> dict[str, Any]:
    signs, fitted = watch.signs(), watch.fitted_counts
    mix, fitted_mix = watch.counts / watch.counts.sum(), None if fitted is None else fitted / fitted.sum()
    if signs is None:
        verdict, message = "undecided", _why_undecided(watch)
    elif signs.show_drift():
        verdict, message = "drift", f"{_describe(signs)} Update the model with: {update_command}"
    elif fitted_mix is not None and watch.mix_changed():
        most = int(np.argmax(mix - fitted_mix))
        verdict = "class-mix"
        message = (
            f"No drift, but another mix of classes: {model.classes[most]!r} is {mix[most]:.0%} of these items, and was "
            f"{fitted_mix[most]:.0%} of {_TARGET}."
        )
    else:
        verdict, message = "same", f"No drift: these items are like {_TARGET}."

    def by_class(shares: np.ndarray) -> dict[str, float]:
        return dict(zip(model.class_names.tolist(), shares.round(4).tolist(), strict=True))

    return {
        "drift": signs and verdict == "drift",
        "verdict": verdict,
        "message": message,
        "command": update_command if verdict == "drift" else None,
        "shift": signs and round(signs.shift, 4),
        "shift_limit": signs and round(signs.shift_limit(), 4),
        "novel_share": signs and round(signs.novel_share, 4),
        "novel_limit": signs and round(signs.novel_limit(), 4),
        "class_mix": by_class(mix),
        "fitted_class_mix": None if fitted_mix is None else by_class(fitted_mix),
    }


def _describe(signs: Signs) -> str:
    moved = f"they have moved together (a shift of {signs.shift:.3f}, where {signs.shift_limit():.3f} is the limit)"
    novel = f"{signs.novel_share:.0%} of them are novel"
    reasons = [moved] * (signs.shift > signs.shift_limit()) + [novel] * (signs.novel_share > signs.novel_limit())
    return f"Drift: these items are unlike {_TARGET}, whatever their mix of classes; {' and '.join(reasons)}."


def _why_undecided(watch: Watch) -> str:
    if watch.reference is None:
        return "No verdict on drift: the model keeps no record of its target. Run adapt to make one that does."
    if watch.counts.sum() >= LEAST_ITEMS:
        return "No verdict on drift: nearly all the items were rejected, and the model keeps no record of such items."
    return f"No verdict on drift: that takes at least {LEAST_ITEMS} items."
