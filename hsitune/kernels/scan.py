"""Mamba's selective scan. N is the batch, L the length, E the channels and S the state size.

state[t] = exp(step[t] · A) · state[t - 1] + step[t] · B[t] · x[t]
y[t]     = C[t] · state[t]
"""

from typing import Any

import torch
from torch import Tensor

from hsitune.kernels import scan_numba
from hsitune.kernels.threads import spread


def selective_scan(x: Tensor, step: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    """x and step are N × L × E, A is E × S and negative, B and C are N × L × S. Returns N × L × E."""
    if x.device.type == "cpu" and x.dtype == torch.float32:
        return _FusedScan.apply(x, step, A.T, B, C)
    return reference_scan(x, step, A, B, C)


def reference_scan(x: Tensor, step: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    state = x.new_zeros(len(x), *A.shape)
    outputs = []
    for x_t, step_t, B_t, C_t in zip(x.unbind(1), step.unbind(1), B.unbind(1), C.unbind(1), strict=True):
        state = torch.exp(step_t[..., None] * A) * state + (step_t * x_t)[..., None] * B_t[:, None]
        outputs.append((state @ C_t[..., None])[..., 0])
    return torch.stack(outputs, 1)


class _FusedScan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        dense = [tensor.detach().contiguous() for tensor in inputs]
        ctx.save_for_backward(*dense)
        y = torch.empty_like(dense[0])
        spread(scan_numba.forward, len(y), *(tensor.numpy() for tensor in (*dense, y)))
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, ...]:
        x, _, A, _, _ = inputs = ctx.saved_tensors
        gradients = [torch.empty_like(tensor) for tensor in inputs]
        gradients[2] = A.new_zeros(len(x), *A.shape)  # for each sample, so that threads share nothing
        spread(scan_numba.backward, len(x), *(tensor.numpy() for tensor in (*inputs, dy.contiguous(), *gradients)))
        gradients[2] = gradients[2].sum(0)
        return tuple(gradients)
