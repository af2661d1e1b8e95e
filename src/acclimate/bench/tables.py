"""A suite's runs as CSV and Markdown tables, and plots."""

from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.bench.grids import by_swept_value, grids
from acclimate.bench.markdown import markdown_table, percent
from acclimate.bench.suite import BASELINE, Suite
from acclimate.bench.trial import CLASSIFICATION, RETRIEVAL
from acclimate.data.tables import as_csv
from acclimate.report import plots
from acclimate.storage.files import write_files

_ROW = ["setting", "method", "swept"]
_HEADINGS = {"accuracy": "Accuracy", "os": "OS", "os_star": "OS*", "unk": "UNK", "hos": "HOS"}
_HEADINGS |= {
    name: name.replace("map", "mAP").replace("rank", "rank ").replace("seen_", "Seen, ") for name in RETRIEVAL
}
_HEADINGS["mean_class_accuracy"] = "Mean of classes"
_NESTED = ["per_class", "history", "cmc", "points"]


def write_results(suite: Suite, runs: pd.DataFrame, out: Path, sweep: str | None) -> str:
    """Write every table and plot, and return the Markdown. A sweep's files have their own names."""
    stem = f"sweep-{sweep}" if sweep else "results"
    runs = runs.reindex(columns=list(dict.fromkeys([*runs, "accuracy", "seconds", *_NESTED])))
    summary, recalls = _summarise(runs), _per_class(runs)
    parts = [f"# {suite.title}", suite.protocol.strip()]
    if suite.groups:
        parts += [by_swept_value(runs, sweep)] if sweep else grids(suite, runs)
    else:
        parts += _by_setting(suite, runs, summary, recalls if suite.per_class and not sweep else None, sweep)
    parts += [
        f"Data: {'; '.join(runs['data'].unique())}. {suite.credit}".strip(),
        f"Versions: {runs['versions'].iloc[0]}.",
    ]
    page = "\n\n".join(parts) + "\n"
    files = {
        f"{stem}.md": page.encode(),
        f"{stem}.csv": as_csv(runs.drop(columns=_NESTED)),
        f"{stem}-summary.csv": as_csv(summary.reset_index()),
        f"{stem}-per-class.csv": as_csv(recalls),
    }
    if sweep:
        files[f"{stem}.png"] = plots.sensitivity(runs, sweep, BASELINE)
    elif (descents := runs[runs["history"].map(lambda h: isinstance(h, list) and len(h) > 1)]).size:
        files["convergence.png"] = plots.convergence(descents)
    if not sweep and len(ranked := runs.dropna(subset="cmc")):
        files["cmc.png"] = plots.cmc(ranked)
    if len(mapped := runs.dropna(subset="points")):
        files["t-sne.png"] = plots.maps(mapped, BASELINE)
    if suite.per_class and not sweep and len(recalls):
        files["per-class.png"] = plots.per_class(recalls)
    write_files({out / name: content for name, content in files.items()})
    return page


def _summarise(runs: pd.DataFrame) -> pd.DataFrame:
    """Means over tasks and seeds. The spread is the standard deviation, over seeds, of the mean over tasks.

    A mean that would leave out a collapsed run is missing too.
    """
    metrics = [name for name in _HEADINGS if name in runs]
    by_seed = (
        runs.groupby([*_ROW, "seed"], sort=False)[metrics].agg(pd.Series.mean, skipna=False).groupby(_ROW, sort=False)
    )
    rows = runs.groupby(_ROW, sort=False)
    facts = rows.agg(
        seconds=("seconds", "mean"),
        n_tasks=("task", "nunique"),
        n_seeds=("seed", "nunique"),
        n_warned=("warnings", lambda texts: int((texts != "").sum())),
        published=("published", "first"),
    )
    return by_seed.agg(pd.Series.mean, skipna=False).join(by_seed.std().add_suffix("_spread")).join(facts)


def _per_class(runs: pd.DataFrame) -> pd.DataFrame:
    records = [
        (run.setting, run.method, run.swept, run.task, name, recall)
        for run in runs.dropna(subset="per_class").itertuples()
        for name, recall in run.per_class.items()
    ]
    table = pd.DataFrame(records, columns=[*_ROW, "task", "class", "accuracy"])
    return table.groupby([*_ROW, "task", "class"], sort=False, as_index=False)["accuracy"].mean()


def _by_setting(
    suite: Suite, runs: pd.DataFrame, summary: pd.DataFrame, recalls: pd.DataFrame | None, sweep: str | None
) -> list[str]:
    parts: list[str] = []
    for name, own in runs.groupby("setting", sort=False):
        setting, rows = suite.settings[str(name)], summary.xs(name, drop_level=False)
        metrics = [m for m in (*CLASSIFICATION[1:], *RETRIEVAL) if m in own and own[m].notna().any()] or ["accuracy"]
        if setting.mean_of_classes and "mean_class_accuracy" in own:
            metrics = ["mean_class_accuracy", "accuracy"]
        by_task = own.groupby([*_ROW, "task"], sort=False)[metrics[0]].agg(pd.Series.mean, skipna=False)
        tasks, n_seeds = list(own["task"].unique()), own["seed"].nunique()
        # A published mean is over all the suite's tasks, at the stated parameters.
        compare = not sweep and tasks == setting.tasks and rows["published"].notna().any()
        means = ["Mean"] if metrics == ["accuracy"] else [_HEADINGS[m] for m in metrics]
        lines = [["Method", *tasks, *means, *["Published"] * int(compare), "Seconds"]]
        for key, row in rows.iterrows():
            cells = [_row_name(key, sweep), *(percent(by_task.get((*key, task))) for task in tasks)]
            cells += [percent(row[m], row[f"{m}_spread"]) for m in metrics]
            cells += [percent((row["published"] or float("nan")) / 100)] * int(compare)
            lines.append([*cells, "" if pd.isna(row["seconds"]) else f"{row['seconds']:.2f}"])
        seeds = "Seed 0." if n_seeds == 1 else f"Seeds 0 to {n_seeds - 1}; ± is the standard deviation over them."
        seeds += " Deep methods are trained end to end; the others get frozen features." * setting.finetune
        parts += [f"## {setting.title}"] * bool(setting.title)
        parts += [
            f"{_HEADINGS[metrics[0]]} in % for each task. {seeds} Seconds are for one fit and prediction.",
            markdown_table(lines),
        ]
        if warned := [f"{_row_name(key, sweep)} ({int(n)})" for key, n in rows["n_warned"].items() if n]:
            parts.append(f"Runs with a warning, which the CSV file gives: {', '.join(warned)}.")
        if compare and suite.published_by:
            parts.append(f"Published: {suite.published_by}")
    if recalls is not None and len(recalls):
        table = recalls.pivot_table("accuracy", _ROW, "class", sort=False)
        table = table[sorted(table, key=lambda name: (len(name), name) if name.isdecimal() else (99, name))]
        lines = [[_row_name(key, None), *map(percent, row)] for key, row in table.iterrows()]
        parts += ["## Accuracy of each class, in %, over all tasks", markdown_table([["Method", *table], *lines])]
    return parts


def _row_name(key: Any, sweep: str | None) -> str:
    _, method, value = key
    return method + " (no adaptation)" * (method == BASELINE) + (f", {sweep}={value}" if value else "")
