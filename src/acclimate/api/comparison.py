"""Several methods on the user's own data, side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from acclimate.api.adaptation import adapt
from acclimate.api.result import Result
from acclimate.api.values import listed
from acclimate.errors import CollapseError, InputError
from acclimate.methods.making import as_method, by_name, check_preset, has_preset
from acclimate.methods.table import BASELINE
from acclimate.report.findings import percent
from acclimate.scores.significance import LEVEL, holm, mcnemar


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns.

    Attributes
    ----------
    table
        A row for each method: its `estimate` of accuracy between `low` and `high`, how many items it `rejected`, and
        its `seconds`; and `accuracy` and `hos` where the target's labels allow.
    agreement
        For each pair of methods, the share of the items that get the same label.
    best
        The method that the evidence puts above every other, or None.
    verdict
        That finding as a sentence.
    results
        Each method's `Result`.
    collapsed
        For each method whose training collapsed, the reason. It has no row.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> acclimate.compare((Xs, ys), Xt, methods=["coral"]).table.index.tolist()
    ['source-only', 'coral']
    """

    table: pd.DataFrame
    agreement: pd.DataFrame
    best: str | None
    verdict: str
    results: dict[str, Result]
    collapsed: dict[str, str]

    def __repr__(self) -> str:
        return f"{self.table.round(3)}\n\n{self.verdict}"


def compare(source: Any, target: Any, *, methods: Any, preset: str | None = None, **options: Any) -> Comparison:
    """Adapt with each of several methods, and say whether the evidence ranks them. The cache embeds an image once.

    Parameters
    ----------
    source
        As in `adapt`.
    target
        As in `adapt`.
    methods
        A list of names, "package.module:Class" and estimators with skada's convention, or a dict that names each. No
        adaptation is always run.
    preset
        "paper" runs the methods that have a preset with it.
    **options
        Any of `adapt`'s but `method`, `params` and `out`. `unknown="yes"` reaches the methods that can reject.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> comparison = acclimate.compare((Xs, ys), (Xt, yt), methods=["sa", acclimate.TCA(n_components=4)])
    >>> bool(comparison.agreement.loc["sa", "tca"] > 0.9)
    True
    """
    for name in {"method", "params", "out"} & set(options):
        raise InputError(f"compare takes no {name}. Give estimators as `methods`, and save one of its `results`.")
    named = {BASELINE: BASELINE} | by_name(listed(methods))
    check_preset(preset, [*named.values()])
    estimators = {name: as_method(method) for name, method in named.items()}
    results, collapsed = {}, {}
    for name, method in named.items():
        own: dict[str, Any] = {"method": method, "preset": preset if has_preset(method) else None}
        if options.get("unknown") == "yes" and "unknown" not in estimators[name].takes:
            own["unknown"] = "auto"
        try:
            results[name] = adapt(source, target, **options | own)
        except CollapseError as error:
            collapsed[name] = str(error)
    table = pd.DataFrame.from_dict({name: _figures(result.summary) for name, result in results.items()}, "index")
    verdict = _by_scores(results) if "accuracy" in table else _by_estimates(table)
    return Comparison(table.rename_axis("method"), _agreement(results), *verdict, results, collapsed)


def _figures(summary: dict[str, Any]) -> dict[str, float]:
    estimate = summary["estimated_accuracy"]
    figures = {"estimate": np.nan if estimate["value"] is None else estimate["value"]}
    figures |= {"low": estimate["low"], "high": estimate["high"]}
    figures |= {name: summary[name] for name in ("accuracy", "hos") if name in summary}
    return figures | {"rejected": summary["n_unknown"], "seconds": summary["seconds"]["fit"]}


def _agreement(results: dict[str, Result]) -> pd.DataFrame:
    """Of the items that could be read, and that the user did not label."""
    first = next(iter(results.values())).predictions
    rows = (first["note"] == "") & (~first["given"] | first["given"].all())
    labels = {name: result.predictions["label"][rows].astype(str) for name, result in results.items()}
    return pd.DataFrame({a: {b: (labels[a] == labels[b]).mean() for b in labels} for a in labels})


def _by_scores(results: dict[str, Result]) -> tuple[str | None, str]:
    correct = pd.DataFrame({name: result.correct for name, result in results.items()}).dropna().astype(bool)
    first = str(correct.mean().idxmax())
    others = correct.drop(columns=first)
    # The first was picked for its score, so every pair counts as tested.
    p = holm([mcnemar(correct[first], others[name]) for name in others], len(results) * (len(results) - 1) // 2)
    basis = f"on the {len(correct)} scored items"
    if close := [name for name, value in zip(others, p, strict=True) if value > LEVEL]:
        return None, f"The evidence cannot rank them: {basis}, {first} is not clearly above {', '.join(close)}."
    return first, f"{first} is the most accurate {basis}, by more than chance explains."


def _by_estimates(table: pd.DataFrame) -> tuple[str | None, str]:
    """An estimate speaks only of accepted items, so what a method rejects counts against it."""
    first = str(table["low"].idxmax())
    others, low = table.drop(index=first), table.at[first, "low"]
    if (others["high"] < low).all() and (others["rejected"] >= table.at[first, "rejected"]).all():
        return first, f"{first} is probably the most accurate: its range starts at {percent(low)}, above the others."
    return None, (
        "The evidence cannot rank them: no method's range lies above all the others with as few items rejected. "
        "An audit narrows the ranges, and a labelled target gives scores."
    )
