"""Images to feature rows, in memory or in a file."""

import os
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from acclimate.api.model import Model, as_model
from acclimate.data.pixels import PixelRule
from acclimate.data.read import Reading, read_domain
from acclimate.errors import InputError, cause
from acclimate.features.extraction import Features, featurise_in_parts
from acclimate.features.file import write_features
from acclimate.features.table import DEFAULT_BACKBONE, make_backbone
from acclimate.model.recipe import Recipe
from acclimate.runtime.settings import Runtime
from acclimate.storage.files import write_files
from acclimate.storage.outputs import check_output


@dataclass(frozen=True, eq=False)
class Embeddings:
    """What `embed` returns. NumPy takes it for its `X`.

    Attributes
    ----------
    X
        A float32 row for each readable image.
    ids
        Each row's id.
    y
        Each row's label, or None if no image has one.
    skipped
        The id of each unreadable image, with the reason.
    n_cached
        How many rows came from the cache.
    notes
        What was passed over, and how deep pixels were scaled.

    Examples
    --------
    >>> from PIL import Image
    >>> pictures = [Image.new("RGB", (64, 48), colour) for colour in ("red", "blue")]
    >>> made = acclimate.embed((pictures, ["warm", "cold"]), backbone="pixels")
    >>> made.ids, made.y.tolist()
    (['0', '1'], ['warm', 'cold'])
    >>> made.save("features.npz")
    """

    X: np.ndarray
    ids: list[str] = field(repr=False)
    y: np.ndarray | None
    skipped: list[tuple[str, str]]
    n_cached: int
    notes: list[str]
    _recipe: Recipe = field(repr=False)
    _pixel_rule: PixelRule = field(repr=False)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.X, dtype, copy=copy)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .npz file that every command takes in place of the images.

        Parameters
        ----------
        path
            A name that ends in .npz. Only an earlier feature file is replaced.
        """
        _check_file(Path(path))
        write_files(
            {Path(path): lambda file: write_features(file, self.X, self.ids, self.y, self._recipe, self._pixel_rule)}
        )


def embed(
    items: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    backbone: Any = None,
    model: Model | str | os.PathLike[str] | None = None,
    domain: str = "target",
    bands: Any = None,
    encoding: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    cache: bool = True,
    progress: bool = False,
    ray: str | None = None,
) -> Embeddings:
    """Turn images into feature rows, with a backbone or in a model's learned space.

    Parameters
    ----------
    items
        Images, in any form that `adapt` takes. With `model`, they may be feature rows.
    out
        A .npz file to write, as `Embeddings.save` does.
    backbone
        A name from `acclimate backbones`, a Hugging Face id, a local folder or a torch module. The default is
        siglip-base. With `model`, it is as for `load`.
    model
        A model or its file, whose learned features are wanted. A loaded one keeps the options that it was loaded with.
    domain
        With `model`, whether the items are like its "source" or its "target".
    bands
        Which one to three bands of each picture to use, counted from 1, as in [4, 3, 2] or "4,3,2".
    encoding
        That of text tables which are not UTF-8, such as "cp1252".
    device
        Where the backbone runs: "auto", "cpu", "cuda", "cuda:1", "mps" and so on.
    precision
        Its arithmetic: "auto", "float32", "bfloat16", "float16" or "int8".
    cache
        Whether features are read from and kept in the cache.
    progress
        Whether progress is shown on standard error.
    ray
        The address of a running Ray cluster that embeds the images.

    Examples
    --------
    >>> from PIL import Image
    >>> pictures = [Image.new("RGB", (64, 48), colour) for colour in ("red", "blue")]
    >>> acclimate.embed(pictures, backbone="pixels").X.shape
    (2, 3072)
    """
    if out is not None:
        _check_file(Path(out), items)
    if model is not None:
        if precision != "auto":
            raise InputError("A model embeds in the precision that it was fitted with. Leave out --precision.")
        running = {"device": device, "cache": cache, "progress": progress, "ray": ray}
        loaded = as_model(model, backbone=backbone, bands=bands, encoding=encoding, **running)
        embeddings = _gathered(loaded.embed_in_parts(items, domain), loaded.embedding_recipe, out)
    else:
        network = make_backbone(DEFAULT_BACKBONE if backbone is None else backbone, precision)
        images = read_domain(items, reading=Reading.of(bands, encoding))
        if images.images is None:
            raise InputError(f"{images.name} already holds features. Give embed a folder or a table of images.")
        parts = featurise_in_parts(images, network, Runtime(device, cache, progress, ray))
        embeddings = _gathered(parts, lambda: network.recipe, out)
    if out is not None:
        embeddings.save(out)
    return embeddings


def _check_file(out: Path, items: Any = None) -> None:
    if out.suffix.lower() != ".npz":
        raise InputError(f"{out} does not end in .npz. Give --out a name that does.")
    check_output(out, "features", *[Path(items)] if isinstance(items, str | os.PathLike) else [])


def _gathered(parts: Iterable[Features], recipe: Callable[[], Recipe], out: Any) -> Embeddings:
    """The rows go to a nameless file and are mapped from it, so that memory does not grow with their number.

    `recipe` is asked at the end, since learning a codebook changes it.
    """
    ids: list[str] = []
    labels: list[str] = []
    skipped: list[tuple[str, str]] = []
    n_cached = 0
    folder = None if out is None else next(filter(os.path.isdir, Path(out).absolute().parents))
    try:
        with tempfile.TemporaryFile(dir=folder) as rows:
            for part in parts:
                rows.write(part.X.astype("<f4").tobytes())
                ids += (part.domain.ids[item] for item in part.kept)
                labels += (part.domain.labels[item] for item in part.kept)
                skipped += ((part.domain.ids[item], reason) for item, reason in part.skipped.items())
                n_cached += part.n_cached
            rows.flush()
            X = np.asarray(np.memmap(rows, "<f4", "c")).reshape(len(ids), -1)
    except OSError as error:
        raise InputError(f"Cannot write {out or 'the rows'}: {error.strerror or cause(error)}.") from error
    y = np.array(labels, int if part.domain.integer_labels and all(labels) else str) if any(labels) else None
    return Embeddings(X, ids, y, skipped, n_cached, part.domain.notes, recipe(), part.domain.pixel_rule)
