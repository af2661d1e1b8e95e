"""Cells and tables, in Markdown and in LaTeX."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", ">": r"$\rightarrow$", "<": "$<$", "[": "{[}", "*": "{*}", "\n": " ", "\r": " "}
)


@dataclass(frozen=True)
class Table:
    lines: list[list[str]]  # the heading first

    def __str__(self) -> str:
        heading, *rows = self.lines
        rule = ["---", *["--:"] * (len(heading) - 1)]
        return "\n".join(
            "| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in [heading, rule, *rows]
        )

    def latex(self) -> str:
        """For the booktabs package."""
        heading, *rows = (" & ".join(cell.translate(_LATEX) for cell in line) + r" \\" for line in self.lines)
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.lines[0]) - 1)}}}"
        return "\n".join([begin, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


Page = list[str | Table]


def percent(value: Any, spread: Any = None) -> str:
    return "" if pd.isna(value) else f"{100 * value:.1f}" + ("" if pd.isna(spread) else f" ± {100 * spread:.1f}")


def as_markdown(page: Page) -> str:
    return "\n\n".join(map(str, page)) + "\n"


def as_latex(page: Page) -> str:
    """The tables, with the text between them as comments."""
    parts = (
        part.latex() if isinstance(part, Table) else "\n".join(f"% {line}" for line in part.splitlines())
        for part in page
    )
    return "\n\n".join(parts) + "\n"
