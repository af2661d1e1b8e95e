"""SigLIP and DINOv2 for inference alone, straight from their weights.

It starts seconds sooner than transformers does, and skips the work that the pooled vector does not depend on.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import torch
from torch import Tensor, nn
from torch.nn import functional as F

_NORM_FLOOR = 1e-6
_Pair = tuple[Tensor, Tensor]  # a weight and its bias


@dataclass(frozen=True)
class _Weights:
    """Of one block."""

    n_heads: int
    norms: list[_Pair]
    qkv: list[_Pair]
    out: _Pair
    mlp: list[_Pair]
    gelu: str

    def feed_forward(self) -> nn.Module:
        return nn.Sequential(_norm(self.norms[1]), _linear(*self.mlp[0]), nn.GELU(self.gelu), _linear(*self.mlp[1]))


class _Unrounded(nn.Linear):
    """`hardware` never turns a subclass into int8. These layers do little of the work, and need all their digits."""


class _Block(nn.Module):
    def __init__(self, weights: _Weights) -> None:
        super().__init__()
        self.n_heads, self.norm, self.mlp = weights.n_heads, _norm(weights.norms[0]), weights.feed_forward()
        self.qkv, self.out = _linear(*map(torch.cat, zip(*weights.qkv, strict=True))), _linear(*weights.out)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (3, self.n_heads, -1)).permute(2, 0, 3, 1, 4)
        x += self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x.add_(self.mlp(x))


class _Pooling(nn.Module):
    """A block with one query: SigLIP's learned probe, or else the class token.

    The query is moved into the tokens' space and they are averaged there, so no token needs a key or a value.
    """

    def __init__(self, weights: _Weights, probe: Tensor | None = None) -> None:
        super().__init__()
        (query, key, value), (out, bias) = weights.qkv, weights.out
        self.norm, self.mlp = _norm(weights.norms[0]), weights.feed_forward()
        self.keys, self.values = (nn.Buffer(pair[0].unflatten(0, (weights.n_heads, -1))) for pair in (key, value))
        self.query, self.out = _linear(*query, _Unrounded), _linear(out, bias + out @ value[1], _Unrounded)
        self.probe = None if probe is None else nn.Buffer(probe[0])

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norm(x)
        q = self.query(tokens[:, 0] if self.probe is None else self.probe).unflatten(1, self.keys.shape[:2])
        scores = torch.einsum("bhe,hed->bhd", q / math.sqrt(q.shape[2]), self.keys) @ tokens.mT
        pooled = self.out(torch.einsum("bhd,hed->bhe", scores.softmax(2) @ tokens, self.values).flatten(1))
        if self.probe is None:
            pooled += x[:, 0]
        return pooled + self.mlp(pooled)


class _Tokens(nn.Module):
    """If there is a class token, it is in the first position's vector."""

    def __init__(self, patches: _Pair, positions: Tensor) -> None:
        super().__init__()
        self.side, self.project = patches[0].shape[2], _linear(patches[0].flatten(1), patches[1], _Unrounded)
        self.positions = nn.Buffer(positions)

    def forward(self, pixels: Tensor) -> Tensor:
        squares = pixels.unfold(2, self.side, self.side).unfold(3, self.side, self.side).permute(0, 2, 3, 1, 4, 5)
        x = self.project(squares.flatten(3).flatten(1, 2))
        return F.pad(x, (0, 0, self.positions.shape[1] - x.shape[1], 0)) + self.positions


class _Words(nn.Module):
    """SigLIP reads the last token. Once positions are added, it can move to the front, where `_Pooling` looks."""

    def __init__(self, words: Tensor, positions: Tensor) -> None:
        super().__init__()
        self.words, self.positions = nn.Buffer(words), nn.Buffer(positions)

    def forward(self, tokens: Tensor) -> Tensor:
        return (self.words[tokens] + self.positions).roll(1, 1)


def load_vit(config: Path, weights: Path, size: int) -> nn.Module:
    settings = json.loads(config.read_bytes())
    with safetensors.safe_open(weights, framework="pt") as file:
        if settings["model_type"] == "dinov2":
            return _dinov2(file, settings, size)
        return _siglip(file, settings["vision_config"])


