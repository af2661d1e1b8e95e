"""The algorithms as their papers state them: dense, one row at a time, and slow.

Tests compare the fast solvers with these, and benchmarks time them.
"""

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist
from sklearn.svm import SVC


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def collaborative_scores(X, labels, Y, mu=0.375, w=(0.5, 0.4, 0.1), alpha=3.0, beta=0.1, anchor="mixture", keys=None):
    """s_c for each target row and class: one Cholesky solve a row."""
    G, lengths = X @ X.T, np.sum(X * X, axis=1)
    keys = Y if keys is None else keys
    distances = np.sum(keys * keys, axis=1) - 2 * keys @ keys.T
    np.fill_diagonal(distances, np.inf)
    members = [np.flatnonzero(labels == c) for c in np.unique(labels)]
    parts = [X[rows] for rows in members]
    scores = []
    for i, y in enumerate(Y):
        around = np.asarray(w) @ Y[np.argsort(distances[i], kind="stable")[: len(w)]]
        r = (1 - mu) * y + mu * around
        q = r if anchor == "mixture" else around
        system = G.copy()
        system[np.diag_indices_from(G)] += alpha * (lengths - 2 * X @ q + q @ q) + beta
        z = linalg.cho_solve(
            linalg.cho_factor(system.T, overwrite_a=True, check_finite=False), X @ r, check_finite=False
        )
        scores.append(
            [
                np.linalg.norm(r - z[rows] @ part) / np.linalg.norm(z[rows])
                for rows, part in zip(members, parts, strict=True)
            ]
        )
    return np.array(scores)


def feature_sign(A, h, prices, z):
    """Minimise z'Az - 2 z'h + prices'|z| from z, by the search of Lee, Battle, Raina and Ng."""
    z = z.copy()
    while True:
        gradient, signs = 2 * (A @ z - h), np.sign(z)
        if np.abs(gradient + prices * signs)[z != 0].max(initial=0) < 1e-9:
            excess = np.where(z == 0, np.abs(gradient) - prices, -np.inf)
            j = excess.argmax()
            if excess[j] < 1e-9:
                return z
            signs[j] = -np.sign(gradient[j])
        active = np.flatnonzero(signs)
        block, old = A[np.ix_(active, active)], z[active]
        new = np.linalg.solve(block, h[active] - prices[active] * signs[active] / 2)
        crossing = np.flatnonzero(old * new < 0)
        stops = old + np.append(old[crossing] / (old - new)[crossing], 1)[:, None] * (new - old)
        stops[np.arange(len(crossing)), crossing] = 0
        costs = np.sum(stops * (stops @ block - 2 * h[active]), axis=1) + np.abs(stops) @ prices[active]
        z[active] = stops[costs.argmin()]


def coupling_matrix(X, n_source, gamma, mu, k=5):
    """Q = gamma L + mu e e'."""
    distances = np.sum(X * X, axis=1) - 2 * X @ X.T
    np.fill_diagonal(distances, np.inf)
    S = np.zeros_like(distances)
    np.put_along_axis(S, np.argsort(distances, axis=1)[:, :k], 1, axis=1)
    S = np.maximum(S, S.T)
    e = contrast(np.arange(len(X)) < n_source, np.arange(len(X)) >= n_source)
    return gamma * (np.diag(S.sum(axis=1)) - S) + mu * np.outer(e, e)


def code_pass(X, B, Z, Q, lam, penalty):
    """Update each code in turn, with the others fixed."""
    Z, G, H = Z.copy(), B @ B.T, X @ B.T
    w = np.ones_like(Z) if penalty == "l1" else np.exp(cdist(X, B))
    for i in range(len(X)):
        A, h = G + Q[i, i] * np.eye(len(B)), H[i] - Q[i] @ Z + Q[i, i] * Z[i]
        if penalty == "local-l2":
            ones = np.ones((1, len(B)))
            system = np.block([[A + lam * np.diag(w[i] ** 2), ones.T], [ones, np.zeros((1, 1))]])
            Z[i] = np.linalg.solve(system, np.append(h, 1))[:-1]
        else:
            Z[i] = feature_sign(A, h, lam * w[i], Z[i])
    return Z


def contrast(source, target):
    return source / max(source.sum(), 1) - target / max(target.sum(), 1)


def contrasts(ys, guesses, n_target, marginal, conditional, weighted=False):
    """E, with M = E E'."""
    is_source = np.arange(len(ys) + n_target) < len(ys)
    columns = [np.sqrt(marginal) * contrast(is_source, ~is_source)]
    for c in np.unique(ys) if guesses is not None else ():
        members = np.concatenate([ys, guesses]) == c
        column = contrast(members & is_source, members & ~is_source)
        if weighted:
            column[~is_source] *= np.mean(guesses == c) / np.mean(ys == c)
        columns.append(np.sqrt(conditional) * column)
    return np.column_stack(columns)


def nearest_labels(Zs, ys, Zt):
    return ys[cdist(Zt, Zs).argmin(axis=1)]


