"""SiLU, GELU and dropout of a packed batch."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packing import array, empty, shaped
from hsitune.kernels.threads import spread
from hsitune.kernels.vectors import LANES, LOG2E, exp2, if_above, inline, kernel, sigmoid, vectors


def silu(packed: Tensor) -> Tensor:
    return _Activation.apply(packed, False)


def gelu(packed: Tensor) -> Tensor:
    return _Activation.apply(packed, True)


def dropout(packed: Tensor, rate: float) -> Tensor:
    """Takes four decisions from each of torch's random numbers, so the rate is rounded to a multiple of 2⁻¹⁶."""
    draws = torch.empty(packed.numel() // 4, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = draws.numpy() >= round((rate - 0.5) * 2**16)
    return packed * shaped(kept * np.float32(1 / (1 - rate)), packed)


def _flat(packed: Tensor) -> np.ndarray:
    return array(packed).reshape(-1, LANES)


class _Activation(torch.autograd.Function):
    """x times a distribution function of x: the normal one for GELU, the logistic one for SiLU."""

    @staticmethod
    def forward(ctx: Any, packed: Tensor, normal: bool) -> Tensor:
        x = _flat(packed)
        y = empty(*x.shape)
        spread(_forward, len(x), normal, x, y)
        ctx.save_for_backward(packed)
        ctx.normal = normal
        return shaped(y, packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        x = _flat(*ctx.saved_tensors)
        dx = empty(*x.shape)
        spread(_backward, len(x), ctx.normal, x, _flat(gradient), dx)
        return shaped(dx, gradient), None


@inline
def _distribution(normal: bool, x: Any) -> tuple[Any, Any]:
    """The distribution function and the density. The normal one is Abramowitz and Stegun's 26.2.17, within 1e-7."""
    if not normal:
        share = sigmoid(x)
        return share, share * (1 - share)
    density = exp2(x * x * (-LOG2E / 2)) * (2 * math.pi) ** -0.5
    t = 1 / (1 + x * if_above(x, 0, 0.2316419, -0.2316419))
    tail = density * t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    return if_above(x, 0, 1 - tail, tail), density


@kernel
def _forward(start: int, stop: int, normal: bool, inputs: np.ndarray, outputs: np.ndarray) -> None:
    x, y = vectors(inputs), vectors(outputs)
    for i in range(start, stop):
        y[i] = x[i] * _distribution(normal, x[i])[0]


@kernel
def _backward(start: int, stop: int, normal: bool, inputs: np.ndarray, doutputs: np.ndarray, out: np.ndarray) -> None:
    x, dy, dx = vectors(inputs), vectors(doutputs), vectors(out)
    for i in range(start, stop):
        share, density = _distribution(normal, x[i])
        dx[i] = dy[i] * (share + x[i] * density)
