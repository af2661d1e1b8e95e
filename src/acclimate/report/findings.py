"""The result in plain sentences, for the terminal, the page and notebooks."""

import math
from typing import Any, Literal, NamedTuple

from acclimate.errors import some
from acclimate.methods.table import METHODS

Summary = dict[str, Any]
_FIRST_AUDIT = 50  # labels; they give the accuracy to within about 10 points
_GOOD_ENOUGH, _LABELS_TO_TEACH = 0.9, 20
_TELLS_LITTLE, _TELLS_NOTHING = 0.5, 0.9  # widths of the range
_MOSTLY_WRONG = 0.5
_UNLIKE, _MOST_OF_TARGET = 0.2, 0.8


class Advice(NamedTuple):
    grade: Literal["good", "doubtful", "bad"]
    text: str


def percent(fraction: float) -> str:
    return f"{100 * fraction:.1f}%"


def count(number: int, thing: str, things: str = "") -> str:
    return f"{number:,} {thing if number == 1 else things or thing + 's'}"


def open_set_line(scores: Summary) -> str:
    names = {"os": "OS", "os_star": "OS*", "unk": "UNK", "hos": "HOS"}
    return ", ".join(f"{name} {percent(scores[key])}" for key, name in names.items())


def advice(summary: Summary) -> Advice:
    """Whether to use the result."""
    value, low, high = summary["estimated_accuracy"].values()
    measured, promise = _measured(summary), summary["promise"]
    if not _n_unlabelled(summary):
        return Advice("good", "Use these labels")
    if promise and promise["met"]:
        return Advice("good", "Use the labels that are not marked for review")
    if (high if measured is None else measured) < _MOSTLY_WRONG:
        return Advice("bad", "Do not use these labels")
    if measured is None and (_signs_of_failure(summary) or _needs_labels(summary)):
        return Advice("bad", "Do not use these labels yet")
    if promise or (measured is None and value is None) or (measured is None and _scores_object(summary)):
        return Advice("doubtful", "Check these labels before you use them")
    if (low if measured is None else measured) < _GOOD_ENOUGH:
        return Advice("doubtful", "Use these labels only if you can bear some mistakes")
    sure = measured is not None or summary["estimate_basis"] == "audit"
    return Advice("good", "Use these labels" if sure else "These labels are probably good enough to use")


def verdict(summary: Summary) -> str:
    if "accuracy" in summary:
        text = f"{percent(summary['accuracy'])} of the target is classified correctly"
        if "baseline_accuracy" in summary:
            text += f", against {percent(summary['baseline_accuracy'])} without adaptation"
        return text
    value, low, high = summary["estimated_accuracy"].values()
    accepted = "accepted " * bool(summary["n_unknown"])
    if value is not None:
        return f"An estimated {value:.0%} of the {accepted}target is classified correctly"
    if summary["n_labelled"] == summary["n_target"]:
        return "Every item of the target has your label"
    if high - low < _TELLS_LITTLE:
        return f"The accuracy is not known closely: it is probably between {_span(low, high, 'and')}"
    return "The accuracy is not known, and any share of the labels may be wrong"


def estimate(summary: Summary) -> str:
    basis, (value, low, high) = summary["estimate_basis"], summary["estimated_accuracy"].values()
    among, held = " among accepted items" * bool(summary["n_unknown"]), summary["held_out"]
    if not _n_unlabelled(summary):
        return "none is needed, as every item has your label"
    grounds = {
        "audit": f"from a random audit of {count(held['n'] if held else 0, 'item')}",
        "labels": "if your labels are typical of the target",
        "judges": "going by independent judges, which is no guarantee",
    }.get(basis)
    if value is not None:
        return f"about {value:.0%} correct{among} (90% interval {_span(low, high)}), {grounds}"
    wanted = _audit_rows_wanted(summary)
    tell = f"{count(wanted, 'audit label')} would tell"
    if summary["n_audited"]:
        tell = f"{count(wanted, 'more audit label')} would narrow it"
    if high - low > _TELLS_NOTHING:
        return f"the accuracy is not known; {tell}"
    likely = f"it is probably {_span(low, high)}{among}" + f", {grounds}" * bool(grounds)
    return f"the accuracy is not known, and {tell}; {likely}"


