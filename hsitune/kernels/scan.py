"""Mamba's selective scan. N is the batch, L the length, E the channels and S the state size.

step[t]  = softplus(delta[t])
state[t] = exp(step[t] · A) · state[t - 1] + step[t] · B[t] · x[t]
y[t]     = C[t] · state[t] + skip · x[t]
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.dispatch import packable


def selective_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    """x and delta are N × L × E, A is E × S and negative, B and C are N × L × S, skip is E. Returns N × L × E."""
    if packable(x):
        return _processor_scan(x, delta, A, B, C, skip)
    return reference_scan(x, delta, A, B, C, skip)


def reference_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    state = x.new_zeros(len(x), *A.shape)
    outputs = []
    for x_t, step, B_t, C_t in zip(*(part.unbind(1) for part in (x, F.softplus(delta), B, C)), strict=True):
        state = torch.exp(step[..., None] * A) * state + (step * x_t)[..., None] * B_t[:, None]
        outputs.append((state @ C_t[..., None])[..., 0])
    return torch.addcmul(torch.stack(outputs, 1), x, skip)


def _processor_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    from hsitune.kernels.packing import pack, unpack
    from hsitune.kernels.scan_packed import packed_scan

    signal, deltas, BC = (pack(part.mT[:, :, None]) for part in (x, delta, torch.cat([B, C], -1)))
    return unpack(packed_scan(signal, deltas, A, BC, skip), len(x))[:, :, 0].mT
