"""Dropout of a packed batch. Each draw is a hash of its place, so that the backward pass needs no stored mask."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty, shaped
from hsitune.kernels.packed.simd import kernel
from hsitune.kernels.threads import stream


def dropout(packed: Tensor, rate: float) -> Tensor:
    """Torch's generator seeds it. The rate is above 0 and below 1."""
    return _Dropout.apply(packed, rate, torch.randint(2**32, (2,)).numpy().astype(np.uint32))


class _Dropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, rate: float, seeds: np.ndarray) -> Tensor:
        ctx.draw = rate, seeds
        return _thinned(packed, rate, seeds)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _thinned(gradient, *ctx.draw), None, None


def _thinned(packed: Tensor, rate: float, seeds: np.ndarray) -> Tensor:
    y = empty(packed.numel())
    stream(_thin, len(y), array(packed).ravel(), rate, seeds, y)
    return shaped(y, packed)


@kernel
def _thin(start: int, stop: int, x: np.ndarray, rate: float, seeds: np.ndarray, y: np.ndarray) -> None:
    """The hash has the shifts and factors of MurmurHash3's last step."""
    word: Any = np.uint32
    least, gain, first, second = word(rate * 2**32), np.float32(1 / (1 - rate)), seeds[0], seeds[1]
    for i in range(np.uintp(start), np.uintp(stop)):
        draw = word(word(i) + first)
        draw = word(word(draw ^ draw >> word(16)) * word(0x85EBCA6B) + second)
        draw = word(word(draw ^ draw >> word(13)) * word(0xC2B2AE35))
        y[i] = x[i] * (gain if draw >= least else np.float32(0))
