"""3 × 3 convolution of maps without padding, by Winograd's minimal filtering.

A tile of 5 × 5 pixels becomes 25 points. Each point takes its own linear layer, and the results give 3 × 3 pixels of
output: 25 products where the direct form has 81. Tiles that reach past the edge read zeros there. The points of a whole
batch would not fit the cache, so the forward pass takes a group at a time, and the backward pass a few channels.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

from hsitune.kernels.packed.blocks import add_outer, add_totals, block, store
from hsitune.kernels.packed.layout import array, empty, full
from hsitune.kernels.packed.linear import COLUMNS, ROWS, linear
from hsitune.kernels.packed.simd import LANES, inline, kernel, vectors
from hsitune.kernels.packed.winograd import transforms
from hsitune.kernels.threads import spread

SIDE, STRIDE = 5, 3  # of a tile, and of its output
CHANNELS = 32  # that the backward pass takes at once
OF_INPUT, _OF_TAPS, OF_OUTPUT = transforms(3, SIDE)
ONE = np.ones(1, np.float32)
OF_TAPS = np.kron(_OF_TAPS, _OF_TAPS).T.copy()


def conv2d(maps: Tensor, weight: Tensor) -> Tensor:
    """`weight` is outputs × inputs × 3 × 3."""
    outputs, inputs = weight.shape[:2]
    taps = weight.permute(2, 3, 0, 1)
    if inputs % ROWS or outputs % ROWS:
        taps = F.pad(taps, (0, -inputs % ROWS, 0, -outputs % ROWS))  # to whole blocks of sums
    weights = linear(taps.reshape(9, -1, LANES), torch.from_numpy(OF_TAPS))
    return _Conv2d.apply(maps, weights.view(-1, *taps.shape[2:]), outputs)


class _Conv2d(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weights: Tensor, outputs: int) -> Tensor:
        ctx.save_for_backward(maps, weights)
        x, values, (_, groups, height, width, _) = array(maps), array(weights), maps.shape
        y, tiles = empty(outputs, groups, height - 2, width - 2, LANES), (height // STRIDE) * (width // STRIDE)

        def part(start: int, stop: int) -> None:
            after, before, room = _points(values.shape[1], tiles), _points(values.shape[2], tiles), _room(width)
            for group in range(start, stop):
                _gather(x, group, group + 1, OF_INPUT, values.shape[2], before, room)
                _multiply(values, 0, values.shape[2], 1, values.shape[1], values.shape[2], tiles, before, after)
                _scatter(after, OF_OUTPUT, group, group + 1, y, room)

        spread(part, groups)
        return torch.from_numpy(y)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        x, weights, dy = map(array, (*ctx.saved_tensors, gradient))
        (_, outputs, inputs), (_, groups, height, width, _) = weights.shape, x.shape
        tiles = groups * (height // STRIDE) * (width // STRIDE)
        dx, dweights, after = empty(*x.shape), full(0, *weights.shape), _points(outputs, tiles)
        _gather(dy, 0, groups, OF_OUTPUT, outputs, after, _room(width))

        def part(start: int, stop: int) -> None:
            before, room = _points(CHANNELS, tiles), _room(width)
            for first in range(start * CHANNELS, stop * CHANNELS, CHANNELS):
                count = min(CHANNELS, inputs - first)
                _gather(x[first:], 0, groups, OF_INPUT, count, before, room)
                _correlate(before, after, first, count, tiles, dweights)
                _multiply(weights, first, 1, inputs, count, outputs, tiles, after, before)
                _scatter(before, OF_INPUT, 0, groups, dx[first : first + count], room)

        spread(part, -(-inputs // CHANNELS))
        return torch.from_numpy(dx), torch.from_numpy(dweights), None


def _points(channels: int, tiles: int) -> np.ndarray:
    """channels × (25 · tiles) vectors. Spare ones take a block's last reads, and spread the rest over the cache."""
    points = empty(channels, (SIDE**2 * tiles + COLUMNS) | 1, LANES)
    points[:, SIDE**2 * tiles :] = 0
    return points


def _room(width: int) -> np.ndarray:
    """For a row of tiles that is transformed along one side."""
    return empty(width, SIDE, LANES)


@inline
def _tiles(size: int, side: int) -> int:
    return (size - side + 2 * STRIDE - 1) // STRIDE


