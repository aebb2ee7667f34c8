"""Turning each adjacent pair of a packed batch's channels by an angle that depends on the pixel."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty, sequences, shaped
from hsitune.kernels.packed.simd import kernel, vectors


def rotate(packed: Tensor, angles: Tensor) -> Tensor:
    """`angles` is pixels × pairs, and takes no gradient."""
    return _Rotate.apply(packed, array(angles.cos()), array(angles.sin()))


def _turned(packed: Tensor, cos: np.ndarray, sin: np.ndarray) -> Tensor:
    x = sequences(packed)
    y = empty(*x.shape)
    _turn(x, cos, sin, y)
    return shaped(y, packed)


class _Rotate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, cos: np.ndarray, sin: np.ndarray) -> Tensor:
        ctx.back = cos, -sin
        return _turned(packed, cos, sin)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _turned(gradient, *ctx.back), None, None


@kernel
def _turn(inputs: np.ndarray, cos: np.ndarray, sin: np.ndarray, outputs: np.ndarray) -> None:
    x, y = vectors(inputs), vectors(outputs)
    for pair in range(len(x) // 2):
        for g in range(x.shape[1]):
            for t in range(x.shape[2]):
                even, odd = x[2 * pair, g, t], x[2 * pair + 1, g, t]
                y[2 * pair, g, t] = even * cos[t, pair] - odd * sin[t, pair]
                y[2 * pair + 1, g, t] = even * sin[t, pair] + odd * cos[t, pair]
