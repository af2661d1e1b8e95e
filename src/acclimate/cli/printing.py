"""What the commands print. Results go to standard output, and messages to standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from rich.console import Console
from rich.table import Column, Table

from acclimate.report.findings import count, findings, open_set_line, percent

if TYPE_CHECKING:
    import pandas as pd

    from acclimate.workflow.feature_file import Written
    from acclimate.workflow.matching import Matches

_CONFUSIONS_SHOWN = 10


def show_summary(summary: dict[str, Any], out: Path) -> None:
    for heading, text in [*findings(summary), ("Results", f"in {out}; start with {_first_to_open(out)}")]:
        print(_printable(f"{heading:<10} {text}"))


def write_predictions(tables: Iterable["pd.DataFrame"], out: Path | None) -> None:
    from acclimate.data.tables import as_csv
    from acclimate.files import write_files

    counts: list[int] = []

    def write(file: BinaryIO) -> None:
        for table in tables:
            file.write(as_csv(table, header=not counts))
            failed = table[table["note"] != ""]
            for item, reason in zip(failed["id"], failed["note"], strict=True):
                _say(f"Could not read {item}: {reason}")
            counts.append(len(table) - len(failed))

    write_files({out: write}) if out else write(sys.stdout.buffer)
    _say(f"Classified {sum(counts)} items" + (f"; wrote {out}" if out else ""))


def show_embedded(written: "Written", out: Path) -> None:
    for item, reason in written.skipped:
        _say(f"Left out {item}: {reason}")
    _say(f"Wrote {len(written.ids)} rows of {written.width} features to {out}; {written.n_cached} came from the cache")


def show_cache() -> None:
    from acclimate.cache import cache_folder, cached_files, size_limit

    sizes = {path: facts.st_size for path, facts in cached_files().items()}
    print(_printable(f"{'Folder':<12} {cache_folder()}"))
    for kind in ("features", "checkpoints"):
        own = [size for path, size in sizes.items() if path.parent.name == kind]
        print(f"{kind.capitalize():<12} {sum(own) / 1e6:,.1f} MB in {count(len(own), 'file')}")
    print(f"{'Limit':<12} {size_limit() / 1e9:g} GB, set by ACCLIMATE_CACHE_GB")


def show_matches(matches: "Matches", written: list[Path], *, as_json: bool) -> None:
    for item, reason in matches.skipped:
        _say(f"Could not read {item}: {reason}")
    _say(f"Wrote {' and '.join(map(str, written))}")
    if as_json:
        print(json.dumps(matches.scores))
    elif scores := matches.scores:
        ranks = ", ".join(f"rank {rank} {percent(scores['cmc'][rank - 1])}" for rank in (1, 5, 10, 20))
        print(f"mAP {percent(scores['map'])} on {scores['n_scored']} queries whose label is in the gallery")
        print(f"CMC {ranks}")


def show_scores(scores: dict[str, Any], *, as_json: bool) -> None:
    for note in scores["notes"]:
        _say(note)
    if as_json:
        print(json.dumps(scores))
        return
    print(f"Accuracy {percent(scores['accuracy'])} on {scores['n_scored']} items")
    print(f"Mean class accuracy {percent(scores['mean_class_accuracy'])}")
    if "hos" in scores:
        print(open_set_line(scores))
    names, counts = scores["confusion"]["labels"], scores["confusion"]["counts"]
    totals = dict(zip(names, map(sum, counts), strict=True))
    show_table(
        ["Class", "Items", "Accuracy"],
        ([n, totals[n], percent(v)] for n, v in scores["per_class_accuracy"].items()),
    )
    mistakes = [(names[i], names[j], n) for i, row in enumerate(counts) for j, n in enumerate(row) if n and i != j]
    if mistakes:
        show_table(["Confused", "With", "Items"], sorted(mistakes, key=lambda row: -row[2])[:_CONFUSIONS_SHOWN])


def show_methods() -> None:
    from acclimate.methods.table import METHODS, make_method

    rows = []
    for name, entry in METHODS.items():
        method = make_method(name)
        rows.append([name, entry.use, method.label_use, "yes" if method.can_reject else "no", entry.cost])
    show_table(["Method", "When to use it", "Target labels", "Rejects", "Time"], rows)


def show_backbones() -> None:
    from acclimate.backbones.table import BACKBONES

    rows = [[name, entry.use, entry.width, entry.size, entry.licence] for name, entry in BACKBONES.items()]
    show_table(["Backbone", "When to use it", "Features", "Pixels", "Licence"], rows)
    print("\nAny Hugging Face id or local model folder also works.")


def show_table(header: list[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(
        *(Column(name, no_wrap=i == 0, overflow="fold") for i, name in enumerate(header)),
        box=None,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*(_printable(str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)
    console.print("", table)


def _first_to_open(out: Path) -> str:
    return "report.html" if (out / "report.html").exists() else "predictions.csv"


def _say(message: str) -> None:
    print(_printable(message), file=sys.stderr)


def _printable(text: str) -> str:
    """A file name must not be able to send control codes to the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
