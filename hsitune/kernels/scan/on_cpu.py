"""The selective scan along the pixels of a packed batch. A job is one channel of one group."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hsitune.kernels.packed.layout import array, empty, full, sequences, shaped
from hsitune.kernels.packed.simd import LANES, LOG2E, exp2, kernel, sigmoid, softplus, splat, total, vectors
from hsitune.kernels.threads import spread, summed


def packed_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    """As `selective_scan`."""
    return _Scan.apply(x, delta, A, B, C, skip)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
        by_group = [sequences(part).swapaxes(0, 1) for part in (B, C)]
        ctx.BC = np.concatenate(by_group, 1, empty(x.shape[1], 2 * len(B), *by_group[0].shape[2:]))
        ctx.save_for_backward(x, delta, A, skip)
        inputs = sequences(x), sequences(delta), array(A), ctx.BC, array(skip)
        y = empty(*inputs[0].shape)
        spread(lambda *part: _forward(*part, *inputs, y, empty(3, y.shape[2] | 1, LANES)), len(y) * y.shape[1])
        return shaped(y, x)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, delta, A, skip = ctx.saved_tensors
        inputs = sequences(x), sequences(delta), array(A), ctx.BC, array(skip), sequences(gradient)
        channels, groups, length, _ = shape = inputs[0].shape
        dx, ddelta, dA, dskip = empty(*shape), empty(*shape), empty(groups, *A.shape), empty(groups, channels)

        def part(start: int, stop: int) -> np.ndarray:
            dBC = full(0, *ctx.BC.shape)
            _backward(start, stop, *inputs, dx, ddelta, dA, dBC, dskip, empty(7, length | 1, LANES))
            return dBC

        dBC = shaped(summed(spread(part, channels * groups)).swapaxes(0, 1).copy(), x)
        drates, dgains = (torch.from_numpy(values.sum(0)) for values in (dA, dskip))
        return shaped(dx, x), shaped(ddelta, x), drates, *dBC.chunk(2), dgains


@kernel
def _forward(
    start: int,
    stop: int,
    inputs: np.ndarray,
    deltas: np.ndarray,
    A: np.ndarray,
    selections: np.ndarray,
    skip: np.ndarray,
    outputs: np.ndarray,
    scratch: np.ndarray,
) -> None:
    x, delta, BC, y, rows = vectors(inputs), vectors(deltas), vectors(selections), vectors(outputs), vectors(scratch)
    step, drive, sums = rows[0], rows[1], rows[2]
    (channels, size), length = A.shape, x.shape[2]
    for job in range(start, stop):
        g, e = divmod(job, channels)
        for t in range(length):
            step[t] = softplus(delta[e, g, t])
            drive[t], sums[t] = step[t] * x[e, g, t], x[e, g, t] * skip[e]
        for s in range(size):
            state, rate, B, C = splat(0), splat(A[e, s] * LOG2E), BC[g, s], BC[g, size + s]
            for t in range(length):
                state = exp2(step[t] * rate) * state + drive[t] * B[t]
                sums[t] += state * C[t]
        for t in range(length):
            y[e, g, t] = sums[t]


@kernel
def _backward(
    start: int,
    stop: int,
    inputs: np.ndarray,
    deltas: np.ndarray,
    A: np.ndarray,
    selections: np.ndarray,
    skip: np.ndarray,
    doutputs: np.ndarray,
    dinputs: np.ndarray,
    ddeltas: np.ndarray,
    dA: np.ndarray,
    dselections: np.ndarray,
    dskip: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Recomputes one state at a time along the whole sequence, which stays in the cache, and walks back through it."""
    x, delta, BC, dy, rows = vectors(inputs), vectors(deltas), vectors(selections), vectors(doutputs), vectors(scratch)
    dx, ddelta, dBC = vectors(dinputs), vectors(ddeltas), vectors(dselections)
    step, drive, dsums, dstep, ddrive, decay, before = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6]
    t: Any
    (channels, size), length = A.shape, x.shape[2]
    for job in range(start, stop):
        g, e = divmod(job, channels)
        for t in range(length):
            step[t] = softplus(delta[e, g, t])
            drive[t], dsums[t], dstep[t], ddrive[t] = step[t] * x[e, g, t], dy[e, g, t], splat(0), splat(0)
        for s in range(size):
            B, C, dB, dC = BC[g, s], BC[g, size + s], dBC[g, s], dBC[g, size + s]
            state, dstate, drate, a, rate = splat(0), splat(0), splat(0), splat(A[e, s]), splat(A[e, s] * LOG2E)
            for t in range(length):
                decay[t], before[t] = exp2(step[t] * rate), state
                state = decay[t] * state + drive[t] * B[t]
                dC[t] += dsums[t] * state
            factor = splat(0)
            for back in range(length):
                t = np.uintp(length - 1 - back)  # unsigned, so never wrapped round
                dstate = dstate * factor + dsums[t] * C[t]
                factor = decay[t]
                dexponent = dstate * (factor * before[t])
                drate += dexponent * step[t]
                dstep[t] += dexponent * a
                ddrive[t] += dstate * B[t]
                dB[t] += dstate * drive[t]
            dA[g, e, s] = total(drate)
        sums = splat(0)
        for t in range(length):
            sums += dsums[t] * x[e, g, t]
            dx[e, g, t] = ddrive[t] * step[t] + dsums[t] * skip[e]
            ddelta[e, g, t] = (dstep[t] + ddrive[t] * x[e, g, t]) * sigmoid(delta[e, g, t])
        dskip[g, e] = total(sums)
