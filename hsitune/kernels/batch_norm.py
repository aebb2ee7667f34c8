"""Batch norm and a leaky ReLU over a packed batch or volume, in one layer. A plane is one band of one channel."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packing import array, empty
from hsitune.kernels.threads import spread
from hsitune.kernels.vectors import LANES, if_above, kernel, splat, total, vectors


def batch_norm(
    volume: Tensor, samples: int, norm: Any, slope: Tensor | float = 0.0, offset: Tensor | None = None
) -> Tensor:
    """Uses and updates `norm`, one of torch's batch norms. `slope` applies below zero: 0 is ReLU, 1 no activation.

    `offset` is the bias of the layer before, which need not be added to `volume`: it only moves the mean.
    """
    offset = torch.zeros(len(volume)) if offset is None else offset
    return _BatchNorm.apply(volume, offset, norm.weight, norm.bias, torch.as_tensor(slope), norm, samples)


def _planes(volume: Tensor) -> np.ndarray:
    groups, height, width, _ = volume.shape[-4:]
    return array(volume).reshape(-1, groups, height * width, LANES)


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, volume: Tensor, offset: Tensor, gain: Tensor, bias: Tensor, slope: Tensor, norm: Any, samples: int
    ) -> Tensor:
        z = _planes(volume)
        used = (np.arange(z.shape[1] * LANES) < samples).astype(np.float32).reshape(-1, LANES)
        count = len(z) // len(volume) * samples * z.shape[2]
        running_mean, running_variance = norm.running_mean.numpy(), norm.running_var.numpy()
        mean, variance = running_mean - array(offset), running_variance
        if norm.training:
            moments = np.empty((len(z), 2))
            spread(_moments, len(z), z, used, samples * z.shape[2], moments)
            means, variances = moments.T.reshape(2, len(volume), -1)
            mean, variance = means.mean(1), variances.mean(1) + means.var(1)
            norm.num_batches_tracked += 1
            momentum = 1 / norm.num_batches_tracked.item() if norm.momentum is None else norm.momentum
            running_mean += momentum * (mean + array(offset) - running_mean)
            running_variance += momentum * (variance * count / max(1, count - 1) - running_variance)
        precision = (variance + norm.eps) ** -0.5
        terms = np.array([mean, array(gain) * precision, array(bias)], np.float32)
        result = empty(*z.shape)
        spread(_apply, len(z), z, used, terms, slope.item(), result)
        ctx.save_for_backward(volume, slope)
        ctx.statistics = used, terms, precision, 1 / count if norm.training else 0.0
        return torch.from_numpy(result.reshape(volume.shape))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        volume, slope = ctx.saved_tensors
        used, terms, precision, share = ctx.statistics
        z, dy = _planes(volume), _planes(gradient)
        sums, dz = np.empty((len(z), 3)), empty(*z.shape)
        spread(_reduce, len(z), z, used, terms, slope.item(), dy, sums)
        dbias, dscale, dslope = sums.T.reshape(3, len(volume), -1).sum(2)
        pulls = np.array([dbias * share, dscale * share * precision**2], np.float32)  # through the mean, the variance
        spread(_propagate, len(z), z, used, terms, slope.item(), dy, pulls, dz)
        doffset = np.zeros_like(dbias) if share else dbias * terms[1]
        gradients = dz.reshape(volume.shape), doffset, dscale * precision, dbias, dslope.sum().reshape(slope.shape)
        return *(torch.as_tensor(values, dtype=torch.float32) for values in gradients), None, None


@kernel
def _moments(start: int, stop: int, planes: np.ndarray, used: np.ndarray, count: int, moments: np.ndarray) -> None:
    z, mask = vectors(planes), vectors(used)
    for p in range(start, stop):
        sums = squares = splat(0)
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                sums += z[p, g, i] * mask[g]
        mean = total(sums) / count
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                deviation = (z[p, g, i] - mean) * mask[g]
                squares += deviation * deviation
        moments[p, 0], moments[p, 1] = mean, total(squares) / count


@kernel
def _apply(
    start: int, stop: int, planes: np.ndarray, used: np.ndarray, terms: np.ndarray, slope: float, result: np.ndarray
) -> None:
    z, mask, out = vectors(planes), vectors(used), vectors(result)
    for p in range(start, stop):
        c = p * terms.shape[1] // len(z)
        mean, scale, bias = terms[0, c], terms[1, c], terms[2, c]
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                y = (z[p, g, i] - mean) * scale + bias
                out[p, g, i] = y * if_above(y, 0, 1, slope) * mask[g]


@kernel
def _reduce(
    start: int,
    stop: int,
    planes: np.ndarray,
    used: np.ndarray,
    terms: np.ndarray,
    slope: float,
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    z, mask, dout = vectors(planes), vectors(used), vectors(gradient)
    for p in range(start, stop):
        c = p * terms.shape[1] // len(z)
        mean, scale, bias = terms[0, c], terms[1, c], terms[2, c]
        dbias = dscale = dslope = splat(0)
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                centred, d = z[p, g, i] - mean, dout[p, g, i] * mask[g]
                y = centred * scale + bias
                dy = d * if_above(y, 0, 1, slope)
                dbias += dy
                dscale += dy * centred
                dslope += d * if_above(y, 0, 0, y)
        sums[p, 0], sums[p, 1], sums[p, 2] = total(dbias), total(dscale), total(dslope)


@kernel
def _propagate(
    start: int,
    stop: int,
    planes: np.ndarray,
    used: np.ndarray,
    terms: np.ndarray,
    slope: float,
    gradient: np.ndarray,
    pulls: np.ndarray,
    result: np.ndarray,
) -> None:
    z, mask, dout, dz = vectors(planes), vectors(used), vectors(gradient), vectors(result)
    for p in range(start, stop):
        c = p * terms.shape[1] // len(z)
        mean, scale, bias, level, tilt = terms[0, c], terms[1, c], terms[2, c], pulls[0, c], pulls[1, c]
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                centred = z[p, g, i] - mean
                dy = dout[p, g, i] * if_above(centred * scale + bias, 0, 1, slope)
                dz[p, g, i] = (dy - level - centred * tilt) * scale * mask[g]
