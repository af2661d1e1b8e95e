"""report.html: one file, with nothing to fetch. Also the summary that a notebook shows."""

from collections import Counter
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from acclimate.report import findings

_CLASSES_IN_MATRIX = 100


def render_report(summary: dict[str, Any], evidence: dict[str, Any], command: str | None) -> str:
    if panel := evidence["panel"]:
        asked = zip(panel["asked"], panel["choices"], strict=True)
        items = [{"id": item.id, "picture": item.picture, "choices": choices} for item, choices in asked]
        panel = {name: panel[name] for name in ("key", "classes", "given", "hashes")}
        panel |= {"items": items, "command": command}
    shares = [share for row in evidence["classes"] for share in (row["source_share"], row["target_share"])]
    return _render(
        "report.html", summary, **evidence | {"panel": panel}, largest_share=max(shares), **_confusion(summary)
    )


def render_card(summary: dict[str, Any]) -> str:
    return _render("card.html", summary)


def _confusion(summary: dict[str, Any]) -> dict[str, Any]:
    confusion = summary.get("confusion", {"labels": [], "cells": []})
    names, totals = confusion["labels"], Counter[int]()
    for true, _, count in confusion["cells"]:
        totals[true] += count
    cells = [{"true": i, "predicted": j, "count": n, "share": n / totals[i]} for i, j, n in confusion["cells"]]
    mistakes = sorted((cell for cell in cells if cell["true"] != cell["predicted"]), key=lambda cell: -cell["count"])
    return {"scored_names": names, "cells": cells if len(names) <= _CLASSES_IN_MATRIX else [], "mistakes": mistakes[:8]}


def _render(template: str, summary: dict[str, Any], **values: Any) -> str:
    loader = PackageLoader(__package__, "templates")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters["percent"] = findings.percent
    return pages.get_template(template).render(summary=summary, say=findings, **values)
