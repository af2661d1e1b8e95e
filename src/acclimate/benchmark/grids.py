"""For a suite with groups of tasks: a table for each setting, with the groups side by side."""

import pandas as pd

from acclimate.benchmark.suite import Suite
from acclimate.benchmark.typesetting import Page, Table, percent
from acclimate.methods.table import BASELINE

_ROWS_TO_JUDGE = 100


def grids(suite: Suite, runs: pd.DataFrame) -> Page:
    parts: Page = []
    scopes = runs["setting"].str.partition("/")
    runs = runs.assign(name=scopes[0], group=scopes[2])
    for name, own in runs.groupby("name", sort=False):
        setting, groups = suite.settings[own["setting"].iloc[0]], [*own["group"].unique(), "Mean"]
        metric = "hos" if "hos" in own and own["hos"].notna().any() else "accuracy"
        means = own.groupby(["method", "group"], sort=False)[metric].agg(pd.Series.mean, skipna=False)
        lines = {m + " (no adaptation)" * (m == BASELINE): _with_mean(means[m]) for m in own["method"].unique()}
        if setting.goals:
            lines["Goal"] = pd.Series(setting.goals).map("{:g}".format)
        lines |= _about_the_first_method(own, metric) | _about_starts(own)
        cells = [[title, *(line.get(group, "") for group in groups)] for title, line in lines.items()]
        heading = "HOS in %" if metric == "hos" else "Accuracy in %"
        parts += [f"## {setting.title or name}", Table([[heading, *groups], *cells])]
    judged = runs.dropna(subset="low") if "low" in runs else runs[:0]
    for method, own in judged.groupby("method", sort=False):
        whose = f": {method}" * (judged["method"].nunique() > 1)
        parts += [f"## The accuracy estimate and the confidence{whose}", *_trust(own)]
    return parts


def _with_mean(by_group: pd.Series) -> pd.Series:
    return pd.concat([by_group, pd.Series({"Mean": by_group.mean(skipna=False)})]).map(percent)


def by_swept_value(runs: pd.DataFrame, parameter: str) -> Table:
    """Each group counts once in the mean."""
    runs = runs[runs["swept"] != ""].assign(group=lambda own: own["setting"].str.partition("/")[2])
    means = runs.pivot_table("accuracy", ["swept", "method"], "group", sort=False)
    lines = [[*key, *map(percent, [*row, row.mean()])] for key, row in means.iterrows()]
    return Table([[parameter, "Accuracy in %", *means, "Mean"], *lines])


def _trust(runs: pd.DataFrame) -> Page:
    def line(name: str, own: pd.DataFrame) -> list[str]:
        truth = own["accepted_accuracy"]
        figures = (
            truth.between(own["low"], own["high"]).mean(),
            (own["low"] - truth).max(),
            (own["high"] - own["low"])[truth >= 0.9].median(),
            own["estimate"].notna().mean(),
            (own["estimate"].astype(float) - truth).abs().mean(),
        )
        return [name, str(len(own)), *map(percent, figures), f"{own['ece'].mean():.3f}"]

    blind = runs[~runs["with_labels"].astype(bool)]
    sets = [*blind.groupby("group", sort=False), ("All", blind), *runs.drop(blind.index).groupby("name", sort=False)]
    heading = ["", "Runs", "Covered, %", "Worst overclaim", "Median width from 90% up", "Given, %", "Mean error", "ECE"]
    return [Table([heading, *(line(str(name), own) for name, own in sets if len(own))])]


def _about_starts(runs: pd.DataFrame) -> dict[str, pd.Series]:
    titles = {
        "watched_recall": "recall of the watched class",
        "asks_for_labels": "runs that ask for labels",
        "megabytes_halfway": "MB halfway through the updates",
        "megabytes": "MB",
    }
    lines = {}
    for column in (column for column in titles if column in runs):
        for name, own in runs.dropna(subset=column).groupby("method", sort=False):
            means = own[column].astype(float).groupby(own["group"]).mean()
            if means.any():
                lines[f"{name}, {titles[column]}"] = (
                    means.map("{:.1f}".format) if "mega" in column else _with_mean(means)
                )
    return lines


def _about_the_first_method(runs: pd.DataFrame, metric: str) -> dict[str, pd.Series]:
    others = runs["method"][runs["method"] != BASELINE]
    if others.empty:
        return {}
    name = others.iloc[0]
    first, baseline = (
        runs[runs["method"] == method].set_index(["group", "task", "seed"]) for method in (name, BASELINE)
    )
    lines = {}
    if "fitted_accuracy" in first and first["fitted_accuracy"].notna().any():
        lines[f"{name}, on the rows of its fit"] = first["fitted_accuracy"].groupby("group").mean().map(percent)
    if metric == "hos":
        lines[f"{name}, unknown items found"] = _with_mean(first["unk"].groupby("group").mean())
    if "rejected" in first and first["rejected"].any():
        lines[f"{name}, known items rejected"] = _with_mean(first["rejected"].groupby("group").mean())
    if metric == "accuracy":
        gains = (first[metric] - baseline[metric]).reindex(first.index)[first["n_scored"] >= _ROWS_TO_JUDGE]
        if len(gains):
            lines[f"{name}'s least gain, in runs of 100 rows or more"] = gains.groupby("group").min().map(percent)
    ratio = first["seconds"].groupby("group").sum() / baseline["seconds"].groupby("group").sum()
    return lines | {f"{name}'s time, over no adaptation's": ratio.dropna().map("{:.1f}".format)}
