"""`acclimate evaluate`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from acclimate.cli.arguments import AsJson, Encoding
from acclimate.cli.printing import say, show_table
from acclimate.report.findings import open_set_line, percent

_CONFUSIONS_SHOWN = 10


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PREDICTIONS", help="A table of id,label.")],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="Class folders, a table of id,label, or a feature file.")],
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Tells which classes are known.  [default: the one beside PREDICTIONS]"),
    ] = None,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions against true labels."""
    from acclimate.api import evaluation

    scores = evaluation.evaluate(predictions, truth, model=model, encoding=encoding)
    for note in scores["notes"]:
        say(note)
    if as_json:
        print(json.dumps(scores))
        return
    print(f"Accuracy {percent(scores['accuracy'])} on {scores['n_scored']} items")
    print(f"Mean class accuracy {percent(scores['mean_class_accuracy'])}")
    if "hos" in scores:
        print(open_set_line(scores))
    names, cells, totals = scores["confusion"]["labels"], scores["confusion"]["cells"], Counter[str]()
    for true, _, count in cells:
        totals[names[true]] += count
    show_table(
        ["Class", "Items", "Accuracy"],
        ([n, totals[n], percent(v)] for n, v in scores["per_class_accuracy"].items()),
    )
    mistakes = [(names[i], names[j], n) for i, j, n in cells if i != j]
    if mistakes:
        show_table(["Confused", "With", "Items"], sorted(mistakes, key=lambda row: -row[2])[:_CONFUSIONS_SHOWN])
