"""Run a backbone over many images: cache look-up, then decoding and encoding on worker threads."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing

import numpy as np
from PIL import Image

from acclimate.backbones.base import Backbone, Encoder
from acclimate.backbones.cache import open_cache
from acclimate.data.images import ImageItem, UnreadableImage, content_digest, decode
from acclimate.progress import progress
from acclimate.workers import ahead

Outcome = np.ndarray | UnreadableImage


def embed_images(
    images: Sequence[ImageItem],
    backbone: Backbone,
    *,
    device: str = "auto",
    cache: bool = True,
    show_progress: bool = False,
) -> tuple[list[Outcome], list[bool]]:
    """Each image's outcome, and whether it came from the cache.

    Each distinct picture is encoded once, and the backbone is loaded only if one is missing.
    """
    digests = [_digest_or_reason(image) for image in images]
    distinct = {d: image for d, image in zip(digests, images, strict=True) if isinstance(d, bytes)}
    known: dict[bytes, Outcome] = {}

    with ExitStack() as stack:
        store = stack.enter_context(open_cache(backbone.cache_key())) if cache and backbone.cached else None
        if store:
            known = {d: vector for d in distinct if (vector := store.get(d)) is not None}
        cached = [digest in known for digest in digests]

        missing: list[tuple[bytes, ImageItem]] = []
        for digest, image in distinct.items():
            if digest in known:
                continue
            # A damaged file is never cached; finding that out must not load the network on every run.
            if not missing and isinstance(reason := _decode_or_reason(image, backbone), UnreadableImage):
                known[digest] = reason
            else:
                missing.append((digest, image))

        if missing:
            encoder = stack.enter_context(backbone.encoder(device, len(missing)))
            advance = stack.enter_context(progress("Embedding", len(missing), "images", show=show_progress))
            for batch in stack.enter_context(closing(_encode_all(missing, backbone, encoder))):
                if store:
                    store.put((d, vector) for d, vector in batch.items() if isinstance(vector, np.ndarray))
                known |= batch
                advance(len(batch))

    return [known[d] if isinstance(d, bytes) else d for d in digests], cached


def _encode_all(
    jobs: list[tuple[bytes, ImageItem]], backbone: Backbone, encoder: Encoder
) -> Generator[dict[bytes, Outcome], None, None]:
    """Each worker decodes and encodes its own batch, so decoding overlaps the others' network time."""

    def work(batch: list[tuple[bytes, ImageItem]]) -> dict[bytes, Outcome]:
        decoded = {digest: _decode_or_reason(item, backbone) for digest, item in batch}
        failed = {d: reason for d, reason in decoded.items() if isinstance(reason, UnreadableImage)}
        images = {d: image for d, image in decoded.items() if isinstance(image, Image.Image)}
        vectors = encoder.encode(list(images.values())) if images else []
        return {**failed, **dict(zip(images, vectors, strict=True))}

    size = encoder.batch_size
    return ahead(work, (jobs[start : start + size] for start in range(0, len(jobs), size)), encoder.workers)


def _digest_or_reason(item: ImageItem) -> bytes | UnreadableImage:
    try:
        return content_digest(item)
    except UnreadableImage as reason:
        return reason


def _decode_or_reason(item: ImageItem, backbone: Backbone) -> Image.Image | UnreadableImage:
    try:
        return backbone.fit_size(decode(item, at_least=backbone.recipe.size))
    except UnreadableImage as reason:
        return reason
