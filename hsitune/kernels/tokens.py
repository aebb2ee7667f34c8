"""Steps on tokens that have a kernel in `packed/`, in plain torch. Tokens are N × T × D, and a map N × D × P × P."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.dispatch import has_kernel


@has_kernel
def as_tokens(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


@has_kernel
def as_map(tokens: Tensor) -> Tensor:
    """A view, which keeps a pixel's features side by side in memory, where the CPU is fastest."""
    return tokens.unflatten(1, (math.isqrt(tokens.shape[1]), -1)).permute(0, 3, 1, 2)


@has_kernel
def leading(tokens: Tensor, count: int | None) -> Tensor:
    return tokens[:, :count]


@has_kernel
def self_attention(qkv: Tensor, heads: int, scale: float | None = None, queries: int | None = None) -> Tensor:
    """The features of `qkv` are the queries, keys and values, each head by head. It answers the first `queries`."""
    q, k, v = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    return F.scaled_dot_product_attention(q[:, :, :queries], k, v, scale=scale).transpose(1, 2).flatten(2)


@has_kernel
def rotate(tokens: Tensor, angles: Tensor) -> Tensor:
    """Turns each adjacent pair of features. `angles` is T × D / 2."""
    cos, sin = angles.cos().to(tokens.dtype), angles.sin().to(tokens.dtype)
    even, odd = tokens.unflatten(-1, (-1, 2)).unbind(-1)
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)


@has_kernel
def causal_conv(tokens: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Each feature by itself, over its token and those before. `weight` is D × 1 × taps."""
    mixed = F.conv1d(tokens.mT, weight, bias, padding=weight.shape[2] - 1, groups=len(weight))
    return mixed[..., : tokens.shape[1]].mT.contiguous()


@has_kernel
def dropout_mean(tokens: Tensor, dropout: float) -> Tensor:
    """N × D: the mean token, after dropout at that rate."""
    return F.dropout(tokens, dropout).mean(1)
