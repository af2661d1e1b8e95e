"""The result in plain sentences, for both the terminal and the page."""

from typing import Any


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def open_set_line(scores: dict[str, Any]) -> str:
    names = {"os": "OS", "os_star": "OS*", "unk": "UNK", "hos": "HOS"}
    return ", ".join(f"{name} {percent(scores[key])}" for key, name in names.items())


def findings(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """Pairs of a heading and a sentence: what was read, what was done, and how well it went."""
    n_skipped, estimate = len(summary["skipped"]), summary["estimated_accuracy"]
    n_classes, sources = len(summary["source_counts"]), ", ".join(summary["sources"])
    source = f"{summary['n_source']} items in {n_classes} classes, from {sources}"
    lines = [
        ("Source", source if sources else f"a saved network of {len(summary['classes'])} classes, with no data"),
        ("Target", f"{summary['n_target']} items, from {summary['target']}"),
    ]
    if n_skipped:
        first = summary["skipped"][0]
        lines.append(("Skipped", f"{n_skipped}, such as {first['id']} ({first['reason']}); all are in summary.json"))
    if summary["n_images"]:
        lines.append(
            (
                "Features",
                f"{summary['backbone']}; {summary['n_cached']} of {summary['n_images']} images came from the cache",
            )
        )
    with_labels = f", with {summary['n_labelled']} target labels" if summary["n_labelled"] else ""
    lines.append(("Method", summary["method"] + ", end to end" * summary["finetuned"] + with_labels))
    lines += [("Found", finding) for finding in summary["findings"]]
    if summary["n_unknown"]:
        lines.append(("Unknown", f"{summary['n_unknown']} target items belong to no known class"))
    if (estimate["low"], estimate["high"]) == (0, 1):
        lines.append(("Estimate", "none: accuracy cannot be judged here without target labels"))
    else:
        among = " among accepted items" if summary["n_unknown"] else ""
        span = f"{estimate['low']:.0%} to {estimate['high']:.0%}"
        lines.append(
            (
                "Estimate",
                f"about {estimate['value']:.0%} correct{among} ({span}); a rough guess, made without target labels",
            )
        )
    if "accuracy" in summary:
        text = f"{percent(summary['accuracy'])} with {summary['method']}"
        if "baseline_accuracy" in summary:
            text += f", {percent(summary['baseline_accuracy'])} without adaptation"
            text += " or fine-tuning" * (summary["finetuned"] and bool(sources))
        lines.append(("Accuracy", text))
        if "hos" in summary:
            lines.append(("Open set", open_set_line(summary)))
        lines.append(("Scored on", f"{summary['n_scored']} labels found in the target, which were never fitted on"))
    return lines + [("Note", note) for note in summary["notes"]]
