"""3D convolution of volumes: Winograd's minimal filtering along the bands, and direct sums over rows and columns.

A tile of 10 bands becomes 10 points. Each point takes its own 2D convolution, and the results give 8 bands of output
for a kernel of side 3, or 6 for side 5: under half the direct form's products, and none on the spatial padding.
A job is one tile of one group. Kernels take JOBS of them at once, which share every weight that is loaded.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.blocks import add_outer, add_totals, block, store
from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import LANES, WIDE, inline, kernel, vectors
from hsitune.kernels.packed.winograd import transforms
from hsitune.kernels.threads import spread, summed

POINTS, MOST_BANDS = 10, 8  # two more points would save little time, and triple the rounding error
JOBS, INPUTS = (2, 3) if WIDE else (1, 1)  # columns of a block of sums: in the convolution, in the weights' gradient
STRIP_PIXELS = 32  # the weights' gradient goes over every tap for this many pixels, while they are in the nearest cache


def conv3d(volume: Tensor, weight: Tensor) -> Tensor:
    """Keeps the size. `weight` is outputs × inputs × bands × rows × columns, a cube of side 3 or 5."""
    return _Conv3d.apply(volume, weight)


class _Conv3d(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, volume: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(volume, weight)
        return _convolve(array(volume), array(weight))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        volume, weight, doutput = map(array, (*ctx.saved_tensors, gradient))
        dvolume = _convolve(doutput, np.flip(weight, (2, 3, 4)).swapaxes(0, 1)) if ctx.needs_input_grad[0] else None
        return dvolume, _weight_gradient(volume, doutput, weight.shape[2])


def _rows(channels: int) -> int:
    """Output channels in a block of sums. There are few choices, since each is compiled."""
    return 1 if channels == 1 else min((9, 8, 4), key=lambda rows: -channels % rows)


def _rounds(volume: np.ndarray, side: int) -> int:
    tiles = -(-volume.shape[1] // (POINTS + 1 - side))
    return -(-tiles * volume.shape[2] // JOBS)


def _points(volume: np.ndarray) -> np.ndarray:
    """Room for POINTS × pixels × (channels · JOBS) vectors.

    Odd strides spread them over the cache's sets, and spare pixels take the reads of a block past the last channel.
    """
    channels, _, _, height, width, _ = volume.shape
    return empty(POINTS, (height * width + 9) | 1, channels * JOBS | 1, LANES)


def _convolve(volume: np.ndarray, weight: np.ndarray) -> Tensor:
    outputs, inputs, side = weight.shape[:3]
    rows, (of_input, of_taps, of_output) = _rows(outputs), transforms(side, POINTS)
    padded = np.zeros((outputs + -outputs % rows, *weight.shape[1:]), np.float32)
    padded[:outputs] = weight
    taps = np.ascontiguousarray(padded.reshape(-1, rows, inputs, side, side, side).transpose(3, 0, 4, 5, 2, 1))
    weights = (torch.from_numpy(of_taps.T) @ torch.from_numpy(taps).flatten(1)).numpy().reshape(-1, *taps.shape[1:])
    to_output = np.zeros((POINTS, POINTS), np.float32)
    to_output[:, : len(of_output)] = of_output.T
    result = empty(outputs, *volume.shape[1:])

    def part(start: int, stop: int) -> None:
        _convolution(rows)(start, stop, volume, weights, result, of_input, to_output, _points(volume), _points(result))

    spread(part, _rounds(volume, side))
    return torch.from_numpy(result)


def _weight_gradient(volume: np.ndarray, doutput: np.ndarray, side: int) -> Tensor:
    outputs, inputs = len(doutput), len(volume)
    rows, (of_input, of_taps, of_output) = _rows(outputs), transforms(side, POINTS)

    def part(start: int, stop: int) -> Tensor:
        sums = np.zeros((POINTS, -(-outputs // rows), -(-inputs // INPUTS), side, side, INPUTS, rows), np.float32)
        _correlation(rows)(start, stop, volume, doutput, sums, of_input, of_output, _points(volume), _points(doutput))
        return torch.from_numpy(sums)

    sums = summed(spread(part, _rounds(volume, side)))
    sums = sums.permute(0, 1, 6, 2, 5, 3, 4).flatten(1, 2).flatten(2, 3)[:, :outputs, :inputs]
    return torch.tensordot(torch.from_numpy(of_taps), sums, 1).permute(1, 2, 0, 3, 4)


@inline
def _locate(volume: np.ndarray, job: int, stride: int) -> tuple[int, int, int]:
    """A job's group and first output band, and the band count, which is 0 for the spare job of a last round."""
    bands = volume.shape[1]
    tiles = (bands + stride - 1) // stride
    return job // tiles, job % tiles * stride, bands if job // tiles < volume.shape[2] else 0


