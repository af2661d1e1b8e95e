"""A suite's runs as tables in CSV, Markdown and LaTeX, and as plots."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from acclimate.benchmark.grids import by_swept_value, grids
from acclimate.benchmark.suite import Setting, Suite
from acclimate.benchmark.trial import CLASSIFICATION, RETRIEVAL
from acclimate.benchmark.typesetting import Page, Table, as_latex, as_markdown, percent
from acclimate.data.tables import as_csv
from acclimate.methods.table import BASELINE
from acclimate.report import plots
from acclimate.scores.significance import wilcoxon
from acclimate.storage.files import write_files

_ROW = ["setting", "method", "swept"]
_HEADINGS = {"accuracy": "Accuracy", "os": "OS", "os_star": "OS*", "unk": "UNK", "hos": "HOS"}
_HEADINGS |= {
    name: name.replace("map", "mAP").replace("rank", "rank ").replace("seen_", "Seen, ") for name in RETRIEVAL
}
_HEADINGS["mean_class_accuracy"] = "Mean of classes"
_NESTED = ["per_class", "history", "cmc", "points"]


@dataclass(frozen=True, eq=False, repr=False)
class Benchmark:
    """What `bench` returns. Printing it gives the tables.

    Attributes
    ----------
    summary
        A DataFrame with a row for each setting and method: the means, their spread, and `p`. Scores are fractions.
    runs
        A DataFrame with a row for each fit.
    markdown
        The content of results.md.
    latex
        The same tables for LaTeX's booktabs package.
    folder
        Where the tables and plots lie.

    Examples
    --------
    >>> import numpy as np, pathlib
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> np.savez("S.npz", X=Xs, y=ys); np.savez("T.npz", X=Xt, y=yt)
    >>> text = 'title = "Blobs"\\nprotocol = ""\\ndomains = { S.path = "S.npz", T.path = "T.npz" }'
    >>> _ = pathlib.Path("blobs.toml").write_text(text)
    >>> acclimate.bench("blobs.toml", data=".").runs["task"].tolist()
    ['S>T', 'T>S']
    """

    summary: pd.DataFrame
    runs: pd.DataFrame
    markdown: str
    latex: str
    folder: Path

    def __repr__(self) -> str:
        return self.markdown


def write_results(suite: Suite, finished: pd.DataFrame, out: Path, sweep: str | None, against: str) -> Benchmark:
    """Write every table and plot. A sweep's files have their own names."""
    stem = f"sweep-{sweep}" if sweep else "results"
    finished = finished.reindex(columns=list(dict.fromkeys([*finished, "accuracy", "seconds", *_NESTED])))
    runs = _with_gaps(finished)
    summary, recalls = _summarise(runs, finished), _per_class(runs)
    summary["p"] = _tested(suite, runs, against)
    parts: Page = [f"# {suite.title}", suite.protocol.strip()]
    if suite.groups:
        parts += [by_swept_value(runs, sweep)] if sweep else grids(suite, runs)
    else:
        parts += _by_setting(suite, runs, summary, recalls if suite.per_class and not sweep else None, sweep, against)
    parts += [
        f"Data: {'; '.join(finished['data'].unique())}. {suite.credit}".strip(),
        f"Versions: {runs['versions'].iloc[0]}.",
    ]
    found = Benchmark(summary.reset_index(), finished.drop(columns=_NESTED), as_markdown(parts), as_latex(parts), out)
    files = {
        f"{stem}.md": found.markdown.encode(),
        f"{stem}.tex": found.latex.encode(),
        f"{stem}.csv": as_csv(found.runs),
        f"{stem}-summary.csv": as_csv(found.summary),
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
    return found


def _with_gaps(runs: pd.DataFrame) -> pd.DataFrame:
    """An empty run for each task that a row lacks, so that no two means are over different tasks."""
    wanted = runs[[*_ROW, "seed"]].drop_duplicates().merge(runs[["setting", "task"]].drop_duplicates())
    gaps = wanted.merge(runs[[*wanted]], how="left", indicator=True).query("_merge == 'left_only'")[[*wanted]]
    return pd.concat([runs, gaps], ignore_index=True) if len(gaps) else runs


def _metrics(setting: Setting, runs: pd.DataFrame) -> list[str]:
    """Those that a setting's table shows; each task's cell has the first."""
    if setting.mean_of_classes and "mean_class_accuracy" in runs:
        return ["mean_class_accuracy", "accuracy"]
    return [m for m in (*CLASSIFICATION[1:], *RETRIEVAL) if m in runs and runs[m].notna().any()] or ["accuracy"]


def _tested(suite: Suite, runs: pd.DataFrame, against: str) -> pd.Series:
    """Each row's p against that one. Seeds of one task are not independent trials, so they pair only a lone task."""
    found = {}
    for (name, method, swept), own in runs.groupby(_ROW, sort=False):
        everyone = runs[runs["setting"] == name]
        other = everyone[(everyone["method"] == against) & everyone["swept"].isin(["", swept])]
        metric = _metrics(suite.settings[name], everyone)[0]
        pairs = own.merge(other, on=["task", "seed"]).set_index(["task", "seed"])[[f"{metric}_x", f"{metric}_y"]]
        tested = method != against and len(pairs) and pairs.notna().all(axis=None)
        pairs = pairs.groupby("task" if own["task"].nunique() > 1 else "seed").mean()
        found[name, method, swept] = wilcoxon(*pairs.to_numpy().T) if tested else float("nan")
    return pd.Series(found).rename_axis(_ROW)


def _summarise(runs: pd.DataFrame, finished: pd.DataFrame) -> pd.DataFrame:
    """Means over tasks and seeds. The spread is the standard deviation, over seeds, of the mean over tasks.

    A mean that would leave out a collapsed run is missing too.
    """
    metrics = [name for name in _HEADINGS if name in runs]
    by_seed = (
        runs.groupby([*_ROW, "seed"], sort=False)[metrics].agg(pd.Series.mean, skipna=False).groupby(_ROW, sort=False)
    )
    facts = finished.groupby(_ROW, sort=False).agg(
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
    suite: Suite,
    runs: pd.DataFrame,
    summary: pd.DataFrame,
    recalls: pd.DataFrame | None,
    sweep: str | None,
    against: str,
) -> Page:
    parts: Page = []
    for name, own in runs.groupby("setting", sort=False):
        setting, rows = suite.settings[str(name)], summary.xs(name, drop_level=False)
        metrics = _metrics(setting, own)
        by_task = own.groupby([*_ROW, "task"], sort=False)[metrics[0]]
        task_means, task_spreads = by_task.agg(pd.Series.mean, skipna=False), by_task.std()
        tasks, n_seeds = list(own["task"].unique()), own["seed"].nunique()
        # A published mean is over all the suite's tasks, at the stated parameters.
        compare = not sweep and tasks == setting.tasks and rows["published"].notna().any()
        means = ["Mean"] if metrics == ["accuracy"] else [_HEADINGS[m] for m in metrics]
        lines = [["Method", *tasks, *means, *["Published"] * int(compare), "p", "Seconds"]]
        for key, row in rows.iterrows():
            cells = [
                _row_name(key, sweep),
                *(percent(task_means[*key, task], task_spreads[*key, task]) for task in tasks),
            ]
            cells += [percent(row[m], row[f"{m}_spread"]) for m in metrics]
            cells += [percent((row["published"] or float("nan")) / 100)] * int(compare)
            cells += ["" if pd.isna(row["p"]) else f"{row['p']:.2g}"]
            lines.append([*cells, "" if pd.isna(row["seconds"]) else f"{row['seconds']:.2f}"])
        seeds = "Seed 0." if n_seeds == 1 else f"Seeds 0 to {n_seeds - 1}; ± is the standard deviation over them."
        seeds += " Deep methods are trained end to end; the others get frozen features." * setting.finetune
        parts += [f"## {setting.title}"] * bool(setting.title)
        parts += [
            f"{_HEADINGS[metrics[0]]} in % for each task. {seeds} Seconds are for one fit and prediction. "
            f"p is from Wilcoxon's signed-rank test against {against}, over the {'tasks' if tasks[1:] else 'seeds'}.",
            Table(lines),
        ]
        if warned := [f"{_row_name(key, sweep)} ({int(n)})" for key, n in rows["n_warned"].items() if n]:
            parts.append(f"Runs with a warning, which the CSV file gives: {', '.join(warned)}.")
        if compare and suite.published_by:
            parts.append(f"Published: {suite.published_by}")
    if recalls is not None and len(recalls):
        table = recalls.pivot_table("accuracy", _ROW, "class", sort=False)
        table = table[sorted(table, key=lambda name: (len(name), name) if name.isdecimal() else (99, name))]
        lines = [[_row_name(key, None), *map(percent, row)] for key, row in table.iterrows()]
        parts += ["## Accuracy of each class, in %, over all tasks", Table([["Method", *table], *lines])]
    return parts


def _row_name(key: Any, sweep: str | None) -> str:
    _, method, value = key
    return method + " (no adaptation)" * (method == BASELINE) + (f", {sweep}={value}" if value else "")