def transfer_components(Xs, ys, Xt, k, lam, kernel, rounds=1, marginal=1, conditional=0, weighted=False):
    """TCA, JDA and BDA with n x n matrices. Returns the mapped rows of both domains."""
    X = np.vstack([Xs, Xt])
    distances = cdist(X, X, "sqeuclidean")
    F = {"primal": X, "linear": X @ X.T, "rbf": np.exp(-distances / distances.mean())}[kernel]
    H, guesses = np.eye(len(X)) - 1 / len(X), None
    for _ in range(rounds):
        E = contrasts(ys, guesses, len(Xt), 1 if guesses is None else marginal, conditional, weighted)
        M = E @ E.T / np.linalg.norm(E @ E.T)
        A = linalg.eigh(F.T @ H @ F, F.T @ M @ F + lam * np.eye(F.shape[1]))[1][:, ::-1][:, :k]
        Z = unit(F @ unit(A.T).T)
        guesses = nearest_labels(Z[: len(Xs)], ys, Z[len(Xs) :])
    return Z


def jgsa(Xs, ys, Xt, k, lam=1.0, mu=1.0, beta=0.1, rounds=10):
    classes, identity = np.unique(ys), np.eye(Xs.shape[1])
    means = np.array([Xs[ys == c].mean(axis=0) for c in classes])[ys]
    Sw, Sb = (Xs - means).T @ (Xs - means), (means - Xs.mean(axis=0)).T @ (means - Xs.mean(axis=0))
    N = linalg.block_diag(beta * Sb, mu * len(Xt) * np.cov(Xt.T, bias=True))
    Zs, Zt = Xs, Xt
    for _ in range(rounds):
        E = contrasts(ys, nearest_labels(Zs, ys, Zt), len(Xt), len(classes), 1)
        D = linalg.block_diag(Xs, Xt).T @ E / np.linalg.norm(E[:, 0])
        J = D @ D.T + np.block(
            [[lam * identity + beta * Sw, -lam * identity], [-lam * identity, (lam + mu) * identity]]
        )
        A, B = np.split(linalg.eigh(N, J)[1][:, ::-1][:, :k], 2)
        Zs, Zt = Xs @ A, Xt @ B
    return np.vstack([Zs, Zt])


def density_divergence(Z, e, bandwidth):
    return e @ np.exp(-cdist(Z, Z, "sqeuclidean") / bandwidth) @ e


def dense_map(V, T, w, alpha, keep):
    """W, minimising sum_ij w_ji ||v_i W - t_j||^2 + ridge ||W - keep I||^2."""
    totals, identity = w.sum(axis=0), np.eye(V.shape[1])
    ridge = alpha * np.mean(totals * np.sum(V * V, axis=1))
    system = V.T @ (totals[:, None] * V) + ridge * identity
    return linalg.solve(system, V.T @ (w.T @ T) + ridge * keep * identity, assume_a="pos")


def fuzzy_adaptation(S, ys, T, beta=np.inf, keep=1, rounds=10):
    """FDA with a dense map and an SVM every round. Returns the mapped source and the target's labels."""
    previous = None
    for _ in range(rounds):
        V = np.array([S[ys == c].mean(axis=0) for c in np.unique(ys)])
        d = cdist(T, V, "sqeuclidean")
        phi = beta * (d.max() + d.min())
        u = (1 / d) / (np.sum(1 / d, axis=1, keepdims=True) + 1 / phi)
        winner = np.where(d.min(axis=1) > phi, -1, d.argmin(axis=1))
        if np.array_equal(winner, previous):
            break
        previous = winner
        S = S @ dense_map(V, T, u**2 * (winner[:, None] == np.arange(len(V))), 0.01, keep)
        labels = SVC(kernel="linear", C=2 / T.var(axis=0).sum(), class_weight="balanced").fit(S, ys).predict(T)
    return S, labels


def similarity_objective(S, KA, KB, F0, same, bounds, lam):
    learned = KA @ S @ KB
    F = F0 + learned
    return np.sum(S * learned) / 2 + lam * np.sum(
        (F - np.where(same, np.maximum(F, bounds[1]), np.minimum(F, bounds[0]))) ** 2
    )


def bregman_projections(KA, KB, F0, same, bounds, lam, tol=0.01, max_steps=10**6):
    """ARC-t's S, by projecting onto the most violated constraint until none is violated by more than tol."""
    side = np.where(same, 1.0, -1.0)
    shortfall = np.where(same, bounds[1], bounds[0]) - F0  # less the slack, as it grows
    S, violations = np.zeros_like(F0), np.empty_like(F0)
    for _ in range(max_steps):
        i, j = np.unravel_index(np.multiply(side, shortfall, out=violations).argmax(), F0.shape)
        if violations[i, j] < tol:
            break
        step = shortfall[i, j] / (KA[i, i] * KB[j, j] + 1 / (2 * lam))
        S[i, j] += step
        linalg.blas.dger(-step, KB[j], KA[i], a=shortfall.T, overwrite_a=True)
        shortfall[i, j] -= step / (2 * lam)
    return S
