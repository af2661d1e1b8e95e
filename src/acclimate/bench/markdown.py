"""Cells and tables in Markdown."""

from typing import Any

import pandas as pd


def percent(value: Any, spread: Any = None) -> str:
    return "" if pd.isna(value) else f"{100 * value:.1f}" + ("" if pd.isna(spread) else f" ± {100 * spread:.1f}")


def markdown_table(lines: list[list[str]]) -> str:
    rule = ["---", *["--:"] * (len(lines[0]) - 1)]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in [lines[0], rule, *lines[1:]]
    )
