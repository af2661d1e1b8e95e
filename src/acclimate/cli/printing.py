"""What the commands share to print. Results go to standard output, and messages to standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any


def show_table(header: list[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(name, no_wrap=i == 0, overflow="fold") for i, name in enumerate(header)),
        box=None,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)
    console.print("", table)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def printable(text: str) -> str:
    """A file name must not be able to send control codes to the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
