"""The fused scan for GPUs. A program walks one sample's sequence, with the states of some channels in its registers.

Sums over programs are left to torch, so that no atomic addition makes two runs differ.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional as F

STATES = 256  # that one program holds


def scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    """As `selective_scan`, in float32."""
    inputs = [part.contiguous() for part in (x, F.softplus(delta), A, B, C)]
    keep = torch.is_grad_enabled() and any(part.requires_grad for part in inputs)
    return torch.addcmul(_Scan.apply(keep, *inputs), x, skip)


def sizes(length: int, channels: int, size: int) -> dict[str, int]:
    """The kernels' constants. A program's block is ROWS channels by COLUMNS states, both powers of two."""
    columns = triton.next_power_of_2(size)
    rows = min(max(1, STATES // columns), triton.next_power_of_2(channels))
    return {"L": length, "E": channels, "S": size, "ROWS": rows, "COLUMNS": columns}


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, keep: bool, x: Tensor, step: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
        ctx.sizes = sizes(x.shape[1], *A.shape)
        ctx.grid = len(x), triton.cdiv(len(A), ctx.sizes["ROWS"])
        y, decayed = torch.empty_like(x), x.new_empty((*x.shape, A.shape[1]) if keep else 1)
        with torch.cuda.device_of(x):
            forward[ctx.grid](x, step, A, B, C, y, decayed, KEEP=keep, num_warps=2, **ctx.sizes)
        ctx.save_for_backward(x, step, A, B, C, decayed)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, _, A, B, _, _ = saved = ctx.saved_tensors
        dx, dstep, dA = torch.empty_like(x), torch.empty_like(x), x.new_empty(len(x), *A.shape)
        dB, dC = (x.new_empty(*ctx.grid, *B.shape[1:]) for _ in range(2))
        with torch.cuda.device_of(x):
            backward[ctx.grid](*saved, dy.contiguous(), dx, dstep, dA, dB, dC, num_warps=2, **ctx.sizes)
        return None, dx, dstep, dA.sum(0), dB.sum(1), dC.sum(1)


@triton.jit
def forward(
    x: tl.tensor,
    step: tl.tensor,
    A: tl.tensor,
    B: tl.tensor,
    C: tl.tensor,
    y: tl.tensor,
    decayed: tl.tensor,
    KEEP: tl.constexpr,
    L: tl.constexpr,
    E: tl.constexpr,
    S: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    n = tl.program_id(0).to(tl.int64)
    e, s = tl.program_id(1) * ROWS + tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    cell, inside = e[:, None] * S + s[None, :], (e < E)[:, None] & (s < S)[None, :]
    rates, state = tl.load(A + cell, inside, 0.0), tl.zeros((ROWS, COLUMNS), tl.float32)
    for t in range(L):
        token = n * L + t
        x_t, step_t = tl.load(x + token * E + e, e < E, 0.0), tl.load(step + token * E + e, e < E, 0.0)
        B_t, C_t = tl.load(B + token * S + s, s < S, 0.0), tl.load(C + token * S + s, s < S, 0.0)
        state *= tl.exp(step_t[:, None] * rates)
        if KEEP:
            tl.store(decayed + token * E * S + cell, state, inside)
        state += (step_t * x_t)[:, None] * B_t[None, :]
        tl.store(y + token * E + e, tl.sum(state * C_t[None, :], 1), e < E)


@triton.jit
def backward(
    x: tl.tensor,
    step: tl.tensor,
    A: tl.tensor,
    B: tl.tensor,
    C: tl.tensor,
    decayed: tl.tensor,
    dy: tl.tensor,
    dx: tl.tensor,
    dstep: tl.tensor,
    dA: tl.tensor,
    dB: tl.tensor,
    dC: tl.tensor,
    L: tl.constexpr,
    E: tl.constexpr,
    S: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    n = tl.program_id(0).to(tl.int64)
    program = n * tl.num_programs(1) + tl.program_id(1)
    e, s = tl.program_id(1) * ROWS + tl.arange(0, ROWS), tl.arange(0, COLUMNS)
    cell, inside = e[:, None] * S + s[None, :], (e < E)[:, None] & (s < S)[None, :]
    rates = tl.load(A + cell, inside, 0.0)
    dstate, drates = tl.zeros((ROWS, COLUMNS), tl.float32), tl.zeros((ROWS, COLUMNS), tl.float32)
    for back in range(L):
        t = L - 1 - back
        token = n * L + t
        x_t, step_t = tl.load(x + token * E + e, e < E, 0.0), tl.load(step + token * E + e, e < E, 0.0)
        B_t, C_t = tl.load(B + token * S + s, s < S, 0.0), tl.load(C + token * S + s, s < S, 0.0)
        dy_t, kept = tl.load(dy + token * E + e, e < E, 0.0), tl.load(decayed + token * E * S + cell, inside, 0.0)
        drive = (step_t * x_t)[:, None]
        dstate += dy_t[:, None] * C_t[None, :]
        ddrive, dexponent = tl.sum(dstate * B_t[None, :], 1), dstate * kept
        tl.store(dC + (program * L + t) * S + s, tl.sum(dy_t[:, None] * (kept + drive * B_t[None, :]), 0), s < S)
        tl.store(dB + (program * L + t) * S + s, tl.sum(dstate * drive, 0), s < S)
        tl.store(dx + token * E + e, ddrive * step_t, e < E)
        tl.store(dstep + token * E + e, ddrive * x_t + tl.sum(dexponent * rates, 1), e < E)
        drates += dexponent * step_t[:, None]
        dstate *= tl.exp(step_t[:, None] * rates)
    tl.store(dA + n * E * S + cell, drates, inside)
