"""Self-attention among many tokens, where a whole group's weights would not fit the cache.

A job is one head of one group, as in `attention.py`, but its samples take turns, and the lanes hold adjacent tokens.
So the operands are turned into `sheets`, each samples × features × tokens, with zeros in the spare rows and columns.
The weights and their gradients are `squares` of keys × queries.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, add_totals, block, store, transpose
from hsitune.kernels.packed.layout import empty, full, sequences
from hsitune.kernels.packed.simd import LANES, LOG2E, WIDE, exp2, if_above, inline, kernel, splat, vectors
from hsitune.kernels.threads import spread

ROWS, COLUMNS = (8, 2) if WIDE else (4, 2)  # of a block of sums
Q, K, V, Y, DY, DQ, DK, DV = range(8)


def long_attention(qkv: Tensor, heads: int, queries: int) -> Tensor:
    """As `attention`, for the first `queries` tokens."""
    return _Attention.apply(qkv, heads, queries)


def _scratch(qkv: np.ndarray, heads: int) -> tuple[np.ndarray, np.ndarray]:
    """The last vector of each row is spare: it takes what a block reads and writes past the end."""
    features, width = len(qkv) // (3 * heads), -(-qkv.shape[2] // LANES) + 1
    return full(0, 8, LANES, features + -features % ROWS, width, LANES), full(0, 2, width * LANES, width, LANES)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, heads: int, queries: int) -> Tensor:
        qkv, jobs = sequences(packed), heads * packed.shape[1]
        y, totals = (
            empty(len(qkv) // 3, qkv.shape[1], queries, LANES),
            empty(jobs, LANES, 2, -(-queries // LANES), LANES),
        )
        spread(lambda *part: _forward(*part, heads, qkv, y, totals, *_scratch(qkv, heads)), jobs)
        ctx.save_for_backward(packed, result := torch.from_numpy(y))
        ctx.heads, ctx.totals = heads, totals
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (qkv, y, dy), heads, totals = map(sequences, (*ctx.saved_tensors, gradient)), ctx.heads, ctx.totals
        dqkv = empty(*qkv.shape)
        spread(lambda *part: _backward(*part, heads, qkv, y, totals, dy, dqkv, *_scratch(qkv, heads)), len(totals))
        return torch.from_numpy(dqkv), None, None


@kernel
def _turn(packed: np.ndarray, first: int, features: int, group: int, sheet: np.ndarray, back: bool) -> None:
    x, turned, (_, groups, tokens, _) = vectors(packed), vectors(sheet), packed.shape
    apart = turned.size // LANES
    for d in range(features):
        for t in range(0, tokens, LANES):
            here, there = ((first + d) * groups + group) * tokens + t, d * turned.shape[2] + t // LANES
            if back:
                transpose(turned, there, apart, LANES, x, here, 1, tokens - t)
            else:
                transpose(x, here, 1, tokens - t, turned, there, apart, LANES)


@inline
def _product(a: Any, down: int, along: int, b: Any, depth: int, result: Any, rows: int, columns: int) -> None:
    """result[r, c] = Σ a[r · down + k · along] · b[k, c], where `a` holds numbers and the others vectors."""
    width = b.shape[1]
    for column in range(0, columns, COLUMNS):
        for row in range(0, rows, ROWS):
            sums = block(ROWS, COLUMNS)
            for k in range(depth):
                sums = add_outer(sums, a, row * down + k * along, down, b, k * width + column, 1)
            store(sums, result, row * width + column, width, ROWS, COLUMNS)


@kernel
def _match(keys: np.ndarray, queries: np.ndarray, square: np.ndarray, tokens: int, columns: int) -> None:
    _product(keys, 1, keys.size // len(keys), vectors(queries), len(keys), vectors(square), tokens, columns)


@kernel
def _mix(values: np.ndarray, square: np.ndarray, result: np.ndarray, tokens: int, columns: int) -> None:
    _product(values, values.size // len(values), 1, vectors(square), tokens, vectors(result), len(values), columns)


@kernel
def _collect(sheet: np.ndarray, square: np.ndarray, result: np.ndarray, tokens: int, columns: int) -> None:
    """result[d, s] = Σ square[s, q] · sheet[d, q] over the queries q."""
    weights, factors, width = vectors(square), vectors(sheet), sheet.shape[1]
    result[:] = 0
    for s in range(0, tokens, ROWS):
        for d in range(0, len(sheet), COLUMNS):
            sums = block(ROWS, COLUMNS)
            for k in range(columns):
                sums = add_outer(sums, weights, s * width + k, width, factors, d * width + k, width)
            add_totals(sums, result, d * width * LANES + s, width * LANES)


@kernel
def _exponentiate(square: np.ndarray, factor: float, tokens: int, columns: int, totals: np.ndarray) -> None:
    """Softmax but for its division. `totals` gets each query's highest score, and 1 over its sum."""
    weights, highest, share = vectors(square), vectors(totals[0]), vectors(totals[1])
    for q in range(columns):
        highest[q], share[q] = weights[0, q], splat(0)
    for s in range(tokens):
        for q in range(columns):
            highest[q] = if_above(weights[s, q], highest[q], weights[s, q], highest[q])
    for s in range(tokens):
        for q in range(columns):
            weights[s, q] = weight = exp2((weights[s, q] - highest[q]) * factor)
            share[q] += weight
    for q in range(columns):
        share[q] = 1 / share[q]


