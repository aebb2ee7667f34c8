"""Depthwise convolution of a packed batch, keeping the size. Unsigned indices spare Numba a test for negatives."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import kernel, splat, total, vectors
from hsitune.kernels.threads import stream


def depthwise(packed: Tensor, weight: Tensor, bias: Tensor | None, top: int, left: int) -> Tensor:
    """`weight` is channels × rows × columns. Its first tap lies `top` rows above and `left` columns before a pixel."""
    return _Depthwise.apply(packed, weight, torch.zeros(len(weight)) if bias is None else bias, top, left)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, weight: Tensor, bias: Tensor, top: int, left: int) -> Tensor:
        y = empty(*packed.shape)
        stream(_convolve, len(y), array(packed), array(weight), array(bias), top, left, y)
        ctx.save_for_backward(packed, weight)
        ctx.corner = top, left
        return torch.from_numpy(y)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, dy = map(array, (*ctx.saved_tensors, gradient))
        (top, left), (channels, rows, columns) = ctx.corner, weight.shape
        dx, dweight, dbias = empty(*x.shape), np.zeros_like(weight), np.zeros(channels, np.float32)
        stream(_convolve, channels, dy, weight[:, ::-1, ::-1].copy(), dbias, rows - 1 - top, columns - 1 - left, dx)
        stream(_correlate, channels, x, dy, top, left, dweight, dbias)
        return *map(torch.from_numpy, (dx, dweight, dbias)), None, None


@kernel
def _convolve(
    start: int,
    stop: int,
    inputs: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    top: int,
    left: int,
    outputs: np.ndarray,
) -> None:
    source, target = vectors(inputs), vectors(outputs)
    _, groups, height, width = source.shape
    for c in range(start, stop):
        for g in range(groups):
            for y in range(height):
                row = target[c, g, y]
                for x in range(width):
                    row[x] = splat(bias[c])
                for i in range(max(0, top - y), min(weight.shape[1], height + top - y)):
                    above = source[c, g, np.uintp(y + i - top)]
                    for j in range(weight.shape[2]):
                        tap = splat(weight[c, i, j])
                        for x in range(max(0, left - j), min(width, width + left - j)):
                            row[np.uintp(x)] += above[np.uintp(x + j - left)] * tap


@kernel
def _correlate(
    start: int,
    stop: int,
    inputs: np.ndarray,
    doutputs: np.ndarray,
    top: int,
    left: int,
    dweight: np.ndarray,
    dbias: np.ndarray,
) -> None:
    source, dtarget = vectors(inputs), vectors(doutputs)
    _, groups, height, width = source.shape
    for c in range(start, stop):
        for g in range(groups):
            sums = splat(0)
            for y in range(height):
                for x in range(width):
                    sums += dtarget[c, g, y, x]
            dbias[c] += total(sums)
            for i in range(dweight.shape[1]):
                for j in range(dweight.shape[2]):
                    sums = splat(0)
                    for y in range(max(0, top - i), min(height, height + top - i)):
                        row, above = dtarget[c, g, y], source[c, g, np.uintp(y + i - top)]
                        for x in range(max(0, left - j), min(width, width + left - j)):
                            sums += row[np.uintp(x)] * above[np.uintp(x + j - left)]
                    dweight[c, i, j] += total(sums)
