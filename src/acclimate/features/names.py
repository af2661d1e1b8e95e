"""Class names as vectors that can be compared with a backbone's image vectors."""

import hashlib
import re
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import TypeVar

import numpy as np

from acclimate.errors import InputError, cause
from acclimate.features.cache import open_cache
from acclimate.features.engine.networks import ENGINE_VERSION, embed_texts
from acclimate.features.table import BACKBONES
from acclimate.numerics.rows import unit_rows

Key = TypeVar("Key")


def name_vectors(
    backbone: str, names: Iterable[str], descriptions: Mapping[str, str] | None = None, *, cache: bool
) -> dict[str, np.ndarray]:
    """Empty unless the backbone reads text, and at least two classes have a word. A description replaces the name."""
    phrases = {name: _phrase((descriptions or {}).get(name) or name) for name in names}
    prompts = {name: _prompt(text) for name, text in phrases.items() if re.search(r"[^\W\d]{2}", text)}
    try:
        return _embedded(backbone, prompts, cache=cache) if len(prompts) > 1 else {}
    except InputError as error:  # Without a connection, a run on cached images should still finish.
        warnings.warn(f"The class names were not used, as {backbone} did not load: {cause(error)}.", stacklevel=2)
        return {}


def described_vectors(backbone: str, descriptions: Mapping[str, str], *, cache: bool) -> dict[str, np.ndarray]:
    """For classes that have nothing else: the sum of two wordings, and a vector even for a name with no word."""
    phrases = {name: _phrase(text or name) for name, text in descriptions.items()}
    prompts = {
        (name, bare): text if bare else _prompt(text) for name, text in phrases.items() for bare in (False, True)
    }
    found = _embedded(backbone, prompts, cache=cache)
    return {name: unit_rows(np.stack([found[name, False], found[name, True]])).sum(axis=0) for name in phrases if found}


def _phrase(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text))).lower()


def _prompt(phrase: str) -> str:
    return f"a photo of {phrase}" if re.match(r"(an?|the) \w\w", phrase) else f"a photo of a {phrase}"


def _embedded(backbone: str, prompts: Mapping[Key, str], *, cache: bool) -> dict[Key, np.ndarray]:
    entry = BACKBONES.get(backbone)
    if not (entry and entry.reads_text):
        return {}
    digests = {name: hashlib.sha256(f"{ENGINE_VERSION} {prompt}".encode()).digest() for name, prompt in prompts.items()}
    with ExitStack() as stack:
        store = stack.enter_context(open_cache(f"names-{entry.revision}")) if cache else None
        known = store.get(digests.values()) if store else {}
        vectors = {name: known[digest] for name, digest in digests.items() if digest in known}
        if missing := [name for name in prompts if name not in vectors]:
            made = embed_texts(entry.location, entry.revision, [prompts[name] for name in missing])
            vectors |= zip(missing, made, strict=True)
            if store:
                store.put((digests[name], vectors[name]) for name in missing)
    return vectors
