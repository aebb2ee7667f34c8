"""3 × 3 × 3 convolution without padding, of a volume of one channel that takes no gradient.

With one input channel, Winograd's transforms would cost more than they save, so these are the direct sums.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, add_totals, block, store
from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.linear import ROWS
from hsitune.kernels.packed.simd import kernel, vectors
from hsitune.kernels.threads import spread, summed


def fits(volume: Tensor, weight: Tensor) -> bool:
    """The outputs and the columns must fill a block of sums."""
    sizes = weight.shape[1:] == (1, 3, 3, 3) and len(weight) % ROWS == 0 and volume.shape[4] >= 5
    return sizes and not volume.requires_grad


def convolve(volume: Tensor, weight: Tensor) -> Tensor:
    """`weight` is outputs × 1 × bands × rows × columns."""
    return _FirstConv.apply(volume, weight)


class _FirstConv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, volume: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(volume)
        _, bands, groups, height, width, lanes = volume.shape
        y = empty(len(weight), bands - 2, groups, height - 2, width - 2, lanes)
        spread(_convolve, (bands - 2) * groups, array(volume), array(weight), y)
        return torch.from_numpy(y)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        x, dy = map(array, (*ctx.saved_tensors, gradient))

        def part(start: int, stop: int) -> np.ndarray:
            _correlate(start, stop, x, dy, sums := np.zeros((1, 3, 3, 3, len(dy)), np.float32))
            return sums

        return None, torch.from_numpy(summed(spread(part, dy.shape[1] * dy.shape[2]))).movedim(4, 0)


@kernel
def _convolve(start: int, stop: int, volume: np.ndarray, weight: np.ndarray, result: np.ndarray) -> None:
    source, target, (_, _, groups, height, width, _) = vectors(volume), vectors(result), volume.shape
    channel = target.size // len(target)
    for plane in range(start, stop):
        for o in range(0, len(target), ROWS):
            for y in range(height - 2):
                for wanted in range(0, width - 2, 3):
                    sums, x = block(ROWS, 3), min(wanted, width - 5)  # the last block overlaps the one before
                    for line in range(9):
                        at = ((plane + line // 3 * groups) * height + y + line % 3) * width + x
                        for tap in range(3):
                            sums = add_outer(sums, weight, o * 27 + line * 3 + tap, 27, source, at + tap, 1)
                    store(sums, target, o * channel + (plane * (height - 2) + y) * (width - 2) + x, channel, ROWS, 3)


@kernel
def _correlate(start: int, stop: int, volume: np.ndarray, gradient: np.ndarray, dweight: np.ndarray) -> None:
    source, dy, (_, _, groups, height, width, _) = vectors(volume), vectors(gradient), volume.shape
    channel = dy.size // len(dy)
    for plane in range(start, stop):
        for o in range(0, len(dy), ROWS):
            for line in range(9):
                sums = block(ROWS, 3)
                for y in range(height - 2):
                    i = o * channel + (plane * (height - 2) + y) * (width - 2)
                    j = ((plane + line // 3 * groups) * height + y + line % 3) * width
                    for x in range(width - 2):
                        sums = add_outer(sums, dy, i + x, channel, source, j + x, 1)
                add_totals(sums, dweight, line * 3 * len(dy) + o, len(dy))
