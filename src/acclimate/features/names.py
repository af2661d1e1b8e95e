"""Class names as vectors that can be compared with a backbone's image vectors."""

import hashlib
import re
import warnings
from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from acclimate.errors import InputError, cause
from acclimate.features.cache import open_cache
from acclimate.features.engine.networks import ENGINE_VERSION, embed_texts
from acclimate.features.table import BACKBONES


def name_vectors(backbone: str, names: Iterable[str], *, cache: bool) -> dict[str, np.ndarray]:
    """Empty unless the backbone reads text, and at least two names hold a word."""
    entry = BACKBONES.get(backbone)
    phrases = {name: " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))) for name in names}
    prompts = {name: f"a photo of a {text.lower()}" for name, text in phrases.items() if re.search(r"[^\W\d]{2}", text)}
    if not (entry and entry.reads_text and len(prompts) > 1):
        return {}
    digests = {name: hashlib.sha256(f"{ENGINE_VERSION} {prompt}".encode()).digest() for name, prompt in prompts.items()}
    with ExitStack() as stack:
        store = stack.enter_context(open_cache(f"names-{entry.revision}")) if cache else None
        known = store.get(digests.values()) if store else {}
        vectors = {name: known[digest] for name, digest in digests.items() if digest in known}
        if missing := [name for name in prompts if name not in vectors]:
            try:
                made = embed_texts(entry.location, entry.revision, [prompts[name] for name in missing])
                vectors |= zip(missing, made, strict=True)
            except InputError as error:  # Without a connection, a run on cached images should still finish.
                warnings.warn(
                    f"The class names were not used, as {backbone} did not load: {cause(error)}.", stacklevel=2
                )
                return {}
            if store:
                store.put((digests[name], vectors[name]) for name in missing)
    return vectors
