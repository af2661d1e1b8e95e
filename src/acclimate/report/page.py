"""report.html: one file, with no script and nothing to fetch."""

from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from acclimate.report.findings import findings, percent

_LISTED = 20


def render_report(summary: dict[str, Any], predictions: pd.DataFrame) -> str:
    pages = Environment(loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined)
    pages.filters["percent"] = percent
    confidence = predictions.groupby(predictions["label"].map(str))["confidence"].mean()
    source, target = summary["source_counts"], summary["predicted_counts"]
    classes = [
        {
            "name": name,
            "n_source": source.get(name, 0),
            "n_target": target.get(name, 0),
            "source_share": source.get(name, 0) / max(summary["n_source"], 1),
            "target_share": target.get(name, 0) / summary["n_target"],
            "confidence": confidence.get(name),
            "accuracy": summary.get("per_class_accuracy", {}).get(name),
        }
        for name in source | target
    ]
    return pages.get_template("report.html").render(
        summary=summary,
        findings=findings(summary),
        classes=classes,
        largest_share=max(max(row["source_share"], row["target_share"]) for row in classes),
        least_sure=predictions.dropna(subset="confidence").nsmallest(_LISTED, "confidence").to_dict("records"),
    )
