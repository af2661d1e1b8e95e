"""Time each solver beside its literal form, in one run.

    python benchmarks/solvers.py DATA [NAME ...]

A peer runs at whichever BLAS thread count is faster in a pilot; ours runs with its defaults.
"""

import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import acclimate
from acclimate.benchmark.datasets import Datasets
from acclimate.benchmark.splits import draw_split
from acclimate.benchmark.suite import load_suite, plan
from acclimate.numerics.coding import update_dictionary
from acclimate.numerics.rows import content_order, domain_contrast, gaussian_kernel
from acclimate.numerics.similarity import learn_similarity
from acclimate.runtime.settings import Runtime

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import literal

DATA = Path(sys.argv[1])


def timed(work, repeats=1):
    seconds = []
    for _ in range(repeats):
        time.sleep(0.3)  # BLAS threads spin for a moment after a call, which would slow the next one.
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def at_best_threads(work, pilot=None, repeats=1):
    def run(job, threads):
        with threadpool_limits(threads):
            return (*timed(job, repeats), threads)

    best = min((run(pilot or work, threads) for threads in {1, os.cpu_count()}), key=lambda found: found[0])
    return run(work, best[2]) if pilot else best


def report(name, ours, peer, note):
    print(
        f"{name}: {ours[0]:.3f} s against {peer[0]:.2f} s on {peer[2]} threads, {peer[0] / ours[0]:.1f}x; {note}",
        flush=True,
    )


def domains(suite, names):
    chosen, task = load_suite(suite), ">".join(names)
    job = plan(chosen, {"source-only": "source-only"}, [], [task], 1, None)[0]
    pair = Datasets(chosen, [job], DATA, "dinov2-small", False, Runtime()).pair(job)
    return pair.source, pair.target


def z_scores(X):
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)


def surf(names):
    source, target = domains("office-caltech-surf", names)
    return (
        z_scores(source.X.astype(float)),
        source.y.astype(int) - 1,
        z_scores(target.X.astype(float)),
        target.y.astype(int) - 1,
    )


def fit_predict(method, Xs, ys, Xt):
    X, y, sample_domain = acclimate.stack(Xs, ys, Xt)
    return method.fit(X, y, sample_domain=sample_domain).predict(Xt)


def tclr():
    Xs, ys, Xt, _ = surf("CA")
    Xs, Xt = literal.unit(Xs), literal.unit(Xt)
    ours = timed(lambda: fit_predict(acclimate.TCLR(preprocess=None), Xs, ys, Xt), 5)
    solve = partial(literal.collaborative_scores, Xs, ys)
    peer = at_best_threads(lambda: solve(Xt).argmin(axis=1), lambda: solve(Xt[:40]))
    report("TCLR, C>A", ours, peer, f"{np.sum(ours[1] != peer[1])} of {len(Xt)} labels differ")


def lmllc():
    """Both start from the same reduced rows and atoms, build the graph, and run 10 rounds."""
    Xs, ys, Xt, _ = surf("AW")
    method = acclimate.LMLLC(preprocess="unit")
    whole = timed(lambda: fit_predict(method, Xs, ys, Xt), 3)
    coder = method.predictor_.target_steps[-2]
    X = np.vstack([literal.unit(Xs), literal.unit(Xt)]) @ method.predictor_.target_steps[1].matrix
    X = literal.unit(X).astype(coder.rows.dtype)
    start = method.initial_atoms(X[content_order(X)])
    e = domain_contrast(len(Xs), len(Xt)).astype(X.dtype)
    ours = timed(lambda: method.learn(X, start, method.coupling(X, e)), 3)

    def slow(rounds, rows):
        rows, B = rows.astype(float), start.astype(float)
        Q, Z = literal.coupling_matrix(rows, len(rows) * len(Xs) // len(X), 1, 1e5), np.zeros((len(rows), len(B)))
        for done in range(rounds):
            B = update_dictionary(B, rows, Z) if done else B
            Z = literal.code_pass(rows, B, Z, Q, 0.01, "local-l1")
        penalty = 0.01 * np.sum(np.exp(literal.cdist(rows, B)) * np.abs(Z))
        return np.sum((rows - Z @ B) ** 2) + penalty + np.sum(Z * (Q @ Z))

    peer = at_best_threads(lambda: slow(10, X), lambda: slow(1, X[::10]))
    objectives = f"objective {method.objective_history_[-1]:.1f} against {peer[1]:.1f}"
    report("LMLLC, A>W", ours, peer, f"{objectives}; with PCA, k-means and the classifier {whole[0]:.2f} s")


def fda():
    """The open-set protocol, with features widened to 4096 by a random ReLU layer."""
    setting = load_suite("office31-open").settings["open"]
    split = draw_split(*domains("office31-open", "AW"), setting, 20, 0)
    lift = np.random.default_rng(0).normal(size=(split.source.X.shape[1], 4096))
    S, T = (z_scores(np.maximum(X @ lift, 0)) for X in (split.source.X[split.drawn], split.target.X))
    ys = np.unique(split.source.y[split.drawn], return_inverse=True)[1]
    ours = timed(lambda: fit_predict(acclimate.FDA(preprocess=None), S, ys, T), 5)
    slow = partial(literal.fuzzy_adaptation, S, ys, T)
    peer = at_best_threads(lambda: slow()[1], lambda: slow(rounds=1))
    report("FDA, A>W", ours, peer, f"{np.sum(ours[1] != peer[1])} of {len(T)} labels differ")


def arct():
    split = draw_split(*domains("office31-few-shot", "AW"), load_suite("office31-few-shot").settings["main"], 20, 0)
    labelled = split.given != ""
    A, B = literal.unit(split.source.X[split.drawn]).astype(float), literal.unit(split.target.X[labelled]).astype(float)
    KA, KB, F0 = (gaussian_kernel(P, Q, 0.5) for P, Q in ((A, A), (B, B), (A, B)))
    bounds = np.percentile(np.concatenate([K.ravel() for K in (KA, KB, F0, F0)]), [2, 98])
    problem = KA, KB, F0, split.source.y[split.drawn][:, None] == split.given[labelled], bounds, 1000
    ours = timed(lambda: learn_similarity(*problem, 0.01, 500).S, 3)
    slow = partial(literal.bregman_projections, *problem)
    peer = at_best_threads(slow, lambda: slow(max_steps=3000))
    objectives = [literal.similarity_objective(S, *problem) for S in (ours[1], peer[1])]
    report("ARC-t, A>W", ours, peer, "objective {:.1f} against {:.1f}".format(*objectives))


CASES = {"tclr": tclr, "lmllc": lmllc, "fda": fda, "arct": arct}
warnings.simplefilter("ignore")
for case in sys.argv[2:] or CASES:
    CASES[case]()
