"""Batch norm and a leaky ReLU over a packed batch or volume, in one layer. A plane is one band of one channel."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty
from hsitune.kernels.packed.simd import LANES, if_above, kernel, splat, total, vectors
from hsitune.kernels.threads import stream


class Standardised:
    """packed · factor + offset, with the statistics that standardise it: in training its own, which it also tracks.

    `offset` and `factor` have a value for each channel. With a `factor`, `packed` is a volume of one channel that takes
    no gradient.
    """

    def __init__(
        self,
        samples: int,
        running_mean: Tensor,
        running_variance: Tensor,
        training: bool,
        momentum: float,
        eps: float,
        packed: Tensor,
        offset: Tensor | None = None,
        factor: Tensor | None = None,
    ) -> None:
        self.packed, self.offset, self.factor, self.eps = packed, offset, factor, eps
        z, means, variances = _planes(packed), array(running_mean), array(running_variance)
        shift: Any = 0 if offset is None else array(offset)
        self.stretch: Any = 1 if factor is None else array(factor)
        self.used = (np.arange(z.shape[1] * LANES) < samples).astype(np.float32).reshape(-1, LANES)
        count = len(z) // len(packed) * samples * z.shape[2]
        self.mean: Any = 0  # of `packed`
        self.centre, self.share, variance = shift - means, training / count, variances
        if training:
            self.mean, variance = _statistics(z, len(packed), self.used, samples * z.shape[2])
            self.centre, variance = 0, variance * self.stretch**2
            means += momentum * (self.mean * self.stretch + shift - means)
            variances += momentum * (variance * count / max(1, count - 1) - variances)
        self.precision = (variance + eps) ** -0.5


def batch_norm(
    x: Standardised, gain: Tensor, bias: Tensor, slope: Tensor | float = 1.0, skip: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """leaky_relu(x · gain + bias, slope) + skip[0] · skip[1]. A `slope` of 0 is ReLU, and 1 no activation.

    `skip[0]` is a volume of one channel that takes no gradient, and `skip[1]` has a value for each channel.
    """
    source, skip_gain = skip or (None, None)
    return _BatchNorm.apply(x.packed, gain, bias, slope, x.offset, x.factor, skip_gain, source, x)


def _planes(packed: Tensor) -> np.ndarray:
    groups, height, width, _ = packed.shape[-4:]
    return array(packed).reshape(-1, groups, height * width, LANES)


def _statistics(z: np.ndarray, channels: int, used: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    moments = np.empty((2, len(z)))
    stream(_moments, len(z), z, used, count, moments)
    mean, square = moments.reshape(2, channels, -1).sum(2) * (channels / len(z))
    return mean, np.maximum(square - mean * mean, 0)


class _BatchNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, *arguments: Any) -> Tensor:
        values: list[Any] = [array(value) if isinstance(value, Tensor) else value for value in arguments]
        gain, bias, slope, _, _, skip_gain, skip, x = values
        z, channels, ctx.slope = _planes(packed), len(gain), np.asarray(slope, float).item()
        # out = relu((z - terms[0]) · terms[1] + terms[2]) + skip · terms[3]
        terms, scale = np.empty((4, channels), np.float32), gain * x.precision
        terms[0], terms[1], terms[2] = x.mean, scale * x.stretch, bias + scale * x.centre
        terms[3] = 0 if skip is None else skip_gain
        ctx.skip = z if skip is None else skip.reshape(-1, *z.shape[1:])
        result = empty(len(z) // len(packed) * channels, *z.shape[1:])
        stream(_apply, len(result), z, ctx.skip, x.used, terms, ctx.slope, result)
        ctx.save_for_backward(packed)
        ctx.statistics = x.used, terms, scale, x.precision, x.stretch, x.centre, x.share, x.eps
        return torch.from_numpy(result.reshape(channels, *packed.shape[1:]))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        used, terms, scale, precision, factor, centre, share, eps = ctx.statistics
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
        dfactor = dscale * scale * (eps * precision**2 if share else 1)
        dgain = (dscale * factor + dbias * centre) * precision
        gradients = dz, dgain, dbias, dslope.sum(keepdims=True), doffset, dfactor, dskip, None, None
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
