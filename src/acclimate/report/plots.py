"""Plots as PNG bytes. They use no pyplot state, and need no display."""

import io
import math
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

_PANELS_ACROSS = 3


def sensitivity(runs: pd.DataFrame, parameter: str, baseline: str) -> bytes:
    """A panel for each setting. A method is one line; a lone method also gets a line for each task."""
    figure, panels = _panels(runs["setting"].nunique())
    for axes, (setting, own) in zip(panels, runs.groupby("setting", sort=False), strict=True):
        metric = "hos" if "hos" in own and own["hos"].notna().any() else "accuracy"
        swept = own[own["swept"] != ""]
        if swept["method"].nunique() == 1 and swept["task"].nunique() > 1:
            for _, task in swept.groupby("task", sort=False):
                axes.plot(100 * task.groupby("swept", sort=False)[metric].mean(), color="0.85", linewidth=1)
            axes.plot([], [], color="0.85", label="single tasks")
        for name, method in swept.groupby("method", sort=False):
            axes.plot(100 * method.groupby("swept", sort=False)[metric].mean(), "o-", label=_text(name))
        if len(fixed := own[(own["method"] == baseline) & (own["swept"] == "")]):
            axes.axhline(100 * fixed[metric].mean(), color="0.3", linestyle="--", label="no adaptation")
        axes.set(xlabel=_text(parameter), ylabel="HOS (%)" if metric == "hos" else "Accuracy (%)")
        axes.set_title(_text(setting) if len(panels) > 1 else "")
        axes.legend(frameon=False)
    return _png(figure)


def convergence(runs: pd.DataFrame) -> bytes:
    """A panel for each method, with a line for each task's first seed."""
    figure, panels = _panels(runs["method"].nunique())
    for axes, (name, own) in zip(panels, runs.groupby("method", sort=False), strict=True):
        for run in own.drop_duplicates("task").itertuples():
            axes.plot(range(1, len(run.history) + 1), run.history, ".-", label=_text(run.task))
        axes.set(title=_text(name), xlabel="Round", ylabel="Objective")
        axes.legend(frameon=False, fontsize="small", ncols=1 + own["task"].nunique() // 7)
    return _png(figure)


def _panels(count: int) -> tuple[Figure, list[Any]]:
    columns, rows = min(count, _PANELS_ACROSS), math.ceil(count / _PANELS_ACROSS)
    figure = Figure(figsize=(4.8 * columns, 3.6 * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _text(name: object) -> str:
    return str(name).replace("$", r"\$")  # A dollar sign would start a formula.


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()