def review(summary: Summary) -> str:
    marked = f"{count(summary['n_review'], 'item is', 'items are')} marked for review"
    if not (promise := summary["promise"]):
        return f"{marked}, as novel, rejected or doubtful; nothing is promised of the rest"
    wanted = f"{100 * promise['target_accuracy']:g}%"
    if promise["met"]:
        return (
            f"{promise['accepted']:.0%} of the unlabelled items are accepted, and at least {wanted} of those are "
            f"right, with 90% confidence; {marked}"
        )
    if more := promise["more_labels"]:
        reason = f"the audit is too small to promise {wanted}, and needs about {count(more, 'more label')}"
    else:
        reason = f"no audit of this target is likely to show that the model is right {wanted} of the time"
    return f"{reason}, so every unlabelled item is marked for review"


def shift(summary: Summary) -> str | None:
    if (size := summary["shift"]) is None:
        return None
    word = "small" if size < 0.25 else "moderate" if size < 0.7 else "large"
    return f"{word}: the target lies {size:.2f} times as far from the source as one class does from another"


def problems(summary: Summary) -> list[str]:
    found = _signs_of_failure(summary)
    if unused := summary["unused_audit"]:
        found.append(f"you have changed {unused}, but this run did not use it; add --audit with that file")
    if unused := summary["unused_answers"]:
        found.append(
            f"this run left out {count(unused['n'], 'answer')} in {unused['file']}; add --labels with that file"
        )
    if n_skipped := summary["n_audit_skipped"]:
        found.append(
            f"the audit skips {count(n_skipped, 'row')}, which widens the range; "
            "label every row in turn, with unknown for an item of no class"
        )
    if skipped := summary["skipped"]:
        found.append(f"{count(len(skipped), 'item')} skipped, such as {skipped[0]['id']} ({skipped[0]['reason']})")
    if summary["n_unknown"]:
        found.append(f"{count(summary['n_unknown'], 'target item')} of no known class")
    if absent := summary["absent_classes"]:
        which, they = ("the class", "it") if len(absent) == 1 else (f"{len(absent)} classes,", "they")
        found.append(f"none found of {which} {some(absent, 3)}; {they} may be absent, or missed")
    if summary["n_duplicates"]:
        leaked = f"; {count(summary['n_leaked'], 'target item is', 'target items are')} also in the source"
        copies = count(summary["n_duplicates"], "copy or near copy", "copies or near copies")
        found.append(copies + leaked * bool(summary["n_leaked"]))
    if suspects := summary["suspect_labels"]:
        first = suspects[0]
        example = f"{first['id']}, which looks like {first['looks_like']}"
        found.append(f"{count(summary['n_suspect_labels'], 'source label')} may be wrong, such as {example}")
    return found


def doubts(summary: Summary) -> list[str]:
    """For a page's list of what is wrong, which must not be empty while the result itself is in doubt."""
    unsure = summary["estimated_accuracy"]["value"] is None and _measured(summary) is None and _n_unlabelled(summary)
    unchecked = "nothing shows that the labels are right, and a run can be nearly all wrong with no other sign"
    return [unchecked] * bool(unsure) + problems(summary) + summary["notes"]


def next_step(summary: Summary, *, reviewing: bool = False) -> str:
    """`reviewing` says that the reader is on the review page already."""

    def answer(number: int, screen: str) -> str:
        step = f"Answer {count(number, 'item')} under {screen}"
        if reviewing:
            return f"{step}."
        option, file = ("audit", summary["audit_file"]) if screen == "Audit" else ("labels", summary["to_label_file"])
        in_table = (
            f"fill in the first {count(number, 'row')} of {file}, and run again, adding --{option} with that file"
        )
        return f"{step} in `acclimate review`; or {in_table}."

    (value, low, _), promise = summary["estimated_accuracy"].values(), summary["promise"]
    measured = _measured(summary)
    if not _n_unlabelled(summary):
        return "Use the model: every item is labelled."
    if promise and promise["met"]:
        return "Use the model, and have a person look at the items marked for review."
    if promise and promise["more_labels"]:
        return answer(promise["more_labels"], "Audit")
    if _needs_labels(summary) and (measured or low) < _GOOD_ENOUGH:
        wanted = min(max(_LABELS_TO_TEACH, 3 * len(summary["classes"])), _n_unlabelled(summary))
        return f"Teach it the classes. {answer(wanted, 'Label')}"
    if not promise and measured is None and (summary["estimate_basis"] != "audit" or value is None):
        step = answer(_audit_rows_wanted(summary), "Audit")
        return (
            f"Use the model, or make sure first. {step}" if advice(summary).grade == "good" else f"Measure it. {step}"
        )
    if not promise and (low if measured is None else measured) >= _GOOD_ENOUGH:
        return "Use the model. To choose which items need no review, add --audit and --target-accuracy."
    step = answer(min(max(_LABELS_TO_TEACH, len(summary["classes"])), _n_unlabelled(summary)), "Label")
    learns = summary["method"] not in METHODS or METHODS[summary["method"]].labels != "no"
    return f"To improve the model, {'teach it' if learns else 'use --method auto, and teach it'}. {step}"


