"""The maximum over each 3 × 3 × 3 window of a volume, one axis at a time. As in torch, the first of equals wins."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import LANES, if_above, kernel, splat, vectors
from hsitune.kernels.threads import spread


def max_pool3d(*volumes: Tensor) -> Tensor:
    """Of several volumes at once, whose channels it joins."""
    return _MaxPool.apply(*volumes)


def _along(axis: int, *channels: np.ndarray) -> list[np.ndarray]:
    """Each bands × groups × rows × columns × LANES array as before × that axis × after × LANES."""
    shape = channels[0].shape
    return [channel.reshape(np.prod(shape[:axis], dtype=int), shape[axis], -1, LANES) for channel in channels]


class _MaxPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *volumes: Tensor) -> Tensor:
        x = [channel for volume in volumes for channel in array(volume)]
        y = empty(len(x), *x[0].shape)

        def part(start: int, stop: int) -> None:
            rows, planes = empty(2, *x[0].shape)
            for c in range(start, stop):
                for axis, source, target in ((3, x[c], rows), (2, rows, planes), (0, planes, y[c])):
                    _pool(*_along(axis, source, target))

        spread(part, len(x))
        ctx.save_for_backward(*volumes)
        return torch.from_numpy(y)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        volumes = ctx.saved_tensors
        x = [channel for volume in volumes for channel in array(volume)]
        dy, dx = array(gradient), empty(*gradient.shape)

        def part(start: int, stop: int) -> None:
            rows, planes, dplanes = empty(3, *x[0].shape)
            drows = planes  # which is done with by then
            for c in range(start, stop):
                _pool(*_along(3, x[c], rows))
                _pool(*_along(2, rows, planes))
                _route(*_along(0, planes, dy[c], dplanes))
                _route(*_along(2, rows, dplanes, drows))
                _route(*_along(3, x[c], drows, dx[c]))

        spread(part, len(x))
        return torch.from_numpy(dx).split([len(volume) for volume in volumes])


@kernel
def _pool(inputs: np.ndarray, outputs: np.ndarray) -> None:
    x, y = vectors(inputs), vectors(outputs)
    before, length, after = x.shape
    for i in range(before):
        for j in range(length):
            low, high = max(j - 1, 0), min(j + 1, length - 1)
            for k in range(after):
                a, b, c = x[i, low, k], x[i, j, k], x[i, high, k]
                a = if_above(a, b, a, b)
                y[i, j, k] = if_above(c, a, c, a)


@kernel
def _route(inputs: np.ndarray, doutputs: np.ndarray, dinputs: np.ndarray) -> None:
    x, dy, dx = vectors(inputs), vectors(doutputs), vectors(dinputs)
    before, length, after = x.shape
    for i in range(before):
        for k in range(after):
            dx[i, 0, k] = splat(0)
        for j in range(length):
            low, high = max(j - 1, 0), min(j + 1, length - 1)
            for k in range(after):
                a, b, c, d = x[i, low, k], x[i, j, k], x[i, high, k], dy[i, j, k]
                last = if_above(c, if_above(a, b, a, b), d, 0)
                dx[i, low, k] += if_above(b, a, 0, d - last)
                dx[i, j, k] += if_above(b, a, d - last, 0)
                if high > j:
                    dx[i, high, k] = last
