"""Dropout, then the mean over the pixels of a packed batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty, sequences
from hsitune.kernels.packed.simd import LANES, kernel


def pixel_mean(packed: Tensor, dropout: float) -> Tensor:
    """(groups · LANES) × channels. Each of torch's random numbers makes four draws, so the rate is kept to 16 bits."""
    return _PixelMean.apply(packed, dropout).flatten(1).T


class _PixelMean(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, dropout: float) -> Tensor:
        x = sequences(packed)
        draws = torch.zeros(x.size // 4, dtype=torch.int64)
        if dropout:
            draws.random_(-(2**63), None)
        ctx.kept = draws.numpy().view(np.int16).reshape(x.shape) >= round((dropout - 0.5) * 2**16)
        ctx.shape, ctx.gain = packed.shape, 1 / (x.shape[2] * (1 - dropout))
        sums = np.zeros((*x.shape[:2], LANES), np.float32)
        _add_up(x, ctx.kept, sums)
        return torch.from_numpy(sums * ctx.gain)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        dx = empty(*ctx.kept.shape)
        _share_out(array(gradient) * ctx.gain, ctx.kept, dx)
        return torch.from_numpy(dx.reshape(ctx.shape)), None


@kernel
def _add_up(x: np.ndarray, kept: np.ndarray, sums: np.ndarray) -> None:
    for c in range(x.shape[0]):
        for g in range(x.shape[1]):
            for t in range(x.shape[2]):
                for lane in range(LANES):
                    sums[c, g, lane] += x[c, g, t, lane] * np.float32(kept[c, g, t, lane])


@kernel
def _share_out(dsums: np.ndarray, kept: np.ndarray, dx: np.ndarray) -> None:
    for c in range(dx.shape[0]):
        for g in range(dx.shape[1]):
            for t in range(dx.shape[2]):
                for lane in range(LANES):
                    dx[c, g, t, lane] = dsums[c, g, lane] * np.float32(kept[c, g, t, lane])