@kernel
def _gather(
    maps: np.ndarray, start: int, stop: int, matrix: np.ndarray, channels: int, points: np.ndarray, room: np.ndarray
) -> None:
    """Turns the tiles of those groups into points. Channels that the maps lack are zero."""
    source, target, half, side = vectors(maps), vectors(points), vectors(room), len(matrix)
    _, groups, height, width = source.shape
    tiles = (stop - start) * _tiles(height, side) * _tiles(width, side)
    for c in range(channels):
        at = c * points.shape[1]
        for g in range(start, stop):
            for top in range(0, height - side + STRIDE, STRIDE):
                for x in range(width):  # down the columns, which neighbouring tiles share
                    sums, first = block(SIDE, 1), ((c * groups + g) * height + top) * width + x
                    for i in range(min(side, height - top) if c < len(maps) else 0):
                        sums = add_outer(sums, matrix, i * SIDE, 1, source, first + i * width, 0)
                    store(sums, half, x * SIDE, 1, SIDE, 1)
                for left in range(0, width - side + STRIDE, STRIDE):
                    for p in range(SIDE):
                        sums = block(SIDE, 1)
                        for j in range(min(side, width - left)):
                            sums = add_outer(sums, matrix, j * SIDE, 1, half, (left + j) * SIDE + p, 0)
                        store(sums, target, at + p * SIDE * tiles, tiles, SIDE, 1)
                    at += 1


@kernel
def _scatter(points: np.ndarray, matrix: np.ndarray, start: int, stop: int, maps: np.ndarray, room: np.ndarray) -> None:
    """Sums the tiles' pixels: the transpose of `_gather`."""
    source, target, half, side = vectors(points), vectors(maps), vectors(room), len(matrix)
    _, _, height, width = target.shape
    tiles = (stop - start) * _tiles(height, side) * _tiles(width, side)
    for c in range(len(maps)):
        at = c * points.shape[1]
        for g in range(start, stop):
            own, maps[c, g] = target[c, g], 0
            for top in range(0, height - side + STRIDE, STRIDE):
                room[:] = 0
                for left in range(0, width - side + STRIDE, STRIDE):
                    for j in range(min(side, width - left)):
                        sums = add_outer(block(1, SIDE), ONE, 0, 0, half, (left + j) * SIDE, 1)
                        for q in range(SIDE):
                            sums = add_outer(sums, matrix, j * SIDE + q, 0, source, at + q * tiles, SIDE * tiles)
                        store(sums, half, (left + j) * SIDE, 0, 1, SIDE)
                    at += 1
                for i in range(min(side, height - top)):
                    row = own[np.uintp(top + i)]
                    for x in range(width):
                        pixel = row[x]
                        for p in range(SIDE):
                            pixel += half[x, p] * matrix[i, p]
                        row[x] = pixel


@kernel
def _multiply(
    weights: np.ndarray,
    first: int,
    down: int,
    along: int,
    rows: int,
    depth: int,
    tiles: int,
    x: np.ndarray,
    y: np.ndarray,
) -> None:
    """At each point, y[r, t] = Σ weights[first + r · down + k · along] · x[k, t]."""
    source, target = vectors(x), vectors(y)
    for point in range(SIDE**2):
        for t in range(0, tiles, COLUMNS):
            for r in range(0, rows, ROWS):
                sums, i = block(ROWS, COLUMNS), point * weights[0].size + first + r * down
                for k in range(depth):
                    sums = add_outer(sums, weights, i + k * along, down, source, k * x.shape[1] + point * tiles + t, 1)
                store(sums, target, r * y.shape[1] + point * tiles + t, y.shape[1], ROWS, tiles - t)


@kernel
def _correlate(x: np.ndarray, dy: np.ndarray, first: int, count: int, tiles: int, dweights: np.ndarray) -> None:
    before, after, (_, outputs, inputs) = vectors(x), vectors(dy), dweights.shape
    for point in range(SIDE**2):
        for c in range(0, count, ROWS):
            for o in range(0, outputs, 2):
                sums, i, j = block(ROWS, 2), c * x.shape[1] + point * tiles, o * dy.shape[1] + point * tiles
                for t in range(tiles):
                    sums = add_outer(sums, before, i + t, x.shape[1], after, j + t, dy.shape[1])
                add_totals(sums, dweights, (point * outputs + o) * inputs + first + c, inputs)
