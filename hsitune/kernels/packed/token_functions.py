"""Torch's functions, and those of `kernels/tokens.py`, on packed tokens."""

import math
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels import tokens
from hsitune.kernels.packed.attention import attention
from hsitune.kernels.packed.depthwise import depthwise
from hsitune.kernels.packed.layer_norm import layer_norm
from hsitune.kernels.packed.linear import linear
from hsitune.kernels.packed.long_attention import long_attention
from hsitune.kernels.packed.matmul import SIDE, matmul
from hsitune.kernels.packed.pixel_mean import pixel_mean
from hsitune.kernels.packed.rotary import rotate
from hsitune.kernels.packed.tensor import MAP, TOKENS, Packed, alike, instead_of
from hsitune.kernels.scan.on_cpu import packed_scan
from hsitune.kernels.scan.selective import selective_scan

MOST_SHORT = 128  # tokens


def _has(x: Packed, *features: int) -> bool:
    return x.kind == TOKENS and features == (x.channels,)


@instead_of(tokens.as_tokens)
def _as_tokens(x: Packed) -> Packed | None:
    return x.holding(x.lanes.flatten(2, 3)) if x.kind == MAP else None


@instead_of(tokens.as_map)
def _as_map(x: Packed) -> Packed | None:
    return x.holding(x.lanes.unflatten(2, (math.isqrt(x.sizes[2]), -1))) if x.kind == TOKENS else None


@instead_of(Tensor.flip)
def _flip(x: Packed, *dims: Any, **named: Any) -> Packed | None:
    return x.holding(x.lanes.flip(2)) if (x.kind, dims) == (TOKENS, (1,)) else None


@instead_of(tokens.leading)
def _leading(x: Packed, count: int | None) -> Packed | None:
    return x.holding(x.lanes[:, :, :count]) if x.kind == TOKENS and (count is None or count > 0) else None


@instead_of(Tensor.roll)
def _roll(x: Packed, shifts: Any, dims: Any = None) -> Packed | None:
    return x.holding(x.lanes.roll(shifts, 2)) if (x.kind, dims) == (TOKENS, 1) else None


@instead_of(Tensor.chunk)
def _chunk(x: Packed, chunks: int, dim: int = 0) -> tuple[Packed, ...] | None:
    return tuple(map(x.holding, x.lanes.chunk(chunks))) if (x.kind, dim) == (TOKENS, -1) else None


@instead_of(Tensor.split)
def _split(x: Packed, sizes: Any, dim: int) -> tuple[Packed, ...] | None:
    return tuple(map(x.holding, x.lanes.split(sizes))) if (x.kind, dim) == (TOKENS, -1) else None


@instead_of(F.linear)
def _linear(x: Packed, weight: Tensor, bias: Tensor | None = None) -> Packed | None:
    return x.holding(linear(x.lanes, weight, bias)) if _has(x, *weight.shape[1:]) else None


@instead_of(Tensor.matmul)
@instead_of(Tensor.__matmul__)
def _matmul(x: Packed, other: Any) -> Packed | None:
    fits = x.kind == TOKENS and alike(x, other, axes=slice(1, 2)) and other.shape[1:-1] == (x.channels,)
    return x.holding(matmul(x.lanes, other.lanes)) if fits and min(*x.shape[1:], other.channels) >= SIDE else None


@instead_of(Tensor.softmax)
def _softmax(x: Packed, dim: int, *dtype: Any, **named: Any) -> Packed | None:
    return x.holding(x.lanes.softmax(0)) if (x.kind, dim, dtype, named) == (TOKENS, 2, (), {}) else None


@instead_of(F.layer_norm)
def _layer_norm(x: Packed, shape: Any, weight: Any, bias: Any, eps: float) -> Packed | None:
    fits = all(part is not None and _has(x, *part.shape) for part in (weight, bias))
    return x.holding(layer_norm(x.lanes, weight, bias, eps)) if fits else None


@instead_of(tokens.self_attention)
def _self_attention(x: Packed, heads: int, scale: float | None = None, queries: int | None = None) -> Packed | None:
    if x.kind != TOKENS or x.channels % (3 * heads) or scale is not None:
        return None
    queries = len(range(x.sizes[2])[:queries])
    if queries == x.sizes[2] <= MOST_SHORT:
        return x.holding(attention(x.lanes, heads))
    return x.holding(long_attention(x.lanes, heads, queries)) if queries else None


@instead_of(tokens.rotate)
def _rotate(x: Packed, angles: Tensor) -> Packed | None:
    fits = x.kind == TOKENS and angles.shape == (x.sizes[2], x.channels / 2) and not angles.requires_grad
    return x.holding(rotate(x.lanes, angles)) if fits else None


@instead_of(tokens.causal_conv)
def _causal_conv(x: Packed, weight: Tensor, bias: Tensor | None) -> Packed | None:
    if not _has(x, len(weight)) or weight.shape[1] != 1 or (bias is not None and len(bias) != len(weight)):
        return None
    return x.holding(depthwise(x.lanes.unsqueeze(2), weight, bias, 0, weight.shape[2] - 1).squeeze(2))


@instead_of(tokens.dropout_mean)
def _dropout_mean(x: Packed, dropout: float) -> Tensor | None:
    return pixel_mean(x.lanes, dropout)[: x.samples] if x.kind == TOKENS and dropout < 1 else None


@instead_of(selective_scan)
def _selective_scan(x: Packed, delta: Packed, A: Tensor, B: Packed, C: Packed, skip: Tensor) -> Packed | None:
    if not (alike(x, delta) and alike(B, C) and alike(x, B, axes=slice(1, None))):
        return None
    fits = _has(x, *skip.shape) and A.shape == (x.channels, B.channels)
    return x.holding(packed_scan(x.lanes, delta.lanes, A, B.lanes, C.lanes, skip)) if fits else None
