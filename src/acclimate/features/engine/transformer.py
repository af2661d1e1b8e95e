"""One description of a transformer that turns a picture or a text into one vector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Linear(NamedTuple):
    """x @ weight.T + bias."""

    weight: np.ndarray
    bias: np.ndarray


class Norm(NamedTuple):
    """Layer normalisation."""

    gain: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Block:
    """Attention and then a feed-forward layer. Each reads the normalised tokens, and adds its result to them."""

    attention_norm: Norm
    query: Linear
    key: Linear
    value: Linear
    out: Linear
    feed_norm: Norm
    widen: Linear
    narrow: Linear


@dataclass(frozen=True)
class Transformer:
    """Tokens pass through the blocks, and one more block pools them into a vector.

    Attributes
    ----------
    patches : Linear or None
        Makes a token of each square of pixels; its weight is width x 3 x side x side. None if the input is tokens.
    positions : ndarray of shape (n_tokens, width)
        Added to the tokens. A first row beyond the number of squares is the class token.
    blocks : sequence of functions
        Each reads one block when called, so that the float32 weights need never all be in memory.
    pooling : Block
        The block that has a single query.
    query : int or ndarray
        The place of the token that asks, or a learned vector that asks in its stead.
    final_norm, head : Norm or None, Linear or None
        Applied to the pooled vector, in this order.
    """

    patches: Linear | None
    positions: np.ndarray
    blocks: Sequence[Callable[[], Block]]
    pooling: Block
    query: int | np.ndarray
    n_heads: int
    tanh_gelu: bool
    epsilon: float
    final_norm: Norm | None = None
    head: Linear | None = None
