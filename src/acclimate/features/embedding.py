"""Run a backbone over any number of images, a window at a time: cache look-up, then encoding of what is missing."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from itertools import chain

import numpy as np
from PIL import Image

from acclimate.data.images import ImageItem, UnreadableImage, content_digest
from acclimate.features.base import Backbone
from acclimate.features.cache import open_cache
from acclimate.features.encoder import light_workers
from acclimate.features.local import Engine, Outcome, on_this_machine, try_to_read
from acclimate.runtime.progress import progress
from acclimate.runtime.settings import Runtime
from acclimate.runtime.workers import ahead

WINDOW, _WINDOW_ON_A_CLUSTER = 2048, 65536
_HASHED_TOGETHER = 64


def embed_images(images: Sequence[ImageItem], backbone: Backbone, runtime: Runtime) -> tuple[list[Outcome], list[bool]]:
    """Each image's outcome, and whether it came from the cache."""
    if runtime.distributed:
        from acclimate.runtime import distributed

        shares = distributed.gather(
            _joined(embed_windows(images[distributed.rank() :: distributed.size()], backbone, runtime))
        )
        places = [divmod(item, distributed.size()) for item in range(len(images))]
        return [shares[rank][0][at] for at, rank in places], [shares[rank][1][at] for at, rank in places]
    return _joined(embed_windows(images, backbone, runtime))


def embed_windows(
    images: Sequence[ImageItem], backbone: Backbone, runtime: Runtime
) -> Generator[tuple[list[Outcome], list[bool]], None, None]:
    """`embed_images` in order, for a few images at a time. The backbone is loaded only if one is missing."""
    size, engine = _WINDOW_ON_A_CLUSTER if runtime.cluster else WINDOW, None
    with ExitStack() as stack:
        store = stack.enter_context(open_cache(backbone.cache_key())) if runtime.cache and backbone.cached else None
        for start in range(0, len(images), size):
            window = list(images[start : start + size])
            digests = _digests(window)
            distinct = {d: image for d, image in zip(digests, window, strict=True) if isinstance(d, bytes)}
            known: dict[bytes, Outcome] = dict(store.get(distinct)) if store else {}
            cached = [digest in known for digest in digests]
            missing = [job for job in distinct.items() if job[0] not in known]
            # A damaged file is never cached; finding that out must not load the network on every run.
            while missing and not engine and backbone.must_load:
                if not isinstance(reason := try_to_read(missing[0][1], backbone), UnreadableImage):
                    break
                known[missing.pop(0)[0]] = reason
            if missing and not engine:
                later = max(0, len(images) - start - size)
                engine = stack.enter_context(_start(backbone, runtime, len(missing) + later))
                advance = stack.enter_context(
                    progress("Embedding", len(images) - start, "images", show=runtime.progress)
                )
            if engine:
                advance(0, len(window) - len(missing))
            if engine and missing:
                with closing(engine(missing)) as batches:
                    for batch in batches:
                        if store:
                            store.put((d, vector) for d, vector in batch.items() if isinstance(vector, np.ndarray))
                        known |= batch
                        advance(len(batch))
            yield [known[d] if isinstance(d, bytes) else d for d in digests], cached


def _start(backbone: Backbone, runtime: Runtime, n_images: int) -> AbstractContextManager[Engine]:
    if runtime.cluster:
        from acclimate.features.cluster import on_cluster

        return on_cluster(runtime.cluster, backbone, runtime.device)
    return on_this_machine(backbone, runtime.device, n_images)


def _joined(windows: Iterator[tuple[list[Outcome], list[bool]]]) -> tuple[list[Outcome], list[bool]]:
    parts = list(windows)
    return [outcome for part in parts for outcome in part[0]], [hit for part in parts for hit in part[1]]


def _digests(images: list[ImageItem]) -> list[bytes | UnreadableImage]:
    def digest(item: ImageItem) -> bytes | UnreadableImage:
        try:
            return content_digest(item)
        except UnreadableImage as reason:
            return UnreadableImage(str(reason))

    groups = (images[start : start + _HASHED_TOGETHER] for start in range(0, len(images), _HASHED_TOGETHER))
    # One PIL image may be listed twice, and two threads must not both load it.
    workers = 1 if isinstance(images[0], Image.Image) else light_workers()
    return list(chain.from_iterable(ahead(lambda group: list(map(digest, group)), groups, workers)))
