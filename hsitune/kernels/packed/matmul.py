"""The product of two matrices of each sample. As with tokens, the lanes are columns × groups × rows × LANES."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, block, store
from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import LANES, kernel, vectors
from hsitune.kernels.threads import stream

SIDE = 4  # of a block of sums, and so the least side of a matrix


def matmul(left: Tensor, right: Tensor) -> Tensor:
    return _Matmul.apply(left.contiguous(), right.contiguous())


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor) -> Tensor:
        ctx.save_for_backward(left, right)
        return _product(left, False, right, False)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        (left, right), dy = ctx.saved_tensors, gradient.contiguous()
        return _product(dy, False, right, True), _product(left, True, dy, False)


def _product(a: Tensor, turn_a: bool, b: Tensor, turn_b: bool) -> Tensor:
    y = empty(b.shape[2 * turn_b], a.shape[1], a.shape[2 - 2 * turn_a], LANES)
    stream(_multiply, a.shape[1], array(a), turn_a, array(b), turn_b, y)
    return torch.from_numpy(y)


@kernel
def _multiply(start: int, stop: int, a: np.ndarray, turn_a: bool, b: np.ndarray, turn_b: bool, y: np.ndarray) -> None:
    left, right, target, (columns, groups, rows, _) = vectors(a), vectors(b), vectors(y), y.shape
    down, along_a, depth = (groups * a.shape[2], 1, a.shape[2]) if turn_a else (1, groups * a.shape[2], len(a))
    across, along_b = (1, groups * b.shape[2]) if turn_b else (groups * b.shape[2], 1)
    for g in range(start, stop):
        for first in range(0, columns, SIDE):
            for top in range(0, rows, SIDE):
                column, row = min(first, columns - SIDE), min(top, rows - SIDE)  # the last blocks overlap
                sums, i, j = block(SIDE, SIDE), g * a.shape[2] + row * down, g * b.shape[2] + column * across
                for k in range(depth):
                    sums = add_outer(sums, right, j + k * along_b, across, left, i + k * along_a, down)
                store(sums, target, (column * groups + g) * rows + row, groups * rows, SIDE, SIDE)
