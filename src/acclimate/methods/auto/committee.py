"""The whole of `auto`'s model, from reduced rows to probabilities and a classifier for new rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from acclimate.methods.auto.constants import Constants
from acclimate.methods.auto.evidence import Evidence
from acclimate.methods.auto.graph import Graph, graph_of
from acclimate.methods.auto.labels import learn_from_labels
from acclimate.methods.auto.members import NEAREST, Member, Mix, members_of, nearest_source, total, weighed_by_graph
from acclimate.methods.auto.novelty import class_fit, find_strays, find_unknowns
from acclimate.methods.auto.space import damping, kernel_features
from acclimate.methods.auto.training import Guess, Rows, evenness_of, self_train
from acclimate.model.heads import MappedHead, SummedHead
from acclimate.model.parts import Head, run_steps
from acclimate.model.steps import Standardise
from acclimate.numerics.rows import softmax

_KERNEL_ROUNDS = 3
_LABEL_WEIGHT = 10.0  # against a guessed row's 1


@dataclass(frozen=True)
class Verdict:
    probabilities: np.ndarray  # of the known classes, if the row is of one
    head: Head
    unknown_odds: np.ndarray  # their logarithm
    familiarity: Head | None
    graph: Graph
    members: list[Member]
    evenness: float


def decide(evidence: Evidence, constants: Constants, evenness: float | None, rejection: str) -> Verdict:
    """Guess under two beliefs about the class mix, hear the labels, find the strangers, and settle the rest.

    `evenness` is given if the user knows it, and `rejection` is the estimator's `unknown`.
    """
    plain, given = evidence.rows, evidence.rows.given
    strays = None if rejection == "no" else find_strays(plain, constants)
    if strays:
        plain = replace(plain, weights=expit(-strays.log_odds).astype(plain.Xt.dtype))
    # The first guesses are made without the labels, so that those can judge them.
    blind = replace(plain, given=np.full_like(given, -1))
    damp = damping(plain.Xs, plain.ys, evidence.changes, constants.damping)
    rows = replace(blind, Xs=damp.apply(plain.Xs), Xt=damp.apply(plain.Xt))
    mix = Mix.of(rows, constants.mix_variance)
    members = members_of(blind, evidence.names, constants)
    if evidence.changes:  # An alteration may take away what parts the classes, so the other members do without.
        nearest = MappedHead([damp], nearest_source(rows, mix, constants))
        members.append(Member.of("nearest damped item", nearest, plain, constants.nearest_weight))
    graph = graph_of(rows.Xt, total(members).argmax(axis=1), constants.n_neighbors)
    graph = replace(graph, steps=[damp, *graph.steps])
    aligned = self_train(rows, graph, np.zeros(1), 0.0, constants, mix.shares, rounds=0)
    members = weighed_by_graph(members, aligned.logits, graph, constants.smoothness_power)
    prior = total(members)
    coherence = graph.smoothness(prior)
    unscaled, constants = constants, constants.at(coherence)

    # The members' own view of the mix counts as far as the shift is too small to mislead them.
    shares = mix.shares + (1 - mix.shifted) * (rows.shares(softmax(prior)) - mix.shares)
    free, even = (self_train(rows, graph, prior, belief, constants, shares) for belief in (0.0, 1.0))
    evenness = evenness_of(even, rows, graph, coherence, constants) if evenness is None else evenness
    probabilities, trust = (1 - evenness) * free.probabilities + evenness * even.probabilities, 1.0

    rows, labelled = replace(rows, given=given), given >= 0
    if labelled.any():
        beliefs = np.array([1 - evenness, evenness])
        guesses = [free.probabilities, even.probabilities]
        lesson = learn_from_labels(guesses, beliefs, plain, evidence.names, graph, unscaled)
        constants = unscaled.at(coherence ** (1 - lesson.breadth))  # Labels tie the target's groups to its classes.
        probabilities, trust = lesson.probabilities, lesson.trust
        members = [*(replace(member, weight=trust * member.weight) for member in members), lesson.correction]

    odds, familiarity = np.full(len(given), -np.inf), None
    if strays:
        nearness = next(member.logits for member in members if member.name == NEAREST)
        fit = class_fit(rows, probabilities.argmax(axis=1), nearness, graph, rows.weights * ~evidence.marked, constants)
        fit = replace(fit, head=MappedHead([damp], fit.head))
        odds, familiarity = find_unknowns(evidence, fit, strays, graph, rejection == "yes", constants)
        odds = np.select([labelled, evidence.marked], [-np.inf, np.inf], odds)

    rows = replace(rows, weights=np.where(labelled, _LABEL_WEIGHT, expit(-odds)).astype(rows.Xt.dtype))
    members = [replace(member, weight=member.weight / 2) for member in members]  # The guesses already hold their say.
    last = _settle(rows, graph, total(members), evenness, probabilities, trust, constants)
    members.append(Member("class means", MappedHead([damp], last.head), last.logits, 1.0))
    head = SummedHead([member.head for member in members], np.array([member.weight for member in members]))
    return Verdict(last.probabilities, head, odds, familiarity, graph, members, evenness)


def _settle(
    rows: Rows, graph: Graph, prior: np.ndarray, evenness: float, start: np.ndarray, trust: float, constants: Constants
) -> Guess:
    """A few more rounds, in kernel features, where a class need not be one round cloud."""
    centre = rows.source_means.mean(axis=0)
    origin = centre + rows.shift(rows.evened(rows.shares(start), evenness))
    parts = [(X - at).astype(X.dtype) for X, at in ((rows.Xs, centre), (rows.Xt, origin))]
    steps = kernel_features(parts)
    Xs, Xt = (run_steps(steps, X).astype(X.dtype) for X in parts)
    last = self_train(replace(rows, Xs=Xs, Xt=Xt), graph, prior, evenness, constants, start, trust, _KERNEL_ROUNDS)
    return replace(last, head=MappedHead([Standardise(origin), *steps], last.head))
