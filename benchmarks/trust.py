"""Measure what docs/trust.md claims, on families of real shifts.

    python benchmarks/trust.py DATA floor audit promise novelty labels --method auto

DATA holds `features/siglip-base/<family>-<domain>.npz`, with the arrays X, y and ids, and the pictures under
`<family>/<domain>/`. Every ordered pair of a family's domains is a task, and means weigh the families equally.
"""

import argparse
import itertools
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import acclimate
from acclimate.model.calibration import leads
from acclimate.trust.estimate import FloorWeights, floor, from_audit
from acclimate.trust.holdout import Examiner, Guesses
from acclimate.trust.promise import promise

WEIGHTS = [
    FloorWeights(*values)
    for values in itertools.product([1.5, 2, 2.5, 3], [0.5, 1, 1.5], [1, 2, 3, 4], [0.3, 0.6, 0.9], [0.4, 0.5, 0.6])
]


@dataclass(frozen=True)
class Items:
    inputs: np.ndarray  # feature rows, or the paths of pictures
    labels: np.ndarray

    def take(self, rows):
        return Items(self.inputs[rows], self.labels[rows])

    @property
    def given(self):
        return self.inputs if self.inputs.ndim == 2 else self.inputs.tolist()


def load(data, pictures):
    families = {}
    for file in sorted(data.glob("features/siglip-base/*.npz")):
        family, domain = file.stem.split("-", 1)
        with np.load(file) as arrays:
            paths = np.array([data / family / domain / name for name in arrays["ids"]])
            items = Items(paths if pictures else arrays["X"].astype(np.float32), arrays["y"])
        families.setdefault(family, []).append(items)
    return families


def pairs(families):
    return [(name, *pair) for name, domains in families.items() for pair in itertools.permutations(domains, 2)]


def adapt(source, target, method, **options):
    """The result, whether each item is right, and which items the estimate speaks of."""
    result = acclimate.adapt((source.given, source.labels), target.given, method=method, report=False, **options)
    predicted = result.predictions["label"].to_numpy(str)
    return result, predicted == target.labels, (predicted != "unknown") & (np.array(result._run.given) == "")


def answers(target, rows):
    return np.where(np.isin(np.arange(len(target.labels)), rows), target.labels, "").tolist()


def mean(runs, by=()):
    means = runs.groupby([*by, "family"]).mean(numeric_only=True)
    return (100 * (means.groupby(list(by)).mean() if by else means.mean())).round(1)


def measure_floor(families, methods, rng, draws):
    """Chooses the floor's weights without each family in turn, and judges them on it."""
    runs = []
    for family, source, target in pairs(families):
        classes, codes = np.unique(target.labels, return_inverse=True)
        rank = rng.permutation(len(classes))[codes] / (len(classes) - 1)
        others = [items for name, domains in families.items() if name != family for items in domains]
        variants = {
            "whole": (source, target),
            "partial": (source, target.take(rank <= 0.5)),
            "tail": (source, target.take(rng.random(len(rank)) < 0.05**rank)),
            "few": (source.take(pd.Series(source.labels).groupby(source.labels).cumcount() < 4), target),
            "unrelated": (source, others[rng.integers(len(others))]),
        }
        for method, (variant, domains) in itertools.product(methods.split(","), variants.items()):
            try:
                result, right, accepted = adapt(*domains, method)
            except acclimate.CollapseError:
                continue
            if accepted.any():
                runs.append((family, method, variant, right[accepted].mean(), result._run.assessment.testimony))
    runs = pd.DataFrame(runs, columns=["family", "method", "variant", "truth", "said"])
    floors, truth = np.array([[floor(said, weights) for said in runs["said"]] for weights in WEIGHTS]), runs["truth"]
    runs["as_shipped"] = [*map(floor, runs["said"])]
    for family in families:
        seen = (runs["family"] != family).to_numpy()
        safe = (floors - truth.to_numpy())[:, seen].max(axis=1) <= 0.05
        best = np.where(safe, floors[:, seen & (truth >= 0.9)].mean(axis=1), -1 - floors.mean(axis=1)).argmax()
        runs.loc[~seen, "left_out"] = floors[best, ~seen]
        print(f"Without {family}: {astuple(WEIGHTS[best])}")
    usual = runs[runs["variant"].isin(["whole", "partial", "tail"])]
    for name, (title, own) in itertools.product(["as_shipped", "left_out"], [("all", runs), *usual.groupby("method")]):
        low, given = own[name], own[name] >= 0.8
        print(
            f"{name}, {title}, {len(own)} runs: covered {np.mean(low <= own['truth']):.1%}, "
            f"worst overclaim {(low - own['truth']).max():.1%}, "
            f"median width from 90% up {(1 - low)[own['truth'] >= 0.9].median():.1%}, "
            f"error of {given.sum()} values {(1 - (1 - low) / 3 - own['truth'])[given].abs().mean():.1%}"
        )


def wilson_width(right):
    return np.ptp(binomtest(int(right.sum()), len(right)).proportion_ci(0.9, "wilson"))


def blind_fits(families, method):
    for family, source, target in pairs(families):
        try:
            result, right, accepted = adapt(source, target, method)
        except acclimate.CollapseError:
            continue
        guesses = Guesses(result.model.stored.class_names, result.model.logits(result._run.Xt))
        yield family, source, target, result, guesses, right, accepted


