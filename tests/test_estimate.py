"""The range of the accuracy, and the promise, against simulations whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import shifted_blobs
from scipy import stats
from sklearn.metrics import cohen_kappa_score

import acclimate
from acclimate.model.calibration import Calibration
from acclimate.numerics.rows import unit_rows
from acclimate.trust.assessment import Case, assess
from acclimate.trust.audit import Audit
from acclimate.trust.confidence import calibrate
from acclimate.trust.estimate import floor, from_audit
from acclimate.trust.holdout import Clues, Guesses, HeldOut
from acclimate.trust.judges import call_judges
from acclimate.trust.promise import promise
from acclimate.trust.survey import survey

CLASSES = np.array(["0", "1", "2"])
# The chance of an error, by the rank of the model's confidence.
RISKS = {
    "calibrated": lambda rank: 0.6 * np.exp(-5 * rank),
    "useless": lambda rank: 0.3 + 0 * rank,
    "surest are wrong": lambda rank: 0.8 * (rank > 0.8),
    "hidden errors": lambda rank: 0.06 + 0.7 * (rank < 0.2),
    "nearly all right": lambda rank: 0.03 + 0 * rank,
    "nearly all wrong": lambda rank: 0.95 + 0 * rank,
}


def guesses(predicted, lead=3.0):
    return Guesses(CLASSES, np.reshape(lead, (-1, 1)) * np.eye(3)[predicted])


def assessed(predicted, lead=3.0, labels=None, blobs=None, **known):
    Xs, ys, Xt, _ = blobs or shifted_blobs(per_class=len(predicted) // 3)
    labels = np.full(len(Xt), "") if labels is None else labels
    return assess(Case(Xs, ys.astype(str), Xt, guesses(predicted, lead), labels, **known))


def audits(risk, n_items, n_audited, n_draws):
    """Each item lies in a random direction, which tells nothing of its outcome."""
    rng, ranks = np.random.default_rng(0), (np.arange(n_items) + 0.5) / n_items
    right, directions = rng.random(n_items) >= risk(ranks), unit_rows(rng.normal(size=(n_items, 8)))
    for _ in range(n_draws):
        rows, rest = np.split(rng.permutation(n_items), [n_audited])
        yield (
            HeldOut(rows, right[rows], *(Clues(at % 3, ranks[at], directions[at]) for at in (rows, rest))),
            right,
            rest,
        )


@pytest.mark.parametrize("risk", RISKS)
@pytest.mark.parametrize(("n_items", "n_audited"), [(80, 50), (1000, 10), (1000, 50)])
def test_an_audit_covers_the_truth_whatever_the_confidence_is_worth(risk, n_items, n_audited):
    covered = [
        (found := from_audit(held, len(rest))).low <= right[rest].mean() <= found.high
        for held, right, rest in audits(RISKS[risk], n_items, n_audited, 500)
    ]
    assert np.mean(covered) >= 0.88  # 0.9, less the luck of 500 draws


def alike(count):
    return Clues(np.zeros(count), np.full(count, 0.5), np.ones((count, 1)))


def test_an_audit_with_no_clue_is_close_to_wilsons_interval():
    found = from_audit(HeldOut(np.arange(400), np.arange(400) < 300, alike(400), alike(9)), 10**6)
    wilson = stats.binomtest(300, 400).proportion_ci(0.9, "wilson")
    assert (found.low, found.value, found.high) == pytest.approx((wilson.low, 0.75, wilson.high), abs=0.002)


@pytest.mark.parametrize(("n_items", "n"), [(80, 50), (300, 50), (300, 20), (1000, 10)])
def test_an_audit_with_no_clue_covers_every_possible_truth(n_items, n):
    found = [from_audit(HeldOut(np.arange(n), np.arange(n) < x, alike(n), alike(9)), n_items - n) for x in range(n + 1)]
    low, high = np.array([(one.low, one.high) for one in found]).T
    n_right, hits = np.arange(n_items + 1)[:, None], np.arange(n + 1)
    rest = (n_right - hits) / (n_items - n)
    assert (
        np.sum(stats.hypergeom.pmf(hits, n_items, n_right, n) * ((low <= rest) & (rest <= high)), axis=1).min() >= 0.9
    )


@pytest.mark.parametrize("clue", ["confidence", "place"])
def test_clues_that_find_the_errors_narrow_an_audit_by_a_fifth(clue):
    ratios, covered = [], []
    for held, right, rest in audits(lambda rank: 0.97 * (rank < 0.3), 2000, 50, 100):
        if clue == "place":
            sample, others = (
                replace(alike(len(own.ranks)), directions=np.eye(2)[1 * (own.ranks < 0.3)])
                for own in (held.sample, held.rest)
            )
            held = replace(held, sample=sample, rest=others)
        found, wilson = from_audit(held, len(rest)), stats.binomtest(held.right.sum(), 50).proportion_ci(0.9, "wilson")
        ratios.append((found.high - found.low) / (wilson.high - wilson.low))
        covered.append(found.low <= right[rest].mean() <= found.high)
    assert np.mean(ratios) < 0.8 and np.mean(covered) >= 0.88


def test_the_judges_vouch_only_for_good_labels():
    truth = shifted_blobs()[3]
    good, poor, bad = (assessed(np.where(np.arange(60) % 10 < wrong, truth - 1, truth)).estimate for wrong in (0, 1, 6))
    assert good.basis == "judges" and 0.9 < good.low <= 60 / 63 and good.value > 0.95
    assert poor.value is None and 0.5 < poor.low < 0.9 and (bad.value, bad.low, bad.high) == (None, 0, 1)


def test_copies_and_neighbouring_frames_do_not_flatter_the_estimate():
    Xs, ys, Xt, _ = shifted_blobs(n_classes=10, width=32, noise=4)
    frames = Xt.repeat(5, axis=0) + np.random.default_rng(0).normal(0, 0.05, (1000, 32))
    once, *others = (
        acclimate.adapt((Xs, ys), X, method="source-only").summary for X in (Xt, Xt.repeat(2, axis=0), frames)
    )
    assert 0 < once["estimated_accuracy"]["low"] < 0.8 and others[1]["n_duplicates"] == 800
    for other in others:
        assert other["estimated_accuracy"] == pytest.approx(once["estimated_accuracy"], abs=0.05)


@pytest.mark.parametrize("per_class", [1, 50])
def test_an_unrelated_target_gets_no_estimate(per_class):
    Xs, ys, *_ = shifted_blobs(per_class=per_class, width=200)
    result = acclimate.adapt((Xs, ys), shifted_blobs(seed=1, width=200)[2], method="source-only")
    assert result.summary["estimated_accuracy"] == {"value": None, "low": 0, "high": 1}
    assert "not known" in repr(result).splitlines()[0] and "little like any class" in repr(result)
    assert result.predictions["confidence"].max() <= 0.75


@pytest.mark.parametrize("kind", ["labels", "audit"])
def test_a_label_is_scored_only_by_a_fit_that_lacked_it(kind):
    believed, rows, hidden = shifted_blobs()[3], np.arange(0, 60, 2), []
    truth = (believed + 1) % 3

    def memoriser(without, asked):
        return guesses(np.where(np.isin(np.arange(60), np.setdiff1d(rows, without)), truth, believed)[asked])

    def refit(without, asked):
        hidden.extend(without)
        return memoriser(without, asked)

    audit = Audit(rows, CLASSES[truth[rows]])
    known = (
        {"audit": audit, "audit_taught": True} if kind == "audit" else {"labels": audit.joined_with(np.full(60, ""))}
    )
    found = assessed(memoriser([], slice(None)).logits.argmax(axis=1), taught=True, refit=refit, **known)
    assert found.estimate.basis == kind and found.estimate.low == 0 and not found.held_out.right.any()
    assert sorted(hidden) == rows.tolist()


@pytest.mark.parametrize("chosen", ["the surest", "one class", "frames of one item"])
def test_labels_of_only_easy_items_do_not_flatter_the_estimate(chosen):
    Xs, ys, Xt, truth = shifted_blobs(per_class=100, width=40)
    rng = np.random.default_rng(0)
    easy = truth == 0 if chosen == "one class" else rng.random(300) < 0.4
    lead = rng.random(300) + easy * (chosen == "the surest")
    rows = np.flatnonzero(easy)[np.argsort(-lead[easy])[:30] if chosen == "the surest" else slice(30)]
    if chosen == "frames of one item":
        rows = rows[:8]
        Xt[rows] = Xt[rows[0]] + rng.normal(0, 0.01, (8, 40))
    labels = np.where(np.isin(np.arange(300), rows), CLASSES[truth], "")
    found = assessed(np.where(easy, truth, 3 - np.maximum(truth, 1)), lead, labels, (Xs, ys, Xt, truth))
    assert found.held_out.right.all() and found.estimate.low < 0.35


def test_the_promise_needs_the_published_numbers_of_labels():
    def met(n_audited, errors):
        return promise(0.95, np.ones(10**6), np.arange(n_audited), np.arange(n_audited) >= errors).least_lead == 1

    assert [(met(n - 1, errors), met(n, errors)) for errors, n in enumerate([45, 77, 105])] == [(False, True)] * 3
    assert promise(0.95, np.ones(10**6), np.arange(20), np.ones(20, bool)).more_labels == 25
    assert promise(0.95, np.ones(10**6), np.arange(50), np.arange(50) % 4 > 0).more_labels is None


@pytest.mark.parametrize(
    "risk",
    [RISKS["surest are wrong"], RISKS["hidden errors"], lambda rank: 0.056 + 0 * rank, lambda rank: 0.13 * (1 - rank)],
)
@pytest.mark.parametrize(("n_items", "n_audited"), [(150, 60), (1000, 150)])
def test_the_promise_is_seldom_broken(risk, n_items, n_audited):
    broken = 0
    for held, right, rest in audits(risk, n_items, n_audited, 200):
        if (least := promise(0.95, np.arange(n_items), held.rows, held.right).least_lead) is not None:
            broken += right[rest[rest >= least]].mean() < 0.95
    assert broken <= 20


def test_the_promise_accepts_most_of_what_it_could():
    leads, samples = np.arange(3000), audits(lambda rank: 0.005 + 0.5 * (rank < 0.3), 3000, 300, 20)
    found = [promise(0.95, leads, held.rows, held.right).least_lead for held, *_ in samples]
    assert np.mean([np.mean(leads >= (least or np.inf)) for least in found]) > 0.65  # of a possible 0.77


@given(st.integers(0, 1000), st.floats(0.5, 0.99))
def test_confidence_has_the_estimate_as_its_mean_and_stays_below_certainty(seed, accuracy):
    logits, none = np.random.default_rng(seed).normal(size=(50, 4)), np.zeros(50, bool)
    logits[:, 3], logits[0, 0] = -np.inf, 1000
    sharpness, trust = calibrate(logits, accuracy)
    probabilities = Calibration(trust).beliefs(logits, logits, sharpness, none, none).probabilities
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.002)
    assert probabilities.max() == pytest.approx((1 + accuracy) / 2) and np.allclose(probabilities.sum(axis=1), 1)


def names_testimony(predicted, on_target):
    """The names get the source right, and score the target's rows as given."""
    Xs, ys, Xt, _ = shifted_blobs()
    view = survey(Xs, ys.astype(str), Xt, np.arange(0))
    scores = np.eye(3)[view.codes], on_target[view.target]
    return call_judges(view, np.ones(len(Xt), dtype=bool), scores).on(CLASSES[predicted[view.target]])


def test_the_names_vouch_for_a_result_only_beyond_chance():
    yt = shifted_blobs()[3]
    swapped = np.where(np.arange(len(yt)) % 4, yt, (yt + 1) % 3)
    said = names_testimony(swapped, np.eye(3)[yt])
    assert said.named == pytest.approx(cohen_kappa_score(swapped, yt)) and said.name_skill == 1
    assert names_testimony(0 * yt, 100 * np.eye(3)[0 * yt]).named == 0


def test_names_lift_the_floor_of_an_unlike_target_only_if_they_get_the_source_right():
    said = replace(names_testimony(yt := shifted_blobs()[3], np.eye(3)[yt]), resemblance=0.1, centred_dissent=0.4)
    assert floor(said) > 0.9 > 0.7 > floor(replace(said, name_skill=0.0))