def what_was_run(summary: Summary) -> list[tuple[str, str]]:
    lines = [("Source", _source(summary)), ("Target", f"{summary['n_target']} items, from {summary['target']}")]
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
    """Pairs of a heading and a sentence: how well it went, what was done, what is wrong and what to do."""
    return [
        ("Estimate", estimate(summary)),
        *what_was_run(summary),
        *([("Shift", size)] if (size := shift(summary)) else []),
        *scores(summary),
        ("Review", review(summary)),
        *(("Check", problem) for problem in problems(summary)),
        *(("Note", note) for note in summary["notes"]),
        ("Next", next_step(summary)),
    ]


def _source(summary: Summary) -> str:
    start, n_classes = summary.get("start", {}), len(summary["classes"])
    if summary["sources"]:
        text = f"{summary['n_source']} items in {len(summary['source_counts'])} classes, from "
        text += ", ".join(summary["sources"])
    elif start.get("name"):
        text = f"no data; {n_classes} classes, from {start['name']}"
    else:
        text = f"a saved network of {n_classes} classes, with no data"
    earlier = start.get("n_earlier_labels", 0)
    return text + f", and {count(earlier, 'earlier label')} of yours" * bool(earlier)


def _needs_labels(summary: Summary) -> bool:
    """Whether the class names were all that some classes had, and told too little."""
    return bool(summary.get("start", {}).get("needs_labels")) and summary["estimated_accuracy"]["value"] is None


def _signs_of_failure(summary: Summary) -> list[str]:
    found, held, sources = [], summary["held_out"], summary["source_counts"]
    if summary.get("accuracy", 1) < _MOSTLY_WRONG:
        found.append(f"only {percent(summary['accuracy'])} of {count(summary['n_scored'], 'scored item')} are right")
    elif summary["estimated_accuracy"]["high"] < _MOSTLY_WRONG:
        found.append("most of the target is probably classified wrongly")
    if held and 2 * held["right"] < held["n"]:
        found.append(
            f"of {count(held['n'], 'item')} that you labelled, the model gets only {held['right']} right unaided"
        )
    if summary["estimate_basis"] != "weak" or summary["estimated_accuracy"]["low"] >= _TELLS_LITTLE:
        return found
    if summary["sources"] and summary["resemblance"] < _UNLIKE:
        found.append("the target looks little like any class of the source, so its labels may be mere guesses")
    name, most = max(summary["predicted_counts"].items(), key=lambda pair: pair[1])
    in_source = sources.get(name, 0) / max(summary["n_source"], 1)
    if (share := most / summary["n_target"]) >= _MOST_OF_TARGET > 1.25 * in_source:
        found.append(
            f"{share:.0%} of the target is given one label, {name}; unless you expect that, the model has failed"
        )
    return found


def _measured(summary: Summary) -> float | None:
    """The score on the target's own labels, if they are enough to speak for it."""
    enough = summary.get("n_scored", 0) >= max(_n_unlabelled(summary) / 2, 1)
    return summary["accuracy"] if enough else None


def _scores_object(summary: Summary) -> bool:
    return bool(summary.get("accuracy", 1) < summary["estimated_accuracy"]["low"])


def _audit_rows_wanted(summary: Summary) -> int:
    lacking = max(_FIRST_AUDIT - summary["n_audited"], summary["n_audit_skipped"])
    return min(lacking or _FIRST_AUDIT, _n_unlabelled(summary))


def _n_unlabelled(summary: Summary) -> int:
    return int(summary["n_target"] - summary["n_labelled"])


def _span(low: float, high: float, word: str = "to") -> str:
    """Rounded outwards."""
    return f"{math.floor(100 * low + 1e-9)}% {word} {math.ceil(100 * high - 1e-9)}%"
