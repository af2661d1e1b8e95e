"""Class names as vectors that can be compared with a backbone's image vectors."""

import hashlib
import re
import warnings
from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np

from acclimate.errors import InputError, cause
from acclimate.features.cache import open_cache
from acclimate.features.hub import hub_file, model_files
from acclimate.features.table import BACKBONES, BackboneEntry

_TOKENS, _END_TOKEN, _BATCH = 64, 1, 16  # SigLIP was trained on texts padded to this length with its end token.


def name_vectors(backbone: str, names: Iterable[str], *, cache: bool) -> dict[str, np.ndarray]:
    """Empty unless the backbone reads text, and at least two names hold a word."""
    entry = BACKBONES.get(backbone)
    phrases = {name: " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))) for name in names}
    prompts = {name: f"a photo of a {text.lower()}" for name, text in phrases.items() if re.search(r"[^\W\d]{2}", text)}
    if not (entry and entry.reads_text and len(prompts) > 1):
        return {}
    digests = {name: hashlib.sha256(prompt.encode()).digest() for name, prompt in prompts.items()}
    with ExitStack() as stack:
        store = stack.enter_context(open_cache(f"names-{entry.revision}")) if cache else None
        known = store.get(digests.values()) if store else {}
        vectors = {name: known[digest] for name, digest in digests.items() if digest in known}
        if missing := [name for name in prompts if name not in vectors]:
            try:
                vectors |= zip(missing, _encode(entry, [prompts[name] for name in missing]), strict=True)
            except InputError as error:  # Without a connection, a run on cached images should still finish.
                warnings.warn(
                    f"The class names were not used, as {backbone} did not load: {cause(error)}.", stacklevel=2
                )
                return {}
            if store:
                store.put((digests[name], vectors[name]) for name in missing)
    return vectors


def _encode(entry: BackboneEntry, prompts: list[str]) -> np.ndarray:
    import torch
    from tokenizers import Tokenizer

    from acclimate.features import hardware, lean

    tokenizer = Tokenizer.from_file(str(hub_file(entry.location, "tokenizer.json", entry.revision)))
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(pad_id=_END_TOKEN, length=_TOKENS)
    tokens = torch.tensor([encoding.ids for encoding in tokenizer.encode_batch(prompts)])
    model = hardware.packed(lean.load_siglip_text(*model_files(entry.location, entry.revision)))
    with torch.inference_mode():
        return torch.cat([model(batch) for batch in tokens.split(_BATCH)]).numpy()
