"""Torch's functions on packed maps and volumes, and those that take each value by itself.

Batch norm's kernel also does what lies on either side of it: a convolution that only scales or shifts each channel, the
activation, and the sum with a skip path. So each of those steps leaves its work for the next.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.packed import first_conv
from hsitune.kernels.packed.activations import gated, gelu, silu
from hsitune.kernels.packed.batch_norm import Standardised, batch_norm
from hsitune.kernels.packed.conv2d import conv2d
from hsitune.kernels.packed.conv3d import conv3d
from hsitune.kernels.packed.depthwise import depthwise
from hsitune.kernels.packed.dropout import dropout
from hsitune.kernels.packed.linear import linear
from hsitune.kernels.packed.max_pool import max_pool3d
from hsitune.kernels.packed.tensor import MAP, TOKENS, VOLUME, Packed, alike, instead_of, lanes_like


def _scaled(volume: Tensor, factor: Tensor) -> Tensor:
    return volume * factor.view(-1, 1, 1, 1, 1, 1)


def _shifted(packed: Tensor, offset: Tensor) -> Tensor:
    return packed + offset.view(-1, *[1] * (packed.ndim - 1))


def _joined(*parts: Tensor) -> Tensor:
    return torch.cat(parts)


def _with_bias(y: Packed, bias: Tensor | None) -> Packed:
    return y if bias is None else y.awaiting(partial(_shifted, y.lanes, bias))


def _along_all(axes: int, *pairs: tuple[Any, int]) -> bool:
    return all(given in (wanted, (wanted,) * axes) for given, wanted in pairs)


def _keeps_size(window: Any, stride: Any, padding: Any, dilation: Any) -> bool:
    """Whether a window has equal and odd sides, and is centred on each place in turn."""
    side = window[0]
    return side % 2 == 1 and _along_all(len(window), (window, side), (stride, 1), (padding, side // 2), (dilation, 1))


def _stays_inside(x: Packed, weight: Tensor, stride: Any, padding: Any, dilation: Any) -> bool:
    """Whether a window of all channels visits each place at which it needs no padding, and there is one."""
    fits = all(side <= size for side, size in zip(weight.shape[2:], x.shape[2:], strict=True))
    return fits and weight.shape[1] == x.channels and _along_all(x.kind - 2, (stride, 1), (padding, 0), (dilation, 1))


@instead_of(F.conv2d)
def _conv2d(
    x: Packed, weight: Tensor, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Packed | None:
    if x.kind != MAP:
        return None
    if _keeps_size(weight.shape[2:], stride, padding, dilation) and weight.shape[1] * groups == x.channels:
        reach = weight.shape[2] // 2
        if groups == 1 and not reach:
            return x.holding(linear(x.lanes, weight, bias))
        if groups == x.channels == len(weight) and (bias is None or len(bias) == groups):
            return x.holding(depthwise(x.lanes, weight[:, 0], bias, reach, reach))
    if (groups, *weight.shape[2:]) == (1, 3, 3) and _stays_inside(x, weight, stride, padding, dilation):
        return _with_bias(x.holding(conv2d(x.lanes, weight)), bias)
    # This has no kernel, but is worth packing again for the layers that follow.
    return Packed.of(F.conv2d(x.unpacked(), weight, bias, stride, padding, dilation, groups))


@instead_of(F.conv3d)
def _conv3d(
    x: Packed, weight: Tensor, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
) -> Packed | None:
    outputs, inputs, *window = weight.shape
    if (x.kind, x.channels, groups) != (VOLUME, inputs, 1):
        return None
    if not _keeps_size((*window,), stride, padding, dilation):
        fits = _stays_inside(x, weight, stride, padding, dilation) and first_conv.fits(x.lanes, weight)
        return _with_bias(x.holding(first_conv.convolve(x.lanes, weight)), bias) if fits else None
    if window[0] in (3, 5):
        y = x.holding(conv3d(x.lanes, weight))
    elif window[0] == inputs == 1:
        work = partial(_scaled, x.lanes, weight.flatten())
        y = x.holding(work()) if x.lanes.requires_grad else x.awaiting(work, outputs)
    else:
        return None
    return _with_bias(y, bias)


@instead_of(F.conv_transpose3d)
def _conv_transpose3d(
    x: Packed,
    weight: Tensor,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Packed | None:
    if output_padding not in (0, (0, 0, 0)):
        return None
    return _conv3d(x, weight.transpose(0, 1).flip(2, 3, 4), bias, stride, padding, dilation, groups)


@instead_of(F.batch_norm)
def _batch_norm(
    x: Packed, mean: Any, variance: Any, weight: Any, bias: Any, training: bool, momentum: float, eps: float
) -> Packed | None:
    if x.kind == TOKENS or any(part is None or len(part) != x.channels for part in (mean, variance, weight, bias)):
        return None
    standardise = partial(Standardised, x.samples, mean, variance, training, momentum, eps)
    if scaled := x.awaited(_scaled):
        standardised = standardise(scaled.args[0], factor=scaled.args[1])
    elif shifted := x.awaited(_shifted):
        standardised = standardise(shifted.args[0], offset=shifted.args[1])
    else:
        standardised = standardise(x.lanes)
    return x.awaiting(partial(batch_norm, standardised, weight, bias))


def _rectified(x: Packed, slope: Tensor | float) -> Packed | None:
    norm = x.awaited(batch_norm)
    return x.awaiting(partial(norm, slope=slope)) if norm and not norm.keywords else None


@instead_of(F.relu)
def _relu(x: Packed, inplace: bool) -> Packed | None:
    y = _rectified(x, 0.0)
    if y is None or not inplace:
        return y
    vars(x).update(vars(y))
    return x


@instead_of(F.prelu)
def _prelu(x: Packed, weight: Tensor) -> Packed | None:
    return _rectified(x, weight) if weight.shape == (1,) else None


@instead_of(F.gelu)
def _gelu(x: Packed, approximate: str = "none") -> Packed | None:
    return x.holding(gelu(x.lanes)) if approximate == "none" else None


@instead_of(F.silu)
def _silu(x: Packed, inplace: bool) -> Packed | None:
    return None if inplace else x.awaiting(partial(silu, x.lanes))


@instead_of(Tensor.add)
def _add(x: Packed, other: Any, alpha: float = 1) -> Packed | None:
    if alpha != 1:
        return None
    if alike(x, other) and (norm := x.awaited(batch_norm)) and (skip := other.awaited(_scaled)):
        return x.holding(norm(skip=skip.args))
    return None if (lanes := lanes_like(x, other)) is None else x.holding(x.lanes + lanes)


@instead_of(Tensor.mul)
def _mul(x: Packed, other: Any) -> Packed | None:
    if alike(x, other) and (gate := other.awaited(silu)):
        return x.holding(gated(x.lanes, *gate.args))
    return None if (lanes := lanes_like(x, other)) is None else x.holding(x.lanes * lanes)


@instead_of(F.dropout)
def _dropout(x: Packed, p: float, training: bool, inplace: bool) -> Packed | None:
    if not training or p == 0:
        return x
    return x.holding(dropout(x.lanes, p)) if 0 < p < 1 and not inplace else None


@instead_of(Tensor.__getitem__)
def _as_volume(x: Packed, index: Any) -> Packed | None:
    fits = x.kind == MAP and type(index) is tuple and len(index) == 2 and index[1] is None
    return x.holding(x.lanes[None]) if fits and isinstance(index[0], slice) and index[0] == slice(None) else None


@instead_of(Tensor.flatten)
def _merge_bands(x: Packed, start_dim: int = 0, end_dim: int = -1) -> Packed | None:
    return x.holding(x.lanes.flatten(0, 1)) if (x.kind, start_dim, end_dim) == (VOLUME, 1, 2) else None


@instead_of(torch.cat)
def _cat(parts: list[Packed], dim: int = 0) -> Packed | None:
    if dim in (1, 2) and all(x.dim() == TOKENS and 0 not in x.shape for x in parts):
        if len({(len(x), x.shape[3 - dim]) for x in parts}) > 1:
            return None
        parts = [x if isinstance(x, Packed) else Packed.of(x) for x in parts]
        return parts[0].holding(torch.cat([x.lanes for x in parts], 2 if dim == 1 else 0))
    if dim != 1 or not alike(*parts, axes=slice(1, None)) or parts[0].kind == TOKENS:
        return None
    return parts[0].awaiting(partial(_joined, *(x.lanes for x in parts)), sum(x.channels for x in parts))


@instead_of(F.max_pool3d)
def _max_pool3d(x: Packed, side: Any, stride: Any, padding: Any, dilation: Any, **switches: bool) -> Packed | None:
    if (x.kind, side, stride, padding, dilation) != (VOLUME, 3, 1, 1, 1) or any(switches.values()):
        return None
    return x.holding(max_pool3d(*joined.args) if (joined := x.awaited(_joined)) else max_pool3d(x.lanes))