@kernel
def _gather(turn: int, volume: np.ndarray, matrix: np.ndarray, stride: int, points: np.ndarray) -> None:
    """Turns one round's tiles into points."""
    channels, _, groups, height, width, _ = volume.shape
    source, target, pixels = vectors(volume), vectors(points), height * width
    for slot in range(JOBS):
        group, first, bands = _locate(volume, turn * JOBS + slot, stride)
        first -= (len(matrix) - stride) // 2
        low, high = max(0, -first), min(len(matrix), bands - first)
        for channel in range(channels):
            start = ((channel * volume.shape[1] + first) * groups + group) * pixels
            for pixel in range(pixels):
                sums = block(POINTS, 1)
                for k in range(low, high):
                    sums = add_outer(sums, matrix, k * POINTS, 1, source, start + k * groups * pixels + pixel, 0)
                at = pixel * points.shape[2] + channel * JOBS + slot
                store(sums, target, at, points.shape[1] * points.shape[2], POINTS, 1)


@kernel
def _scatter(turn: int, points: np.ndarray, matrix: np.ndarray, stride: int, volume: np.ndarray) -> None:
    """Turns one round's points into bands."""
    channels, _, groups, height, width, _ = volume.shape
    source, target, pixels = vectors(points), vectors(volume), height * width
    for slot in range(JOBS):
        group, first, bands = _locate(volume, turn * JOBS + slot, stride)
        for channel in range(channels):
            start = ((channel * bands + first) * groups + group) * pixels
            for pixel in range(pixels):
                sums = block(MOST_BANDS, 1)
                for k in range(POINTS):
                    at = (k * points.shape[1] + pixel) * points.shape[2] + channel * JOBS + slot
                    sums = add_outer(sums, matrix, k * POINTS, 1, source, at, 0)
                store(sums, target, start + pixel, groups * pixels, min(stride, bands - first), 1)


def _compiled(function: Callable[..., None], rows: int) -> Callable[..., None]:
    function.__qualname__ += str(rows)  # a cache file of its own, which workers that compile at once cannot mix up
    return kernel(function)


@cache
def _convolution(rows: int) -> Callable[..., None]:
    def convolve(
        start: int,
        stop: int,
        volume: np.ndarray,
        weights: np.ndarray,
        result: np.ndarray,
        of_input: np.ndarray,
        to_output: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> None:
        _, blocks, side, _, inputs, _ = weights.shape
        height, width, half = volume.shape[3], volume.shape[4], side // 2
        source, target = vectors(before), vectors(after)
        for turn in range(start, stop):
            _gather(turn, volume, of_input, POINTS + 1 - side, before)
            for point in range(POINTS):
                for pixel in range(height * width):
                    y, x = pixel // width - half, pixel % width - half
                    for b in range(blocks):
                        sums = block(rows, JOBS)
                        for dy in range(max(0, -y), min(side, height - y)):
                            for dx in range(max(0, -x), min(side, width - x)):
                                i = (((point * blocks + b) * side + dy) * side + dx) * inputs * rows
                                j = (point * before.shape[1] + (y + dy) * width + x + dx) * before.shape[2]
                                for c in range(inputs):
                                    sums = add_outer(sums, weights, i + c * rows, 1, source, j + c * JOBS, 1)
                        at = (point * after.shape[1] + pixel) * after.shape[2] + b * rows * JOBS
                        store(sums, target, at, JOBS, len(result) - b * rows, JOBS)
            _scatter(turn, after, to_output, POINTS + 1 - side, result)

    return _compiled(convolve, rows)


@cache
def _correlation(rows: int) -> Callable[..., None]:
    def correlate(
        start: int,
        stop: int,
        volume: np.ndarray,
        doutput: np.ndarray,
        dweights: np.ndarray,
        of_input: np.ndarray,
        of_output: np.ndarray,
        before: np.ndarray,
        after: np.ndarray,
    ) -> None:
        _, output_blocks, input_blocks, side = dweights.shape[:4]
        height, width, half = volume.shape[3], volume.shape[4], side // 2
        inputs, outputs = vectors(before), vectors(after)
        strips = min(height, -(-height * width // STRIP_PIXELS))
        for turn in range(start, stop):
            _gather(turn, volume, of_input, len(of_output), before)
            _gather(turn, doutput, of_output, len(of_output), after)
            for part in range(POINTS * strips):
                point, strip = divmod(part, strips)
                top, bottom = strip * height // strips, (strip + 1) * height // strips
                at = point * (dweights.size // POINTS)
                for pair in range(output_blocks * input_blocks):
                    b, c = pair // input_blocks * rows * JOBS, pair % input_blocks * INPUTS * JOBS
                    for dy in range(-half, half + 1):
                        for dx in range(-half, half + 1):
                            sums = block(rows, INPUTS)
                            for y in range(max(top, -dy), min(bottom, height - dy)):
                                for x in range(max(0, -dx), min(width, width - dx)):
                                    i = (point * after.shape[1] + y * width + x) * after.shape[2] + b
                                    j = (point * before.shape[1] + (y + dy) * width + x + dx) * before.shape[2] + c
                                    for slot in range(JOBS):
                                        sums = add_outer(sums, outputs, i + slot, JOBS, inputs, j + slot, JOBS)
                            add_totals(sums, dweights, at, rows)
                            at += rows * INPUTS

    return _compiled(correlate, rows)
