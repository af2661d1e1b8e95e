"""Ranking a gallery for each query, and the scores of such rankings."""

from typing import Any

import numpy as np

from acclimate.numerics.rows import blocks, unit_rows

CMC_RANKS = 20


def most_similar(queries: np.ndarray, gallery: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices and cosines of each query's k best gallery rows. Ties go to the lower index."""
    queries, gallery = _unit(queries), _unit(gallery)
    k = min(k, len(gallery))
    indices, cosines = np.empty((len(queries), k), dtype=np.int64), np.empty((len(queries), k))
    for rows in blocks(len(queries), len(gallery)):
        similarity = queries[rows] @ gallery.T
        indices[rows] = _ranking(similarity)[:, :k]
        cosines[rows] = np.take_along_axis(similarity, indices[rows], axis=1)
    return indices, cosines


def retrieval_scores(
    queries: np.ndarray, gallery: np.ndarray, query_labels: np.ndarray, gallery_labels: np.ndarray
) -> dict[str, Any] | None:
    """mAP, and CMC up to rank 20, over the queries whose label is in the gallery. None if there are none.

    A query's average precision is the mean, over its correct gallery rows, of the precision at that row's rank.
    CMC at n is the share of queries with a correct row among their first n.
    """
    scored = (query_labels != "") & np.isin(query_labels, gallery_labels)
    if not scored.any():
        return None
    codes = np.unique(np.concatenate([query_labels[scored], gallery_labels]), return_inverse=True)[1]
    wanted, held = np.split(codes, [scored.sum()])
    queries, gallery = _unit(queries[scored]), _unit(gallery)
    precisions, firsts = [], []
    for rows in blocks(len(queries), len(gallery)):
        correct = held[_ranking(queries[rows] @ gallery.T)] == wanted[rows, None]
        precision = correct.cumsum(axis=1) / np.arange(1, len(gallery) + 1)
        precisions.append((precision * correct).sum(axis=1) / correct.sum(axis=1))
        firsts.append(correct.argmax(axis=1))
    cmc = (np.concatenate(firsts)[:, None] <= np.arange(CMC_RANKS)).mean(axis=0)
    return {"n_scored": len(queries), "map": float(np.concatenate(precisions).mean()), "cmc": cmc.tolist()}


def _ranking(similarity: np.ndarray) -> np.ndarray:
    # Equal rows get products that differ in the last bits, according to their place in the matrix.
    return np.argsort(-similarity.round(12), axis=1, kind="stable")


def _unit(X: np.ndarray) -> np.ndarray:
    return unit_rows(X.astype(np.float64))