def load_siglip_text(config: Path, weights: Path) -> nn.Module:
    """From padded token ids to vectors."""
    with safetensors.safe_open(weights, framework="pt") as file:
        *layers, final = _siglip_blocks(file, "text_model", json.loads(config.read_bytes())["text_config"])
        tables = (file.get_tensor(f"text_model.embeddings.{kind}_embedding.weight") for kind in ("token", "position"))
        norm, head = _pairs(file, "text_model.", "final_layer_norm", "head")
        return nn.Sequential(_Words(*tables), *map(_Block, layers), _Pooling(final), _norm(norm), _linear(*head))


def _dinov2(file: Any, settings: dict[str, Any], size: int) -> nn.Module:
    def parts(layer: int) -> _Weights:
        def pairs(*names: str) -> list[_Pair]:
            return _pairs(file, f"encoder.layer.{layer}.", *names)

        def scaled(name: str, number: int) -> _Pair:
            [(weight, bias)], scale = pairs(name), file.get_tensor(f"encoder.layer.{layer}.layer_scale{number}.lambda1")
            return weight * scale[:, None], bias * scale

        qkv = pairs(*(f"attention.attention.{name}" for name in ("query", "key", "value")))
        out, mlp = scaled("attention.output.dense", 1), [*pairs("mlp.fc1"), scaled("mlp.fc2", 2)]
        return _Weights(settings["num_attention_heads"], pairs("norm1", "norm2"), qkv, out, mlp, "none")

    patches, last = _pairs(file, "", "embeddings.patch_embeddings.projection", "layernorm")
    learned, side = file.get_tensor("embeddings.position_embeddings"), size // settings["patch_size"]
    grid = learned[:, 1:].mT.unflatten(2, (math.isqrt(learned.shape[1]), -1))
    first = learned[:, :1] + file.get_tensor("embeddings.cls_token")
    positions = torch.cat([first, F.interpolate(grid, (side, side), mode="bicubic").flatten(2).mT], 1)
    *layers, final = map(parts, range(settings["num_hidden_layers"]))
    return nn.Sequential(_Tokens(patches, positions), *map(_Block, layers), _Pooling(final), _norm(last))


def _siglip_blocks(file: Any, tower: str, settings: dict[str, Any]) -> list[_Weights]:
    def block(layer: int) -> _Weights:
        def pairs(*names: str) -> list[_Pair]:
            return _pairs(file, f"{tower}.encoder.layers.{layer}.", *names)

        *qkv, out = pairs(*(f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")))
        norms, mlp = pairs("layer_norm1", "layer_norm2"), pairs("mlp.fc1", "mlp.fc2")
        return _Weights(settings.get("num_attention_heads", 12), norms, qkv, out, mlp, "tanh")

    return [
        block(layer) for layer in range(settings.get("num_hidden_layers", 12))
    ]  # Defaults are left out of the file.


def _siglip(file: Any, settings: dict[str, Any]) -> nn.Module:
    layers = _siglip_blocks(file, "vision_model", settings)
    patches, *norms = _pairs(file, "vision_model.", "embeddings.patch_embedding", "post_layernorm", "head.layernorm")
    out, *mlp = _pairs(file, "vision_model.head.", "attention.out_proj", "mlp.fc1", "mlp.fc2")
    joined = (file.get_tensor(f"vision_model.head.attention.in_proj_{kind}").chunk(3) for kind in ("weight", "bias"))
    probe = file.get_tensor("vision_model.head.probe")
    pooling = _Pooling(_Weights(layers[0].n_heads, norms, list(zip(*joined, strict=True)), out, mlp, "tanh"), probe)
    positions = file.get_tensor("vision_model.embeddings.position_embedding.weight")[None]
    return nn.Sequential(_Tokens(patches, positions), *map(_Block, layers), pooling)


def _pairs(file: Any, prefix: str, *names: str) -> list[_Pair]:
    return [(file.get_tensor(f"{prefix}{name}.weight"), file.get_tensor(f"{prefix}{name}.bias")) for name in names]


def _norm(pair: _Pair) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(pair[0]), _NORM_FLOOR)
    norm.load_state_dict({"weight": pair[0], "bias": pair[1]})
    return norm


def _linear(weight: Tensor, bias: Tensor, kind: Any = nn.Linear) -> nn.Linear:
    linear = kind(weight.shape[1], len(weight), device="meta")
    linear.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return linear
