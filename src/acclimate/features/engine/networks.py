"""The engine's networks, from the name of a pinned checkpoint."""

from collections.abc import Callable, Sequence

import numpy as np

from acclimate.features.engine import compiler, readers
from acclimate.features.engine.graph import Graph, Program
from acclimate.features.engine.session import LoadedProgram
from acclimate.features.engine.store import kept
from acclimate.features.hub import hub_file, model_files
from acclimate.model.recipe import Recipe

# Raise this when a change alters the vectors, so that cached graphs and features are made again.
ENGINE_VERSION = 1
_TOKENS, _END_TOKEN = 64, 1  # SigLIP was trained on texts padded to this length with its end token.


def image_program(repository: str, recipe: Recipe, *, int8: bool) -> Program:
    """From a picture at the recipe's size, as height x width x 3 bytes, to its vector."""

    def build() -> Program:
        model = readers.image_transformer(_checkpoint(repository, recipe.revision), recipe.size)
        return compiler.image_program(model, recipe.size, recipe.mean, recipe.std, int8=int8)

    # In float32 a graph would be a second copy of the checkpoint, and hardly quicker to load.
    return _kept(build, "image", recipe.revision, recipe.size, recipe.mean, recipe.std) if int8 else build()


def image_vector(graph: Graph, pixels: str, repository: str, recipe: Recipe, *, int8: bool) -> str:
    """The same network inside a larger graph."""
    model = readers.image_transformer(_checkpoint(repository, recipe.revision), recipe.size)
    return compiler.image_vector(graph, pixels, model, recipe.size, recipe.mean, recipe.std, int8=int8)


def embed_texts(repository: str, revision: str, texts: Sequence[str]) -> list[np.ndarray]:
    """SigLIP's vector for each."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(hub_file(repository, "tokenizer.json", revision)))
    tokenizer.enable_truncation(_TOKENS)
    tokenizer.enable_padding(pad_id=_END_TOKEN, length=_TOKENS)
    checkpoint = _checkpoint(repository, revision)
    program = _kept(lambda: compiler.text_program(readers.text_transformer(checkpoint), int8=True), "text", revision)
    return LoadedProgram(program).map(lambda text: readers.word_vectors(checkpoint, tokenizer.encode(text).ids), texts)


def _checkpoint(repository: str, revision: str) -> readers.Checkpoint:
    return readers.Checkpoint(*model_files(repository, revision))


def _kept(build: Callable[[], Program], *facts: object) -> Program:
    return kept(repr((ENGINE_VERSION, *facts)), build)
