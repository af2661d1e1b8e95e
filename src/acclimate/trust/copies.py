"""Items that are copies of each other, exact or nearly so, within or across the domains."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from acclimate.data.images import ImageItem, UnreadableImage, decode
from acclimate.numerics.cells import Cells
from acclimate.numerics.rows import blocks, column_means, row_keys

_NEIGHBOURS, _SKETCH_WIDTH = 8, 64
_WIDE = 32  # features; with fewer, two rows often lie close by chance
_CLOSE_ROWS = 0.2  # of the distance to the furthest of a row's neighbours
_SIDE, _PAIRS_AT_ONCE, _MOST_PAIRS = 32, 48, 5000
_CLOSE_PIXELS, _LARGEST_PIXEL_CHANGE = 0.2, 32  # of the pictures' contrast; in levels of 255


def copies(Xs: np.ndarray, Xt: np.ndarray, images: Sequence[ImageItem | None]) -> list[np.ndarray]:
    """Groups of rows, numbered through the source and then the target, the largest first.

    `images` has an entry for each row. Saving a picture again can move its features as far as taking another would,
    so for pictures the features only say which pairs to compare.
    """
    _, firsts, places = np.unique(np.concatenate([row_keys(Xs), row_keys(Xt)]), return_index=True, return_inverse=True)
    pairs = [np.column_stack([np.arange(len(places)), firsts[places]])]
    if Xs.shape[1] == Xt.shape[1] >= _WIDE and len(firsts) > _NEIGHBOURS:
        close, closeness = _closest_pairs(Xs, Xt, np.sort(firsts))
        pictured = np.array([image is not None for image in images])[close].all(axis=1)
        across = (close < len(Xs)).sum(axis=1) == 1  # Leaks matter most, so they do not queue behind the others.
        pairs.append(close[~pictured & (closeness < _CLOSE_ROWS)])
        pairs += [_same_pictures(close[pictured & kind], images) for kind in (across, ~across)]
    edges = np.vstack(pairs).T
    graph = sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(len(places), len(places)))
    group = connected_components(graph, directed=False)[1]
    shared = np.flatnonzero(np.bincount(group)[group] > 1)
    shared = shared[np.argsort(group[shared], kind="stable")]
    groups = np.split(shared, np.flatnonzero(np.diff(group[shared])) + 1) if len(shared) else []
    return sorted(groups, key=lambda rows: (-len(rows), rows[0]))


def _closest_pairs(Xs: np.ndarray, Xt: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with its two nearest, and their distance over that to its furthest neighbour; the least first."""

    def at(chosen: np.ndarray) -> np.ndarray:
        found, in_source = np.empty((len(chosen), Xt.shape[1]), Xt.dtype), chosen < len(Xs)
        found[in_source], found[~in_source] = Xs[chosen[in_source]], Xt[chosen[~in_source] - len(Xs)]
        return found

    centre = column_means(Xt).astype(Xt.dtype)
    projection = np.random.default_rng(0).normal(size=(Xt.shape[1], _SKETCH_WIDTH)).astype(Xt.dtype)
    sketch = np.vstack([(at(rows[part]) - centre) @ projection for part in blocks(len(rows), Xt.shape[1])])
    sketch = (sketch / (np.abs(sketch).max() or 1)).astype(np.float32)
    near = rows[Cells(sketch, _NEIGHBOURS).nearest(sketch, skip=np.arange(len(rows)))[0]]
    distances = np.empty(near.shape)
    for part in blocks(len(rows), Xt.shape[1]):
        own = at(rows[part])
        distances[part] = np.column_stack([np.linalg.norm(at(column) - own, axis=1) for column in near[part].T])
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :2]
    closeness = (np.take_along_axis(distances, nearest, 1) / distances.max(axis=1, keepdims=True).clip(1e-30)).ravel()
    pairs = np.sort(np.column_stack([rows.repeat(2), np.take_along_axis(near, nearest, 1).ravel()]), axis=1)
    order = np.argsort(closeness, kind="stable")
    order = order[np.sort(np.unique(pairs[order] @ [len(Xs) + len(Xt), 1], return_index=True)[1])]
    return pairs[order], closeness[order]


def _same_pictures(pairs: np.ndarray, images: Sequence[ImageItem | None]) -> np.ndarray:
    """Goes down the pairs until a batch holds no copy, so that data with none costs few pictures."""
    thumbnail = cache(lambda row: _thumbnail(images[row]))
    found = [pairs[:0]]
    for start in range(0, min(len(pairs), _MOST_PAIRS), _PAIRS_AT_ONCE):
        batch = pairs[start : start + _PAIRS_AT_ONCE]
        found.append(batch[[_alike(thumbnail(first), thumbnail(second)) for first, second in batch]])
        if not len(found[-1]):
            break
    return np.vstack(found)


def _thumbnail(image: ImageItem | None) -> np.ndarray | None:
    try:
        whole = None if image is None else decode(image, 4 * _SIDE)
    except UnreadableImage:  # It has gone since it was embedded.
        return None
    return None if whole is None else np.asarray(whole.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))


def _alike(first: np.ndarray | None, second: np.ndarray | None) -> bool:
    if first is None or second is None:
        return False
    change = first.astype(float) - second
    contrast = np.sqrt(min(picture.var(axis=(0, 1)).mean() for picture in (first, second)))
    return bool(
        np.sqrt(np.mean(change**2)) <= _CLOSE_PIXELS * contrast and np.abs(change).max() <= _LARGEST_PIXEL_CHANGE
    )
