"""SiLU, GELU and gating of a packed batch."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty, shaped
from hsitune.kernels.packed.simd import LANES, LOG2E, exp2, if_above, inline, kernel, sigmoid, vectors
from hsitune.kernels.threads import stream


def silu(packed: Tensor) -> Tensor:
    return _Activation.apply(packed, False)


def gelu(packed: Tensor) -> Tensor:
    return _Activation.apply(packed, True)


def gated(packed: Tensor, gate: Tensor) -> Tensor:
    """packed · silu(gate)."""
    return _Gated.apply(packed, gate)


def _flat(packed: Tensor) -> np.ndarray:
    return array(packed).reshape(-1, LANES)


class _Activation(torch.autograd.Function):
    """x times a distribution function of x: the normal one for GELU, the logistic one for SiLU."""

    @staticmethod
    def forward(ctx: Any, packed: Tensor, normal: bool) -> Tensor:
        x = _flat(packed)
        y = empty(*x.shape)
        stream(_forward, len(x), normal, x, y)
        ctx.save_for_backward(packed)
        ctx.normal = normal
        return shaped(y, packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        x = _flat(*ctx.saved_tensors)
        dx = empty(*x.shape)
        stream(_backward, len(x), ctx.normal, x, _flat(gradient), dx)
        return shaped(dx, gradient), None


class _Gated(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, packed: Tensor, gate: Tensor) -> Tensor:
        x = _flat(packed)
        y = empty(*x.shape)
        stream(_gate, len(x), x, _flat(gate), y)
        ctx.save_for_backward(packed, gate)
        return shaped(y, packed)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        x, gate, dy = map(_flat, (*ctx.saved_tensors, gradient))
        dx, dgate = empty(*x.shape), empty(*x.shape)
        stream(_ungate, len(x), x, gate, dy, dx, dgate)
        return shaped(dx, gradient), shaped(dgate, gradient)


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


@kernel
def _gate(start: int, stop: int, inputs: np.ndarray, gates: np.ndarray, outputs: np.ndarray) -> None:
    x, gate, y = vectors(inputs), vectors(gates), vectors(outputs)
    for i in range(start, stop):
        y[i] = x[i] * gate[i] * sigmoid(gate[i])


@kernel
def _ungate(
    start: int,
    stop: int,
    inputs: np.ndarray,
    gates: np.ndarray,
    doutputs: np.ndarray,
    dinputs: np.ndarray,
    dgates: np.ndarray,
) -> None:
    x, gate, dy, dx, dgate = vectors(inputs), vectors(gates), vectors(doutputs), vectors(dinputs), vectors(dgates)
    for i in range(start, stop):
        share = sigmoid(gate[i])
        dx[i], dgate[i] = dy[i] * gate[i] * share, dy[i] * x[i] * share * (1 + gate[i] * (1 - share))
