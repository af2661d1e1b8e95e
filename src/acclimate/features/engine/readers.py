"""The publishers' checkpoints as transformers, without torch."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from acclimate.errors import InputError, cause
from acclimate.features.engine.resizing import cubic
from acclimate.features.engine.transformer import Block, Linear, Norm, Transformer

# SigLIP's config.json leaves out the settings that have these values.
_SIGLIP_DEFAULTS = {"num_hidden_layers": 12, "num_attention_heads": 12, "layer_norm_eps": 1e-6}
_CUBIC = -0.75  # torch's bicubic kernel; Pillow's has -0.5


class Checkpoint:
    """A config.json, and the tensors of a safetensors file."""

    def __init__(self, config: Path, weights: Path) -> None:
        try:
            self.settings: dict[str, Any] = json.loads(config.read_bytes())
            # Not mapped, since every page that was ever read would count as this process's memory.
            self._path, self._file = weights, safe_open(weights, "numpy", backend="pread")
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(
                f"The backbone's files in {weights.parent} cannot be read: {cause(error)}. "
                "Remove that model from the Hugging Face cache, and it will be downloaded again."
            ) from error

    def tensor(self, name: str) -> np.ndarray:
        return self._file.get_tensor(name)

    def rows(self, name: str, places: list[int]) -> np.ndarray:
        with safe_open(self._path, "numpy") as file:
            table = file.get_slice(name)
            return np.vstack([table[place : place + 1] for place in places])

    def linear(self, name: str) -> Linear:
        return Linear(self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias"))

    def norm(self, name: str) -> Norm:
        return Norm(*self.linear(name))


def image_transformer(checkpoint: Checkpoint, size: int) -> Transformer:
    """SigLIP's image side or DINOv2, for square pictures of this size."""
    return _dinov2(checkpoint, size) if checkpoint.settings["model_type"] == "dinov2" else _siglip_image(checkpoint)


def text_transformer(checkpoint: Checkpoint) -> Transformer:
    """SigLIP's text side. Its input is a text's `word_vectors`."""
    settings = _SIGLIP_DEFAULTS | checkpoint.settings["text_config"]
    *blocks, last = _siglip_blocks(checkpoint, "text_model", settings)
    return Transformer(
        patches=None,
        positions=checkpoint.tensor("text_model.embeddings.position_embedding.weight"),
        blocks=blocks,
        pooling=last(),
        query=-1,
        n_heads=settings["num_attention_heads"],
        tanh_gelu=True,
        epsilon=settings["layer_norm_eps"],
        final_norm=checkpoint.norm("text_model.final_layer_norm"),
        head=checkpoint.linear("text_model.head"),
    )


def word_vectors(checkpoint: Checkpoint, tokens: list[int]) -> np.ndarray:
    """The table of all words is larger than the text side's int8 weights, so only these rows are read."""
    return checkpoint.rows("text_model.embeddings.token_embedding.weight", tokens)


def _siglip_image(checkpoint: Checkpoint) -> Transformer:
    settings, head = _SIGLIP_DEFAULTS | checkpoint.settings["vision_config"], "vision_model.head"
    weights, biases = (np.split(checkpoint.tensor(f"{head}.attention.in_proj_{kind}"), 3) for kind in Linear._fields)
    query, key, value = map(Linear, weights, biases)
    pooling = Block(
        attention_norm=checkpoint.norm("vision_model.post_layernorm"),
        query=query,
        key=key,
        value=value,
        out=checkpoint.linear(f"{head}.attention.out_proj"),
        feed_norm=checkpoint.norm(f"{head}.layernorm"),
        widen=checkpoint.linear(f"{head}.mlp.fc1"),
        narrow=checkpoint.linear(f"{head}.mlp.fc2"),
    )
    return Transformer(
        patches=checkpoint.linear("vision_model.embeddings.patch_embedding"),
        positions=checkpoint.tensor("vision_model.embeddings.position_embedding.weight"),
        blocks=_siglip_blocks(checkpoint, "vision_model", settings),
        pooling=pooling,
        query=checkpoint.tensor(f"{head}.probe")[0],
        n_heads=settings["num_attention_heads"],
        tanh_gelu=True,
        epsilon=settings["layer_norm_eps"],
    )


def _siglip_blocks(checkpoint: Checkpoint, side: str, settings: dict[str, Any]) -> list[partial[Block]]:
    def block(name: str) -> Block:
        return Block(
            attention_norm=checkpoint.norm(f"{name}.layer_norm1"),
            query=checkpoint.linear(f"{name}.self_attn.q_proj"),
            key=checkpoint.linear(f"{name}.self_attn.k_proj"),
            value=checkpoint.linear(f"{name}.self_attn.v_proj"),
            out=checkpoint.linear(f"{name}.self_attn.out_proj"),
            feed_norm=checkpoint.norm(f"{name}.layer_norm2"),
            widen=checkpoint.linear(f"{name}.mlp.fc1"),
            narrow=checkpoint.linear(f"{name}.mlp.fc2"),
        )

    return [partial(block, f"{side}.encoder.layers.{layer}") for layer in range(settings["num_hidden_layers"])]


def _dinov2(checkpoint: Checkpoint, size: int) -> Transformer:
    def scaled(name: str, layer_scale: str) -> Linear:
        (weight, bias), scale = checkpoint.linear(name), checkpoint.tensor(f"{layer_scale}.lambda1")
        return Linear(weight * scale[:, None], bias * scale)

    def block(name: str) -> Block:
        return Block(
            attention_norm=checkpoint.norm(f"{name}.norm1"),
            query=checkpoint.linear(f"{name}.attention.attention.query"),
            key=checkpoint.linear(f"{name}.attention.attention.key"),
            value=checkpoint.linear(f"{name}.attention.attention.value"),
            out=scaled(f"{name}.attention.output.dense", f"{name}.layer_scale1"),
            feed_norm=checkpoint.norm(f"{name}.norm2"),
            widen=checkpoint.linear(f"{name}.mlp.fc1"),
            narrow=scaled(f"{name}.mlp.fc2", f"{name}.layer_scale2"),
        )

    settings, learned = checkpoint.settings, checkpoint.tensor("embeddings.position_embeddings")[0]
    class_token = learned[:1] + checkpoint.tensor("embeddings.cls_token")[0]
    *blocks, last = (partial(block, f"encoder.layer.{layer}") for layer in range(settings["num_hidden_layers"]))
    return Transformer(
        patches=checkpoint.linear("embeddings.patch_embeddings.projection"),
        positions=np.vstack([class_token, _resampled(learned[1:], size // settings["patch_size"])]),
        blocks=blocks,
        pooling=last(),
        query=0,
        n_heads=settings["num_attention_heads"],
        tanh_gelu=False,
        epsilon=settings["layer_norm_eps"],
        final_norm=checkpoint.norm("layernorm"),
    )


def _resampled(positions: np.ndarray, side: int) -> np.ndarray:
    """A square grid of vectors with another side, by cubic convolution without antialiasing, as transformers does."""
    old = math.isqrt(len(positions))
    centres = (np.arange(side)[:, None] + 0.5) * old / side - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    mixing = np.zeros((side, old), np.float32)
    np.add.at(mixing, (np.arange(side)[:, None], taps.clip(0, old - 1)), cubic(centres - taps, _CUBIC))
    rows = (mixing @ positions.reshape(old, -1)).reshape(side, old, -1)
    return (mixing @ rows).reshape(side * side, -1)
