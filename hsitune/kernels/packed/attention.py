"""Self-attention among the pixels of a packed batch. A job is one head of one group; T is the count of pixels.

A job's operands are copied to `sheets`, each features × T, and its weights and their gradients are T × T `squares`.
Both have spare rows and columns, so that a block of sums never needs cutting short.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, block, store
from hsitune.kernels.packed.layout import empty, full, sequences, shaped
from hsitune.kernels.packed.simd import LANES, LOG2E, WIDE, exp2, if_above, kernel, splat, vectors
from hsitune.kernels.threads import spread

ROWS, COLUMNS = 4, 4 if WIDE else 2  # of a block of sums
Q, K, V, DY, RESULT = range(5)


def attention(qkv: Tensor, heads: int) -> Tensor:
    """The channels of `qkv` are the queries, the keys and the values, each head by head."""
    return _Attention.apply(qkv, heads)


def _scratch(qkv: np.ndarray, heads: int, squares: int) -> tuple[np.ndarray, np.ndarray]:
    features, pixels = len(qkv) // (3 * heads), qkv.shape[2] + -qkv.shape[2] % ROWS
    return full(0, 5, features + -features % ROWS, pixels + 1, LANES), empty(squares, pixels, pixels + 1, LANES)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, heads: int) -> Tensor:
        qkv = sequences(packed)
        y = empty(len(qkv) // 3, *qkv.shape[1:])
        spread(lambda *part: _forward(*part, heads, qkv, y, *_scratch(qkv, heads, 1)), heads * qkv.shape[1])
        ctx.save_for_backward(packed)
        ctx.heads = heads
        return shaped(y, packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        qkv, dy, heads = sequences(*ctx.saved_tensors), sequences(gradient), ctx.heads
        dqkv = empty(*qkv.shape)
        spread(lambda *part: _backward(*part, heads, qkv, dy, dqkv, *_scratch(qkv, heads, 2)), heads * qkv.shape[1])
        return shaped(dqkv, gradient), None


@kernel
def _copy(packed: np.ndarray, first: int, features: int, group: int, sheet: np.ndarray, back: bool) -> None:
    x, copy = vectors(packed), vectors(sheet)
    for d in range(features):
        for t in range(x.shape[2]):
            if back:
                x[first + d, group, t] = copy[d, t]
            else:
                copy[d, t] = x[first + d, group, t]


@kernel
def _product(a: np.ndarray, turn_a: bool, b: np.ndarray, turn_b: bool, depth: int, result: np.ndarray) -> None:
    """result = a @ b, where either may be turned (transposed). All three have rows of one length."""
    left, right, target, length = vectors(a), vectors(b), vectors(result), result.shape[1]
    down, along_a = (1, length) if turn_a else (length, 1)
    across, along_b = (length, 1) if turn_b else (1, length)
    for column in range(0, length - 1, COLUMNS):
        for row in range(0, len(result), ROWS):
            sums, i, j = block(ROWS, COLUMNS), row * down, column * across
            for k in range(depth):
                sums = add_outer(sums, left, i + k * along_a, down, right, j + k * along_b, across)
            store(sums, target, row * length + column, length, ROWS, COLUMNS)


@kernel
def _weigh(qkv: np.ndarray, heads: int, job: int, sheets: np.ndarray, square: np.ndarray) -> tuple[int, int, int]:
    """Fills the sheets Q, K and V and the weights. Returns the job's first channel, feature count and group."""
    features, pixels, weights = len(qkv) // (3 * heads), qkv.shape[2], vectors(square)
    first, group = job % heads * features, job // heads
    for part in range(3):
        _copy(qkv, part * heads * features + first, features, group, sheets[part], np.bool_(False))
    _product(sheets[Q], np.bool_(True), sheets[K], np.bool_(False), features, square)
    scale = splat(LOG2E / np.sqrt(features))
    for t in range(pixels):
        highest, sums = weights[t, 0], splat(0)
        for s in range(pixels):
            highest = if_above(weights[t, s], highest, weights[t, s], highest)
        for s in range(pixels):
            weights[t, s] = exp2((weights[t, s] - highest) * scale)
            sums += weights[t, s]
        share = 1 / sums
        for s in range(pixels):
            weights[t, s] *= share
    return first, features, group


@kernel
def _forward(
    start: int, stop: int, heads: int, qkv: np.ndarray, y: np.ndarray, sheets: np.ndarray, squares: np.ndarray
) -> None:
    yes, no = np.bool_(True), np.bool_(False)  # a literal would compile the kernel that takes it once more
    for job in range(start, stop):
        first, features, group = _weigh(qkv, heads, job, sheets, squares[0])
        _product(sheets[V], no, squares[0], yes, qkv.shape[2], sheets[RESULT])
        _copy(y, first, features, group, sheets[RESULT], yes)


@kernel
def _backward(
    start: int,
    stop: int,
    heads: int,
    qkv: np.ndarray,
    dy: np.ndarray,
    dqkv: np.ndarray,
    sheets: np.ndarray,
    squares: np.ndarray,
) -> None:
    yes, no = np.bool_(True), np.bool_(False)
    weights, dweights, pixels = vectors(squares[0]), vectors(squares[1]), qkv.shape[2]
    for job in range(start, stop):
        first, features, group = _weigh(qkv, heads, job, sheets, squares[0])
        _copy(dy, first, features, group, sheets[DY], no)
        _product(sheets[DY], yes, sheets[V], no, features, squares[1])
        scale = splat(1 / np.sqrt(features))
        for t in range(pixels):
            mean = splat(0)
            for s in range(pixels):
                mean += weights[t, s] * dweights[t, s]
            for s in range(pixels):
                dweights[t, s] = (dweights[t, s] - mean) * weights[t, s] * scale
        for part, sheet, square in ((Q, K, 1), (K, Q, 1), (V, DY, 0)):
            _product(sheets[sheet], no, squares[square], part == Q, pixels, sheets[RESULT])
            _copy(dqkv, part * len(dy) + first, features, group, sheets[RESULT], yes)
