"""Embedding on this machine's threads."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from PIL import Image

from acclimate.data.images import ImageItem, UnreadableImage
from acclimate.features.base import Backbone
from acclimate.features.encoder import Encoder
from acclimate.runtime.workers import ahead

Outcome = np.ndarray | UnreadableImage
Jobs = list[tuple[bytes, ImageItem]]
# Gives the jobs' outcomes by their digests, some at a time and in any order.
Engine = Callable[[Jobs], Generator[dict[bytes, Outcome], None, None]]


@contextmanager
def on_this_machine(backbone: Backbone, device: str, n_images: int) -> Iterator[Engine]:
    with backbone.encoder(device, n_images) as encoder:
        yield partial(_encode_all, backbone, encoder)


def _encode_all(backbone: Backbone, encoder: Encoder, jobs: Jobs) -> Generator[dict[bytes, Outcome], None, None]:
    """Each worker decodes and encodes its own batch, so decoding overlaps the others' network time."""

    def work(batch: Jobs) -> dict[bytes, Outcome]:
        decoded = {digest: try_to_read(item, backbone) for digest, item in batch}
        failed = {d: reason for d, reason in decoded.items() if isinstance(reason, UnreadableImage)}
        images = {d: image for d, image in decoded.items() if isinstance(image, Image.Image)}
        vectors = encoder.encode(list(images.values())) if images else []
        return {**failed, **dict(zip(images, vectors, strict=True))}

    size = encoder.batch_size
    return ahead(work, (jobs[start : start + size] for start in range(0, len(jobs), size)), encoder.workers)


def try_to_read(item: ImageItem, backbone: Backbone) -> Image.Image | UnreadableImage:
    try:
        return backbone.read(item)
    except UnreadableImage as reason:
        return UnreadableImage(str(reason))  # without the traceback, which holds on to the pixels
