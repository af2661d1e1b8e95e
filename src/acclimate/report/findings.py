"""The result in plain sentences, for the terminal, the page and notebooks."""

from typing import Any

from acclimate.errors import some

Summary = dict[str, Any]
_GOOD_ENOUGH = 0.97


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def count(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"


def open_set_line(scores: Summary) -> str:
    names = {"os": "OS", "os_star": "OS*", "unk": "UNK", "hos": "HOS"}
    return ", ".join(f"{name} {percent(scores[key])}" for key, name in names.items())


def verdict(summary: Summary) -> str:
    if "accuracy" in summary:
        text = f"{percent(summary['accuracy'])} of the target is classified correctly"
        if "baseline_accuracy" in summary:
            text += f", against {percent(summary['baseline_accuracy'])} without adaptation"
        return text
    if summary["estimate_basis"] in ("none", "weak"):
        return "The target is classified, but how well cannot be judged without a few labels"
    accepted = "accepted " * bool(summary["n_unknown"])
    return f"An estimated {summary['estimated_accuracy']['value']:.0%} of the {accepted}target is classified correctly"


def estimate(summary: Summary) -> str:
    basis, (value, low, high) = summary["estimate_basis"], summary["estimated_accuracy"].values()
    span, among = f"{low:.0%} to {high:.0%}", " among accepted items" * bool(summary["n_unknown"])
    if basis == "none":
        return "none: accuracy cannot be judged here, and confidence is not calibrated"
    if basis == "weak":
        return f"anywhere from {span} correct{among}: the shift is too large to judge without more labels"
    made = "checked on your labels, each left out of a fit" if basis == "labels" else "if no item is of another class"
    return f"about {value:.0%} correct{among} (90% interval {span}), {made}"


def shift(summary: Summary) -> str | None:
    if (size := summary["shift"]) is None:
        return None
    word = "small" if size < 0.25 else "moderate" if size < 0.7 else "large"
    return f"{word}: the target lies {size:.2f} times as far from the source as one class does from another"


def problems(summary: Summary) -> list[str]:
    found = []
    if skipped := summary["skipped"]:
        found.append(f"{count(len(skipped), 'item')} skipped, such as {skipped[0]['id']} ({skipped[0]['reason']})")
    if summary["n_unknown"]:
        found.append(f"{count(summary['n_unknown'], 'target item')} of no known class")
    if absent := summary["absent_classes"]:
        found.append(f"{count(len(absent), 'class seems', 'classes seem')} absent from the target: {some(absent, 3)}")
    if summary["n_duplicates"]:
        leaked = f"; {count(summary['n_leaked'], 'target item is', 'target items are')} also in the source"
        found.append(count(summary["n_duplicates"], "duplicate") + leaked * bool(summary["n_leaked"]))
    if suspects := summary["suspect_labels"]:
        first = suspects[0]
        example = f"{first['id']}, which looks like {first['looks_like']}"
        found.append(f"{count(summary['n_suspect_labels'], 'source label')} may be wrong, such as {example}")
    return found


def next_step(summary: Summary) -> str:
    if not summary["sources"]:
        return "Check some predictions by eye: with no source data, nothing else can."
    if summary["estimate_basis"] != "none" and summary["estimated_accuracy"]["low"] >= _GOOD_ENOUGH:
        return "Use the model: labels would add little."
    number = min(max(30, len(summary["classes"])), summary["n_target"] - summary["n_labelled"])
    if not number:
        return "Use the model: every item is labelled."
    return f"Label the first {count(number, 'item')} of to-label.csv, or in the report, and run again with --labels."


def what_was_run(summary: Summary) -> list[tuple[str, str]]:
    source = f"{summary['n_source']} items in {len(summary['source_counts'])} classes, from "
    saved = f"a saved network of {len(summary['classes'])} classes, with no data"
    lines = [
        ("Source", source + ", ".join(summary["sources"]) if summary["sources"] else saved),
        ("Target", f"{summary['n_target']} items, from {summary['target']}"),
    ]
    if summary["n_images"]:
        cached = f"{summary['n_cached']} of {summary['n_images']} images came from the cache"
        lines.append(("Features", f"{summary['backbone']}; {cached}"))
    with_labels = f", with {count(summary['n_labelled'], 'target label')}" * bool(summary["n_labelled"])
    lines.append(("Method", summary["method"] + ", end to end" * summary["finetuned"] + with_labels))
    return lines + [("Found", finding) for finding in summary["findings"]]


def scores(summary: Summary) -> list[tuple[str, str]]:
    if "accuracy" not in summary:
        return []
    text = f"{percent(summary['accuracy'])} with {summary['method']}"
    if "baseline_accuracy" in summary:
        text += f", {percent(summary['baseline_accuracy'])} without adaptation"
        text += " or fine-tuning" * (summary["finetuned"] and bool(summary["sources"]))
    open_set = [("Open set", open_set_line(summary))] if "hos" in summary else []
    scored_on = f"{summary['n_scored']} labels found in the target, which were never fitted on"
    return [("Accuracy", text), *open_set, ("Scored on", scored_on)]


def findings(summary: Summary) -> list[tuple[str, str]]:
    """Pairs of a heading and a sentence: what was done, how well it went, what is wrong and what to do."""
    return [
        *what_was_run(summary),
        *([("Shift", size)] if (size := shift(summary)) else []),
        ("Estimate", estimate(summary)),
        *scores(summary),
        *(("Check", problem) for problem in problems(summary)),
        *(("Note", note) for note in summary["notes"]),
        ("Next", next_step(summary)),
    ]
