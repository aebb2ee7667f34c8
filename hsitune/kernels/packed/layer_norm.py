"""Layer norm over the channels of a packed batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty, full, sequences, shaped
from hsitune.kernels.packed.simd import kernel, root, splat, total, vectors
from hsitune.kernels.threads import stream


def layer_norm(packed: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Tensor:
    return _LayerNorm.apply(packed, gain, bias, eps)


class _LayerNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, gain: Tensor, bias: Tensor, eps: float) -> Tensor:
        x = sequences(packed)
        y, ctx.moments = empty(*x.shape), full(0, 2, *x.shape[1:])
        stream(_forward, x.shape[1], x, array(gain), array(bias), eps, ctx.moments, y)
        ctx.save_for_backward(packed, gain)
        return shaped(y, packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        packed, gain = ctx.saved_tensors
        x = sequences(packed)
        dx, pulls, sums = empty(*x.shape), full(0, 2, *x.shape[1:]), empty(2, *x.shape[:2])
        stream(_backward, x.shape[1], x, array(gain), ctx.moments, sequences(gradient), pulls, dx, sums)
        return shaped(dx, packed), *torch.from_numpy(sums.sum(2)), None


@kernel
def _forward(
    start: int,
    stop: int,
    inputs: np.ndarray,
    gain: np.ndarray,
    bias: np.ndarray,
    eps: float,
    moments: np.ndarray,
    outputs: np.ndarray,
) -> None:
    x, y, mean, precision = vectors(inputs), vectors(outputs), vectors(moments[0]), vectors(moments[1])
    channels, _, pixels = x.shape
    for g in range(start, stop):
        for c in range(channels):
            for t in range(pixels):
                mean[g, t] += x[c, g, t] * (1 / channels)
        for c in range(channels):
            for t in range(pixels):
                centred = x[c, g, t] - mean[g, t]
                precision[g, t] += centred * centred
        for t in range(pixels):
            precision[g, t] = 1 / root(precision[g, t] / channels + eps)
        for c in range(channels):
            for t in range(pixels):
                y[c, g, t] = (x[c, g, t] - mean[g, t]) * precision[g, t] * gain[c] + bias[c]


@kernel
def _backward(
    start: int,
    stop: int,
    inputs: np.ndarray,
    gain: np.ndarray,
    moments: np.ndarray,
    doutputs: np.ndarray,
    pulls: np.ndarray,
    dinputs: np.ndarray,
    sums: np.ndarray,
) -> None:
    x, dy, dx = vectors(inputs), vectors(doutputs), vectors(dinputs)
    mean, precision, level, tilt = vectors(moments[0]), vectors(moments[1]), vectors(pulls[0]), vectors(pulls[1])
    channels, _, pixels = x.shape
    for g in range(start, stop):
        for c in range(channels):
            dgain, dbias, share = splat(0), splat(0), splat(gain[c] / channels)
            for t in range(pixels):
                weighted = dy[c, g, t] * (x[c, g, t] - mean[g, t]) * precision[g, t]
                dgain += weighted
                dbias += dy[c, g, t]
                level[g, t] += dy[c, g, t] * share
                tilt[g, t] += weighted * share
            sums[0, c, g], sums[1, c, g] = total(dgain), total(dbias)
        for c in range(channels):
            for t in range(pixels):
                normed = (x[c, g, t] - mean[g, t]) * precision[g, t]
                dx[c, g, t] = (dy[c, g, t] * gain[c] - level[g, t] - normed * tilt[g, t]) * precision[g, t]
