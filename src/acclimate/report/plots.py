"""Plots as PNG bytes. They use no pyplot state, and need no display."""

import io
import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure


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
            axes.plot(
                100 * method.groupby("swept", sort=False)[metric].agg(pd.Series.mean, skipna=False),
                "o-",
                label=_text(name),
            )
        if len(fixed := own[(own["method"] == baseline) & (own["swept"] == "")]):
            axes.axhline(100 * fixed[metric].mean(), color="0.3", linestyle="--", label="no adaptation")
        axes.set(xlabel=_text(parameter), ylabel="HOS (%)" if metric == "hos" else "Accuracy (%)")
        axes.set_title(_text(setting).rpartition("/")[2] if len(panels) > 1 else "")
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


def cmc(runs: pd.DataFrame) -> bytes:
    """A panel for each task, with each method's mean curve."""
    figure, panels = _panels(runs["task"].nunique())
    for axes, (task, own) in zip(panels, runs.groupby("task", sort=False), strict=True):
        for name, method in own.groupby("method", sort=False):
            curve = 100 * np.mean(method["cmc"].tolist(), axis=0)
            axes.plot(range(1, len(curve) + 1), curve, ".-", label=_text(name))
        axes.set(title=_text(task), xlabel="Rank", ylabel="Queries matched (%)", xticks=[1, 5, 10, 15, 20])
        axes.legend(frameon=False, fontsize="small")
    return _png(figure)


def maps(runs: pd.DataFrame, baseline: str) -> bytes:
    """A row of t-SNE panels for each task: circles are the source, plus signs the target, and colours the classes."""
    runs = runs.sort_values(["setting", "task"], kind="stable")
    figure, panels = _panels(len(runs), across=runs["method"].nunique(), size=(3.4, 3.4))
    for axes, run in zip(panels, runs.itertuples(), strict=True):
        points = pd.DataFrame(run.points, columns=["x", "y", "label", "source"])
        colours = colormaps["tab10"](pd.factorize(points["label"], sort=True)[0] % 10)
        source = points["source"].to_numpy()
        axes.scatter("x", "y", 10, data=points[source], facecolors="none", edgecolors=colours[source], linewidths=0.4)
        axes.scatter("x", "y", 10, colours[~source], data=points[~source], marker="+", linewidths=0.5)
        axes.set_title(_text(f"{run.task}, {'input' if run.method == baseline else run.method}"))
        axes.set_axis_off()
    return _png(figure)


def per_class(recalls: pd.DataFrame) -> bytes:
    """Bars of each class's accuracy, side by side for the methods."""
    table = 100 * recalls.pivot_table("accuracy", "class", "method", sort=False).rename(index=_text, columns=_text)
    figure, [axes] = _panels(1, size=(min(4 + table.size / 12, 40), 4))
    table.plot.bar(ax=axes, width=0.85, xlabel="", ylabel="Accuracy (%)", colormap="tab20", legend=False)
    figure.legend(loc="outside right upper", frameon=False, fontsize="small")
    return _png(figure)


def _panels(count: int, across: int = 3, size: tuple[float, float] = (4.8, 3.6)) -> tuple[Figure, list[Any]]:
    columns, rows = min(count, across), math.ceil(count / across)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, i + 1) for i in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _text(name: object) -> str:
    return str(name).replace("$", r"\$")  # A dollar sign would start a formula.


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": "acclimate"})
    return buffer.getvalue()
