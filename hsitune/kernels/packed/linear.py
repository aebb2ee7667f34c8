"""A linear layer over the channels of a packed batch: a matrix of weights times a matrix of vectors.

Columns are copied a panel at a time to where they lie close together. A row of ones below them carries the bias.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, add_totals, block, store
from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import LANES, WIDE, kernel, splat, vectors
from hsitune.kernels.threads import spread, summed

ROWS, COLUMNS = (8, 3) if WIDE else (4, 3)  # of a block of sums
PANEL = 33  # columns; odd, so that a panel's rows spread over the cache's sets
PANEL_VECTORS = 8192  # a panel of many rows is made narrower, to stay in the second cache
LEAST_SPREAD = 1_000_000  # vector products; fewer take less time than waking a thread does


class Matrix(NamedTuple):
    """Channels × the rest, of any strides, so that transposed tokens need no copy.

    The vector of a row and a column is `values[rows[row] + columns[column]]`.
    """

    values: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, packed: Tensor) -> "Matrix":
        if packed.stride(-1) != 1 or math.gcd(*packed.stride()[:-1]) % LANES:
            packed = packed.clone(memory_format=torch.contiguous_format)
        sizes, strides = packed.shape[:-1], packed.stride()[:-1]
        rows, columns = _places(sizes[:1], strides[:1]), _places(sizes[1:], strides[1:])
        return cls(array(packed.as_strided((int(rows[-1] + columns[-1]) + 1, LANES), (LANES, 1))), rows, columns)


def linear(packed: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weight` is outputs × inputs, or that of a convolution of side 1."""
    weight = weight.flatten(1)
    return _Linear.apply(packed, weight if bias is None else torch.cat([weight, bias[:, None]], 1))


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(packed, weight)
        y = empty(len(weight), *packed.shape[1:])
        _product(array(weight), False, Matrix.of(packed), y)
        return torch.from_numpy(y)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (packed, weight), dy, dx, dweight = ctx.saved_tensors, Matrix.of(gradient), None, None
        if ctx.needs_input_grad[0]:
            _product(array(weight), True, dy, values := empty(*packed.shape))
            dx = torch.from_numpy(values)
        if ctx.needs_input_grad[1]:
            dweight = torch.from_numpy(_correlation(Matrix.of(packed), dy, weight.shape[1]))
        return dx, dweight


def _product(weight: np.ndarray, turned: bool, x: Matrix, result: np.ndarray) -> None:
    """Fills `result` with the first rows of weight @ x, or of weight.T @ x."""
    inputs, down, across = (len(weight), 1, weight.shape[1]) if turned else (weight.shape[1], weight.shape[1], 1)
    values, y = weight.ravel(), result.reshape(-1, len(x.columns), LANES)
    if len(y) < ROWS:  # a block reads past the last row
        values = np.concatenate([values, np.zeros(ROWS * down, np.float32)])
    width = min(PANEL, (PANEL_VECTORS // inputs // COLUMNS | 1) * COLUMNS)
    _over_columns(
        lambda *part: _multiply(*part, values, down, across, *x, y, empty(inputs, width, LANES)), x, weight.size
    )


def _correlation(x: Matrix, dy: Matrix, inputs: int) -> np.ndarray:
    """The gradient of the weights, outputs × inputs."""
    outputs = len(dy.rows)

    def part(start: int, stop: int) -> np.ndarray:
        sums = np.zeros((outputs + -outputs % COLUMNS, inputs + -inputs % ROWS), np.float32)
        _correlate(start, stop, *x, *dy, sums, empty(ROWS, PANEL, LANES), empty(len(sums), PANEL, LANES))
        return sums

    return summed(_over_columns(part, x, outputs * inputs))[:outputs, :inputs]


@lru_cache(256)
def _places(sizes: tuple[int, ...], strides: tuple[int, ...]) -> np.ndarray:
    """In vectors. They are unsigned, so that Numba never wraps them round."""
    return (np.array(strides) // LANES @ np.indices(sizes).reshape(len(sizes), -1)).astype(np.uintp)


def _over_columns(part: Callable[[int, int], Any], x: Matrix, weights: int) -> list[Any]:
    count = len(x.columns)
    return spread(part, count) if weights * count >= LEAST_SPREAD else [part(0, count)]


@kernel
def _copy(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, panel: np.ndarray) -> None:
    """Those rows and columns. Ones stand for all else that a block reads."""
    source, target, count = vectors(values), vectors(panel), len(columns)
    for row in range(len(target)):
        known, at = (count, rows[row]) if row < len(rows) else (0, np.uintp(0))
        for column in range(known):
            target[row, column] = source[at + columns[column]]
        for column in range(known, count + -count % COLUMNS):
            target[row, column] = splat(1)


@kernel
def _multiply(
    start: int,
    stop: int,
    weights: np.ndarray,
    down: int,
    across: int,
    x: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    y: np.ndarray,
    panel: np.ndarray,
) -> None:
    source, target = vectors(panel), vectors(y)
    inputs, width = source.shape
    for first in range(start, stop, width):
        count = min(width, stop - first)
        _copy(x, rows, columns[first : first + count], panel)
        for wanted in range(0, len(y), ROWS):
            row = max(0, min(wanted, len(y) - ROWS))  # the last block overlaps the one before
            for column in range(0, count, COLUMNS):
                sums = block(ROWS, COLUMNS)
                for k in range(inputs):
                    sums = add_outer(sums, weights, row * down + k * across, down, source, k * width + column, 1)
                store(sums, target, row * y.shape[1] + first + column, y.shape[1], len(y) - row, count - column)


@kernel
def _correlate(
    start: int,
    stop: int,
    x: np.ndarray,
    x_rows: np.ndarray,
    x_columns: np.ndarray,
    dy: np.ndarray,
    dy_rows: np.ndarray,
    dy_columns: np.ndarray,
    totals: np.ndarray,
    x_panel: np.ndarray,
    dy_panel: np.ndarray,
) -> None:
    inputs, outputs = vectors(x_panel), vectors(dy_panel)
    for first in range(start, stop, PANEL):
        count = min(PANEL, stop - first)
        _copy(dy, dy_rows, dy_columns[first : first + count], dy_panel)
        for i in range(0, totals.shape[1], ROWS):
            _copy(x, x_rows[i:], x_columns[first : first + count], x_panel)
            for o in range(0, len(outputs), COLUMNS):
                sums = block(ROWS, COLUMNS)
                for k in range(count):
                    sums = add_outer(sums, inputs, k, PANEL, outputs, o * PANEL + k, PANEL)
                add_totals(sums, totals, o * totals.shape[1] + i, totals.shape[1])
