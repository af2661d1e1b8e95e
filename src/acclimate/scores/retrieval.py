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
        indices[rows] = _ranking(similarity, k)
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
        query, rank = np.divmod(
            np.flatnonzero(held[_ranking(queries[rows] @ gallery.T)] == wanted[rows, None]), len(gallery)
        )
        counts = np.bincount(query)
        starts = np.cumsum(counts) - counts
        precisions.append(np.bincount(query, (1 + np.arange(len(query)) - starts[query]) / (1 + rank)) / counts)
        firsts.append(rank[starts])
    cmc = (np.concatenate(firsts)[:, None] <= np.arange(CMC_RANKS)).mean(axis=0)
    return {"n_scored": len(queries), "map": float(np.concatenate(precisions).mean()), "cmc": cmc.tolist()}


def _ranking(cosines: np.ndarray, k: int | None = None) -> np.ndarray:
    """Each row's k best columns. Sorting integers that end in the column is many times faster than a stable argsort."""
    bits = cosines.shape[1].bit_length()
    # Equal rows get products that differ in the last bits, according to their place in the matrix; those are dropped.
    keys = np.rint(cosines * -(2.0 ** min(38, 61 - bits))).astype(np.int64)
    keys <<= bits
    keys |= np.arange(cosines.shape[1])
    if k is not None:
        keys.partition(k - 1, axis=1)
        keys = keys[:, :k]
    keys.sort(axis=1)
    keys &= 2**bits - 1
    return keys


def _unit(X: np.ndarray) -> np.ndarray:
    return unit_rows(X.astype(np.float64))
