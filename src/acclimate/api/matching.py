"""Retrieval across domains: the gallery items most like each query."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acclimate.api.model import Model, as_model
from acclimate.data.read import true_labels
from acclimate.data.tables import as_csv
from acclimate.errors import InputError
from acclimate.methods.parameters import (
    COUNT,
)
from acclimate.report.matches import draw_matches
from acclimate.scores.retrieval import most_similar, retrieval_scores
from acclimate.storage.edits import write_outputs
from acclimate.storage.outputs import check_replaceable, is_ours


@dataclass(frozen=True, eq=False)
class Matches:
    """What `match` returns.

    Attributes
    ----------
    table
        A row for each query and rank, with `query`, `rank`, `gallery`, `similarity` (a cosine), the gallery item's
        `label`, `correct` where both labels are known, and a `note` on an unreadable query.
    scores
        `map`, `cmc` (ranks 1 to 20) and `n_scored`, if some queries' labels are in the gallery; else None.
    skipped
        Why each unreadable image, by id, was left out.
    picture
        A PNG of some queries beside their matches, if both are images.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> model = acclimate.adapt((Xs, ys), Xt, method="coral").model
    >>> matches = acclimate.match(model, Xt[:2], Xs, top=3)
    >>> matches.table["rank"].tolist()
    [1, 2, 3, 1, 2, 3]
    """

    table: pd.DataFrame
    scores: dict[str, Any] | None
    skipped: list[tuple[str, str]]
    picture: bytes | None = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> list[Path]:
        """Write the table, and the picture beside it with the ending .png.

        Parameters
        ----------
        path
            The CSV file. Only an earlier table of matches is replaced.
        """
        check_replaceable(Path(path), "matches")
        contents = {Path(path): as_csv(self.table)}
        if self.picture:
            contents[picture_path(Path(path))] = self.picture
        write_outputs(contents)
        return list(contents)


def match(model: Model | str | os.PathLike[str], query: Any, gallery: Any, *, top: int = 10) -> Matches:
    """Rank a source-like `gallery` for each target-like `query` item, by cosine in the model's learned space.

    Both take any form that `adapt` does. Their labels, which need not be the model's classes, only score the ranking.

    Parameters
    ----------
    model
        A model or its file.
    query
        Items like the model's target.
    gallery
        Items like the model's source.
    top
        The matches listed for each query.

    Examples
    --------
    >>> Xs, ys, Xt, yt = acclimate.make_shifted_blobs()
    >>> model = acclimate.adapt((Xs, ys), Xt, method="coral").model
    >>> acclimate.match(model, (Xt, yt), (Xs, ys)).scores["map"] > 0.9
    True
    """
    COUNT.check("top", top)
    model = as_model(model)
    asked, held = model.embed_rows(query, "target"), model.embed_rows(gallery, "source")
    if asked.X.shape[1] != held.X.shape[1]:
        raise InputError(
            f"The method {model.stored.method} does not put both domains in one space, so its model cannot match. "
            "Fit one with auto or a deep method."
        )
    ranked, cosines = most_similar(asked.X, held.X, top)
    labels = held.of_kept(held.domain.labels)
    truth = asked.of_kept(true_labels(asked.domain, set(labels) - {""}))
    known = (truth != "")[:, None] & (labels != "")[ranked]
    correct = np.where(known, labels[ranked] == truth[:, None], np.nan)

    n, k = ranked.shape
    columns = {
        "query": asked.of_kept(asked.domain.ids).repeat(k),
        "rank": pd.array(np.tile(np.arange(1, k + 1), n)),
        "gallery": held.of_kept(held.domain.ids)[ranked].ravel(),
        "similarity": cosines.round(4).ravel(),
        "label": labels[ranked].ravel(),
        "correct": pd.array(correct.ravel(), dtype="boolean"),
        "note": "",
    }
    table = pd.DataFrame(columns, index=asked.kept.repeat(k))
    if asked.skipped:
        unread = {"query": [asked.domain.ids[item] for item in asked.skipped], "note": list(asked.skipped.values())}
        table = pd.concat([table, pd.DataFrame(unread, index=list(asked.skipped))]).sort_index(kind="stable")
    skipped = [(rows.domain.ids[item], reason) for rows in (asked, held) for item, reason in rows.skipped.items()]
    picture = draw_matches(asked.images, held.images, ranked, correct) if asked.images and held.images else None
    return Matches(table.reset_index(drop=True), retrieval_scores(asked.X, held.X, truth, labels), skipped, picture)


def picture_path(table: Path) -> Path:
    path = table.with_suffix(".png")
    if path == table or (path.exists() and not is_ours(path, "picture")):
        raise InputError(f"The picture would replace {path}, which match did not draw. Choose another --out.")
    return path
