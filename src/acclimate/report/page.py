"""report.html: one file, with nothing to fetch. Also the summary that a notebook shows."""

from collections import Counter
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from acclimate.report import findings

_CLASSES_IN_MATRIX = 100


def render_report(summary: dict[str, Any], evidence: dict[str, Any], review_command: str) -> str:
    shares = [share for row in evidence["classes"] for share in (row["source_share"], row["target_share"])]
    values = evidence | _confusion(summary) | {"largest_share": max(shares), "review_command": review_command}
    return render("report.html", summary, **values)


def render_card(summary: dict[str, Any]) -> str:
    return render("card.html", summary)


def render(template: str, summary: dict[str, Any], package: str = "acclimate.report", **values: Any) -> str:
    """A template of another `package` may include the report's own."""
    return _environment(package).get_template(template).render(summary=summary, say=findings, **values)


@cache
def _environment(package: str) -> Environment:
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("acclimate.report")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["percent"] = findings.percent
    return pages


def _confusion(summary: dict[str, Any]) -> dict[str, Any]:
    confusion = summary.get("confusion", {"labels": [], "cells": []})
    names, totals = confusion["labels"], Counter[int]()
    for true, _, count in confusion["cells"]:
        totals[true] += count
    cells = [{"true": i, "predicted": j, "count": n, "share": n / totals[i]} for i, j, n in sorted(confusion["cells"])]
    mistakes = sorted((cell for cell in cells if cell["true"] != cell["predicted"]), key=lambda cell: -cell["count"])
    return {"scored_names": names, "cells": cells if len(names) <= _CLASSES_IN_MATRIX else [], "mistakes": mistakes[:8]}
