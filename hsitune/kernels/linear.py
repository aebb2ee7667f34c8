"""A linear layer over the channels of a packed batch: a matrix of weights times a matrix of vectors.

Columns are copied a panel at a time to where they lie close together. A row of ones below them carries the bias.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.blocks import add_outer, add_totals, block, store
from hsitune.kernels.packing import array, empty, full, shaped
from hsitune.kernels.threads import spread, summed
from hsitune.kernels.vectors import LANES, WIDE, kernel, vectors

ROWS, COLUMNS = (8, 3) if WIDE else (4, 3)  # of a block of sums
PANEL = 33  # columns; odd, so that a panel's rows spread over the cache's sets
PANEL_VECTORS = 8192  # a panel of many rows is made narrower, to stay in the second cache


def linear(packed: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weight` is outputs × inputs, or that of a convolution of side 1."""
    weight = weight.flatten(1)
    return _Linear.apply(packed, weight if bias is None else torch.cat([weight, bias[:, None]], 1))


def _matrix(packed: Tensor) -> np.ndarray:
    return array(packed).reshape(len(packed), -1, LANES)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(packed, weight)
        return shaped(_product(array(weight), _matrix(packed)), packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        packed, weight = ctx.saved_tensors
        x, dy = _matrix(packed), _matrix(gradient)
        dx = shaped(_product(array(weight).T[: len(x)], dy), packed) if ctx.needs_input_grad[0] else None
        if len(x) <= len(dy):
            return dx, _weight_gradient(dy, x, *weight.shape)
        return dx, _weight_gradient(x, dy, *weight.shape[::-1]).T  # the smaller side is the one read over and over


def _product(weight: np.ndarray, x: np.ndarray) -> np.ndarray:
    outputs, inputs = weight.shape
    padded = np.zeros((outputs + -outputs % ROWS, inputs), np.float32)
    padded[:outputs] = weight
    blocks = np.ascontiguousarray(padded.reshape(-1, ROWS, inputs).swapaxes(1, 2))
    width = min(PANEL, (PANEL_VECTORS // inputs // COLUMNS | 1) * COLUMNS)
    y = empty(outputs, *x.shape[1:])
    spread(lambda *part: _multiply(*part, blocks, x, y, _panel(x, inputs, width)), x.shape[1])
    return y


def _weight_gradient(left: np.ndarray, right: np.ndarray, height: int, width: int) -> Tensor:
    def part(start: int, stop: int) -> np.ndarray:
        sums = np.zeros((-(-height // ROWS), -(-width // COLUMNS), ROWS, COLUMNS), np.float32)
        panels = _panel(left, len(sums) * ROWS, PANEL), _panel(right, sums.shape[1] * COLUMNS, PANEL)
        _correlate(start, stop, left, right, sums, *panels)
        return sums

    sums = summed(spread(part, left.shape[1])).swapaxes(1, 2)
    return torch.from_numpy(sums.reshape(len(sums) * ROWS, -1)[:height, :width])


def _panel(x: np.ndarray, rows: int, width: int) -> np.ndarray:
    if x.shape[1] < 2 * width:  # a block may then read columns that nothing was copied to
        return full(1, rows, width, LANES)
    panel = empty(rows, width, LANES)
    panel[len(x) :] = 1
    return panel


@kernel
def _copy(matrix: np.ndarray, first: int, count: int, panel: np.ndarray) -> None:
    source, target = vectors(matrix), vectors(panel)
    for row in range(len(source)):
        for column in range(count):
            target[row, column] = source[row, first + column]


@kernel
def _multiply(start: int, stop: int, weights: np.ndarray, x: np.ndarray, y: np.ndarray, panel: np.ndarray) -> None:
    source, target = vectors(panel), vectors(y)
    inputs, width = source.shape
    for first in range(start, stop, width):
        count = min(width, stop - first)
        _copy(x, first, count, panel)
        for row in range(0, len(y), ROWS):
            for column in range(0, count, COLUMNS):
                sums = block(ROWS, COLUMNS)
                for k in range(inputs):
                    sums = add_outer(sums, weights, row * inputs + k * ROWS, 1, source, k * width + column, 1)
                store(sums, target, row * y.shape[1] + first + column, y.shape[1], len(y) - row, count - column)


@kernel
def _correlate(
    start: int,
    stop: int,
    left: np.ndarray,
    right: np.ndarray,
    totals: np.ndarray,
    left_panel: np.ndarray,
    right_panel: np.ndarray,
) -> None:
    lefts, rights = vectors(left_panel), vectors(right_panel)
    for first in range(start, stop, PANEL):
        count = min(PANEL, stop - first)
        _copy(left, first, count, left_panel)
        _copy(right, first, count, right_panel)
        for r in range(totals.shape[0]):
            for c in range(totals.shape[1]):
                sums = block(ROWS, COLUMNS)
                for k in range(count):
                    sums = add_outer(sums, lefts, r * ROWS * PANEL + k, PANEL, rights, c * COLUMNS * PANEL + k, PANEL)
                add_totals(sums, totals, (r * totals.shape[1] + c) * ROWS * COLUMNS)