@kernel
def _forward(
    start: int,
    stop: int,
    heads: int,
    qkv: np.ndarray,
    y: np.ndarray,
    totals: np.ndarray,
    sheets: np.ndarray,
    squares: np.ndarray,
) -> None:
    features, tokens, columns = len(y) // heads, qkv.shape[2], totals.shape[3]
    for job in range(start, stop):
        first, group = job % heads * features, job // heads
        for part in (Q, K, V):
            _turn(qkv, part * len(y) + first, features, group, sheets[part], np.bool_(False))
        for n in range(LANES):
            _match(sheets[K, n], sheets[Q, n], squares[0], tokens, columns)
            _exponentiate(squares[0], LOG2E * features**-0.5, tokens, columns, totals[job, n])
            _mix(sheets[V, n], squares[0], sheets[Y, n], tokens, columns)
            result, share = vectors(sheets[Y, n]), vectors(totals[job, n, 1])
            for d in range(features):
                for q in range(columns):
                    result[d, q] *= share[q]
        _turn(y, first, features, group, sheets[Y], np.bool_(True))


@kernel
def _backward(
    start: int,
    stop: int,
    heads: int,
    qkv: np.ndarray,
    y: np.ndarray,
    totals: np.ndarray,
    dy: np.ndarray,
    dqkv: np.ndarray,
    sheets: np.ndarray,
    squares: np.ndarray,
) -> None:
    """The division by each query's sum is moved from its weights to its gradient, which is smaller."""
    features, tokens, columns = len(y) // heads, qkv.shape[2], totals.shape[3]
    weights, dweights, scale = vectors(squares[0]), vectors(squares[1]), splat(features**-0.5)
    factor = splat(LOG2E * features**-0.5)
    for job in range(start, stop):
        first, group = job % heads * features, job // heads
        for part in (Q, K, V):
            _turn(qkv, part * len(y) + first, features, group, sheets[part], np.bool_(False))
        _turn(y, first, features, group, sheets[Y], np.bool_(False))
        _turn(dy, first, features, group, sheets[DY], np.bool_(False))
        for n in range(LANES):
            highest, share = vectors(totals[job, n, 0]), vectors(totals[job, n, 1])
            result, dresult = vectors(sheets[Y, n]), vectors(sheets[DY, n])
            for q in range(columns):
                mean = splat(0)
                for d in range(features):
                    dresult[d, q] *= share[q]
                    mean += dresult[d, q] * result[d, q]
                result[0, q] = mean
            _match(sheets[K, n], sheets[Q, n], squares[0], tokens, columns)
            _match(sheets[V, n], sheets[DY, n], squares[1], tokens, columns)
            for s in range(tokens):
                for q in range(columns):
                    weights[s, q] = weight = exp2((weights[s, q] - highest[q]) * factor)
                    dweights[s, q] = (dweights[s, q] - result[0, q]) * weight * scale
            _mix(sheets[K, n], squares[1], sheets[DQ, n], tokens, columns)
            _collect(sheets[Q, n], squares[1], sheets[DK, n], tokens, columns)
            _collect(sheets[DY, n], squares[0], sheets[DV, n], tokens, columns)
        for part in (Q, K, V):
            _turn(dqkv, part * len(y) + first, features, group, sheets[DQ + part], np.bool_(True))
