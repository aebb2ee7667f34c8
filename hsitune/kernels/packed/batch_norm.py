"""Batch norm and a leaky ReLU over a packed batch or volume, in one layer. A plane is one band of one channel."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import LANES, if_above, kernel, splat, total, vectors
from hsitune.kernels.threads import stream


def batch_norm(
    packed: Tensor,
    samples: int,
    norm: Any,
    slope: Tensor | float = 0.0,
    offset: Tensor | None = None,
    factor: Tensor | None = None,
    skip: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """leaky_relu(norm(packed · factor + offset), slope) + skip[0] · skip[1]. It updates `norm`, a torch batch norm.

    A `slope` of 0 is ReLU, and 1 no activation. `offset`, `factor` and `skip[1]` have a value for each channel.
    `skip[0]` is a volume of one channel that takes no gradient; with a `factor`, so is `packed`.
    """
    source, gain = skip or (None, None)
    return _BatchNorm.apply(packed, norm.weight, norm.bias, slope, offset, factor, gain, source, norm, samples)


def _planes(packed: Tensor) -> np.ndarray:
    groups, height, width, _ = packed.shape[-4:]
    return array(packed).reshape(-1, groups, height * width, LANES)


def _statistics(z: np.ndarray, channels: int, used: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    moments = np.empty((2, len(z)))
    stream(_moments, len(z), z, used, count, moments)
    mean, square = moments.reshape(2, channels, -1).sum(2) * (channels / len(z))
    return mean, np.maximum(square - mean * mean, 0)


def _track(norm: Any, mean: np.ndarray, variance: np.ndarray) -> None:
    seen, running_mean, running_variance = map(array, (norm.num_batches_tracked, norm.running_mean, norm.running_var))
    seen += 1
    momentum = 1 / seen if norm.momentum is None else norm.momentum
    running_mean += momentum * (mean - running_mean)
    running_variance += momentum * (variance - running_variance)


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, *arguments: Any) -> Tensor:
        values: list[Any] = [array(value) if isinstance(value, Tensor) else value for value in arguments]
        gain, bias, slope, offset, factor, skip_gain, skip, norm, samples = values
        z, channels, ctx.slope = _planes(packed), len(gain), np.asarray(slope, float).item()
        offset, factor = 0 if offset is None else offset, 1 if factor is None else factor
        used = (np.arange(z.shape[1] * LANES) < samples).astype(np.float32).reshape(-1, LANES)
        count = len(z) // len(packed) * samples * z.shape[2]
        terms = np.zeros(
            (4, channels), np.float32
        )  # out = relu((z - terms[0]) · terms[1] + terms[2]) + skip · terms[3]
        if norm.training:
            terms[0], variance = _statistics(z, len(packed), used, samples * z.shape[2])
            variance, centre = variance * factor**2, 0
            _track(norm, terms[0] * factor + offset, variance * count / max(1, count - 1))
        else:
            variance, centre = array(norm.running_var), offset - array(norm.running_mean)
        precision = (variance + norm.eps) ** -0.5
        terms[1:3] = gain * precision * factor, bias + gain * precision * centre
        terms[3] = 0 if skip is None else skip_gain
        ctx.skip = z if skip is None else skip.reshape(-1, *z.shape[1:])
        result = empty(len(z) // len(packed) * channels, *z.shape[1:])
        stream(_apply, len(result), z, ctx.skip, used, terms, ctx.slope, result)
        ctx.save_for_backward(packed)
        ctx.eps = norm.eps
        ctx.statistics = used, terms, gain * precision, precision, factor, centre, norm.training / count
        return torch.from_numpy(result.reshape(channels, *packed.shape[1:]))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        used, terms, scale, precision, factor, centre, share = ctx.statistics
        z, dy, dz = _planes(*ctx.saved_tensors), _planes(gradient), None
        sums = np.empty((4, len(dy)))
        stream(_reduce, len(dy), z, ctx.skip, used, terms, ctx.slope, dy, sums)
        dbias, dscale, dslope, dskip = sums.reshape(4, len(gradient), -1).sum(2)
        if ctx.needs_input_grad[0]:
            pulls = np.array([dbias * share, dscale * share * precision**2], np.float32)  # by the mean, the variance
            dz = empty(*gradient.shape)
            stream(_propagate, len(z), z, used, terms, ctx.slope, dy, pulls, dz.reshape(z.shape))
        # A batch's own statistics cancel an offset, and all of a factor's effect but what the epsilon lets through.
        doffset = dbias * scale * (not share)
        dfactor = dscale * scale * (ctx.eps * precision**2 if share else 1)
        dgain = (dscale * factor + dbias * centre) * precision
        gradients = dz, dgain, dbias, dslope.sum(keepdims=True), doffset, dfactor, dskip, None, None, None
        return tuple(
            torch.from_numpy(np.asarray(values, np.float32)) if wanted else None
            for values, wanted in zip(gradients, ctx.needs_input_grad, strict=True)
        )


@kernel
def _moments(start: int, stop: int, planes: np.ndarray, used: np.ndarray, count: int, moments: np.ndarray) -> None:
    """The mean of each plane and of its squares, in float64."""
    z, mask = vectors(planes), vectors(used)
    for p in range(start, stop):
        pivot = np.float64(planes[p, 0, z.shape[2] // 2, 0])  # keeps the float32 sums small
        sums = squares = splat(0)
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                deviation = (z[p, g, i] - pivot) * mask[g]
                sums += deviation
                squares += deviation * deviation
        shift = total(sums) / count
        moments[0, p], moments[1, p] = pivot + shift, total(squares) / count + pivot * (pivot + 2 * shift)


@kernel
def _apply(
    start: int,
    stop: int,
    planes: np.ndarray,
    skips: np.ndarray,
    used: np.ndarray,
    terms: np.ndarray,
    slope: float,
    result: np.ndarray,
) -> None:
    z, skip, mask, out = vectors(planes), vectors(skips), vectors(used), vectors(result)
    for p in range(start, stop):
        c, own, other = p * terms.shape[1] // len(out), z[p % len(z)], skip[p % len(skip)]
        mean, scale, bias, gain = terms[0, c], terms[1, c], terms[2, c], terms[3, c]
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                y = (own[g, i] - mean) * scale + bias
                out[p, g, i] = (y * if_above(y, 0, 1, slope) + other[g, i] * gain) * mask[g]


@kernel
def _reduce(
    start: int,
    stop: int,
    planes: np.ndarray,
    skips: np.ndarray,
    used: np.ndarray,
    terms: np.ndarray,
    slope: float,
    gradient: np.ndarray,
    sums: np.ndarray,
) -> None:
    z, skip, mask, dout = vectors(planes), vectors(skips), vectors(used), vectors(gradient)
    for p in range(start, stop):
        c, own, other = p * terms.shape[1] // len(dout), z[p % len(z)], skip[p % len(skip)]
        mean, scale, bias = terms[0, c], terms[1, c], terms[2, c]
        dbias = dscale = dslope = dgain = splat(0)
        for g in range(z.shape[1]):
            for i in range(z.shape[2]):
                centred, d = own[g, i] - mean, dout[p, g, i] * mask[g]
                y = centred * scale + bias
                dy = d * if_above(y, 0, 1, slope)
                dbias += dy
                dscale += dy * centred
                dslope += d * if_above(y, 0, 0, y)
                dgain += d * other[g, i]
        sums[0, p], sums[1, p], sums[2, p], sums[3, p] = total(dbias), total(dscale), total(dslope), total(dgain)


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
