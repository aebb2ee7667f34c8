"""A linear layer over the channels of a packed batch: a matrix of weights times a matrix of vectors.

Columns are copied a panel at a time to where they lie close together. A row of ones below them carries the bias.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, add_totals, block, store
from hsitune.kernels.packed.layout import array, empty, shaped
from hsitune.kernels.packed.simd import LANES, WIDE, kernel, splat, vectors
from hsitune.kernels.threads import spread, summed

ROWS, COLUMNS = (8, 3) if WIDE else (4, 3)  # of a block of sums
PANEL = 33  # columns; odd, so that a panel's rows spread over the cache's sets
PANEL_VECTORS = 8192  # a panel of many rows is made narrower, to stay in the second cache
LEAST_SPREAD = 1_000_000  # vector products; fewer take less time than waking a thread does


def linear(packed: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weight` is outputs × inputs, or that of a convolution of side 1."""
    weight = weight.flatten(1)
    return _Linear.apply(packed, weight if bias is None else torch.cat([weight, bias[:, None]], 1))


def _matrix(packed: Tensor) -> np.ndarray:
    return array(packed).reshape(packed.shape[0], -1, LANES)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(packed, weight)
        return shaped(_product(array(weight), False, len(weight), _matrix(packed)), packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        packed, weight = ctx.saved_tensors
        x, dy = _matrix(packed), _matrix(gradient)
        dx = shaped(_product(array(weight), True, len(x), dy), packed) if ctx.needs_input_grad[0] else None
        outputs, inputs = weight.shape

        def part(start: int, stop: int) -> np.ndarray:
            sums = np.zeros((outputs + -outputs % COLUMNS, inputs + -inputs % ROWS), np.float32)
            _correlate(start, stop, x, dy, sums, empty(ROWS, PANEL, LANES), empty(len(sums), PANEL, LANES))
            return sums

        return dx, torch.from_numpy(summed(_over_columns(part, x, weight.numel()))[:outputs, :inputs])


def _product(weight: np.ndarray, turned: bool, outputs: int, x: np.ndarray) -> np.ndarray:
    """The first `outputs` rows of weight @ x, or of weight.T @ x."""
    inputs, down, across = (len(weight), 1, weight.shape[1]) if turned else (weight.shape[1], weight.shape[1], 1)
    values = weight.ravel()
    if outputs < ROWS:  # a block reads past the last row
        values = np.concatenate([values, np.zeros(ROWS * down, np.float32)])
    width = min(PANEL, (PANEL_VECTORS // inputs // COLUMNS | 1) * COLUMNS)
    y = empty(outputs, *x.shape[1:])
    _over_columns(
        lambda *part: _multiply(*part, values, down, across, x, y, empty(inputs, width, LANES)), x, weight.size
    )
    return y


def _over_columns(part: Callable[[int, int], Any], x: np.ndarray, weights: int) -> list[Any]:
    return spread(part, x.shape[1]) if weights * x.shape[1] >= LEAST_SPREAD else [part(0, x.shape[1])]


@kernel
def _copy(matrix: np.ndarray, top: int, first: int, count: int, panel: np.ndarray) -> None:
    """`count` columns from row `top` down. Ones stand for all else that a block reads."""
    source, target = vectors(matrix), vectors(panel)
    for row in range(len(target)):
        known = count if top + row < len(source) else 0
        for column in range(known):
            target[row, column] = source[top + row, np.uintp(first + column)]  # unsigned, so never wrapped round
        for column in range(known, count + -count % COLUMNS):
            target[row, column] = splat(1)


@kernel
def _multiply(
    start: int, stop: int, weights: np.ndarray, down: int, across: int, x: np.ndarray, y: np.ndarray, panel: np.ndarray
) -> None:
    source, target = vectors(panel), vectors(y)
    inputs, width = source.shape
    for first in range(start, stop, width):
        count = min(width, stop - first)
        _copy(x, np.intp(0), first, count, panel)
        for wanted in range(0, len(y), ROWS):
            row = max(0, min(wanted, len(y) - ROWS))  # the last block overlaps the one before
            for column in range(0, count, COLUMNS):
                sums = block(ROWS, COLUMNS)
                for k in range(inputs):
                    sums = add_outer(sums, weights, row * down + k * across, down, source, k * width + column, 1)
                store(sums, target, row * y.shape[1] + first + column, y.shape[1], len(y) - row, count - column)


@kernel
def _correlate(
    start: int, stop: int, x: np.ndarray, dy: np.ndarray, totals: np.ndarray, x_panel: np.ndarray, dy_panel: np.ndarray
) -> None:
    inputs, outputs = vectors(x_panel), vectors(dy_panel)
    for first in range(start, stop, PANEL):
        count = min(PANEL, stop - first)
        _copy(dy, np.intp(0), first, count, dy_panel)
        for i in range(0, totals.shape[1], ROWS):
            _copy(x, i, first, count, x_panel)
            for o in range(0, len(outputs), COLUMNS):
                sums = block(ROWS, COLUMNS)
                for k in range(count):
                    sums = add_outer(sums, inputs, k, PANEL, outputs, o * PANEL + k, PANEL)
                add_totals(sums, totals, o * totals.shape[1] + i, totals.shape[1])