def measure_audit(families, method, rng, draws):
    """With 50 labels: 200 draws a task that only measure, and `draws` a task through `adapt`, where they may teach."""
    runs = []
    for family, source, target, blind, guesses, right, accepted in blind_fits(families, method):
        for draw in range(200):
            rows, rest = np.split(rng.permutation(len(right)), [50])
            rest, plain = rest[accepted[rest]], wilson_width(right[rows])
            held = Examiner(guesses, target.labels, blind._run.assessment.survey, rest).unseen(rows)
            found = {"measured": (from_audit(held, len(rest)), right[rest].mean(), held)}
            if draw < draws:
                result, now_right, scored = adapt(source, target, method, audit=answers(target, rows))
                seen = result._run.assessment
                found["adapt"] = seen.estimate, now_right[scored].mean(), seen.held_out
            for how, (said, truth, held) in found.items():
                covered, width = said.low <= truth + 1e-9 and truth - 1e-9 <= said.high, said.high - said.low
                runs.append(
                    (family, how, truth, covered, said.low > truth + 1e-9, width, plain, wilson_width(held.right))
                )
    columns = ["family", "how", "accuracy", "covered", "overclaimed", "width", "wilson_before", "wilson_held_out"]
    runs = pd.DataFrame(runs, columns=columns)
    print(mean(runs, ["how"]), runs.pivot_table("covered", "family", "how").round(3), sep="\n")


def measure_promise(families, method, rng, draws):
    """Fitted on three quarters of each target, and judged on its unaudited items and on the new quarter."""
    runs, on_new = [], np.zeros(2)
    for task, (family, source, target) in enumerate(pairs(families)):
        new, fitted = map(target.take, np.split(rng.permutation(len(target.labels)), [len(target.labels) // 4]))
        try:
            model = adapt(source, fitted, method)[0].model
        except acclimate.CollapseError:
            continue
        (lead, right), (new_lead, new_right) = (eligible(model, items) for items in (fitted, new))
        for size, _ in itertools.product([size for size in (50, 100, 200) if size < len(right)], range(200)):
            rows, rest = np.split(rng.permutation(len(right)), [size])
            least = promise(0.95, lead, rows, right[rows]).least_lead
            least = np.inf if least is None else least
            kept, new_kept = right[rest][lead[rest] >= least], new_right[new_lead >= least]
            broken = np.sum(~kept) > 0.05 * len(kept)
            runs.append((family, task, size, right.mean() >= 0.97, len(kept) / len(rest), broken))
            on_new += new_kept.sum(), len(new_kept)
    runs = pd.DataFrame(runs, columns=["family", "task", "labels", "good", "accepted", "broken"])
    worst = runs.groupby(["labels", "task"])["broken"].mean().groupby("labels").max()
    good = runs[runs["good"]].groupby("labels")["accepted"].mean()
    print(mean(runs.drop(columns=["task", "good"]), ["labels"]).assign(worst=100 * worst, accepted_from_97=100 * good))
    print(f"Right among the accepted new items: {on_new[0] / on_new[1]:.1%}")


def eligible(model, items):
    """The leads and the outcomes of the items that a promise may accept."""
    table, X = model.predict_table(items.given), model.featurise(model.read(items.given))[1]
    chosen = (~table["novel"] & (table["label"] != "unknown")).to_numpy()
    return leads(model.logits(X))[chosen], (table["label"] == items.labels).to_numpy()[chosen]


def measure_novelty(families, method, rng, draws):
    """Fitted on half of each target."""
    runs = []
    for family, source, target in pairs(families):
        fitted, ordinary = map(target.take, np.array_split(rng.permutation(len(target.labels)), 2))
        try:
            model = adapt(source, fitted, method)[0].model
        except acclimate.CollapseError:
            continue
        others = [items.inputs[::40] for name, domains in families.items() if name != family for items in domains]
        kinds = {"ordinary": ordinary.given, "other_families": Items(np.concatenate(others), None).given}
        if target.inputs.ndim == 1:
            kinds["blank"] = [np.full((64, 64, 3), level, np.uint8) for level in (0, 128, 255)]
            kinds["noise"] = [np.random.default_rng(0).integers(0, 256, (n, n, 3), np.uint8) for n in (32, 224)]
        runs.append({"family": family} | {k: model.predict_table(items)["novel"].mean() for k, items in kinds.items()})
    print(mean(pd.DataFrame(runs)))


def measure_labels(families, method, rng, draws):
    """Accuracy on the unlabelled items, and whether the range covers it."""
    runs = []
    for family, source, target, result, *_ in blind_fits(families, method):
        suggested = pd.Index(result.predictions["id"]).get_indexer(result.to_label["id"][:20])
        choices = [("20 suggested", suggested)]
        choices += [(f"{n} random", rng.permutation(len(target.labels))[:n]) for n in (20, 40) for _ in range(draws)]
        for name, rows in choices:
            result, right, scored = adapt(source, target, method, labels=answers(target, rows))
            (_, low, high), truth = result.summary["estimated_accuracy"].values(), right[scored].mean()
            runs.append((family, name, np.delete(right, rows).mean(), low <= truth <= high, low - truth, high - low))
    runs = pd.DataFrame(runs, columns=["family", "labels", "accuracy", "covered", "overclaim", "width"])
    print(mean(runs, ["labels"]).assign(overclaim=100 * runs.groupby("labels")["overclaim"].max().round(3)))
    print(100 * runs.pivot_table("accuracy", "family", "labels").round(3))


if __name__ == "__main__":
    parts = {name.removeprefix("measure_"): part for name, part in globals().items() if name.startswith("measure_")}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--method", default="auto", help="for floor, several with commas between")
    parser.add_argument("--features", action="store_true", help="use the stored features, and so no class names")
    parser.add_argument("--draws", type=int, default=9, help="of random labels, for each task")
    options = parser.parse_args()
    pd.set_option("display.width", 120, "display.max_columns", 20)
    for part in options.parts:
        print(f"\n{part}, with {options.method}")
        parts[part](load(options.data, not options.features), options.method, np.random.default_rng(0), options.draws)
