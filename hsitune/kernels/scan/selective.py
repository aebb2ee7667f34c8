"""Mamba's selective scan. N is the batch, L the length, E the channels and S the state size.

step[t]  = softplus(delta[t])
state[t] = exp(step[t] · A) · state[t - 1] + step[t] · B[t] · x[t]
y[t]     = C[t] · state[t] + skip · x[t]
"""

import warnings
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.dispatch import has_kernel, packable

Scan = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


@has_kernel
def selective_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    """x and delta are N × L × E, A is E × S and negative, B and C are N × L × S, skip is E. Returns N × L × E."""
    if packable(x):
        return _processor_scan(x, delta, A, B, C, skip)
    if x.is_cuda and x.dtype != torch.float64:
        with torch.autocast("cuda", enabled=False):
            return gpu_scan(x.device)(*(part.float() for part in (x, delta, A, B, C, skip))).to(x.dtype)
    return reference_scan(x, delta, A, B, C, skip)


def reference_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    state = x.new_zeros(len(x), *A.shape)
    outputs = []
    for x_t, step, B_t, C_t in zip(*(part.unbind(1) for part in (x, F.softplus(delta), B, C)), strict=True):
        state = torch.exp(step[..., None] * A) * state + (step * x_t)[..., None] * B_t[:, None]
        outputs.append((state @ C_t[..., None])[..., 0])
    return torch.addcmul(torch.stack(outputs, 1), x, skip)


def _processor_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    from hsitune.kernels.packed.layout import pack, unpack
    from hsitune.kernels.scan.on_cpu import packed_scan

    signal, deltas, inputs, readouts = (pack(part.mT[:, :, None]) for part in (x, delta, B, C))
    return unpack(packed_scan(signal, deltas, A, inputs, readouts, skip), len(x))[:, :, 0].mT


def mamba_ssm_scan(x: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, skip: Tensor) -> Tensor:
    from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

    u, deltas, inputs, readouts = (part.mT.contiguous() for part in (x, delta, B, C))
    return selective_scan_fn(u, deltas, A, inputs, readouts, skip, delta_softplus=True).mT


def triton_scan(*inputs: Tensor) -> Tensor:
    from hsitune.kernels.scan import on_gpu

    return on_gpu.scan(*inputs)


@cache
def gpu_scan(device: torch.device) -> Scan:
    """The first fused scan that passes a trial call there: mamba-ssm can import and yet lack its compiled part."""
    for scan in (mamba_ssm_scan, triton_scan):
        try:
            torch.testing.assert_close(_trial(scan, device), _trial(reference_scan, device), rtol=1e-2, atol=1e-2)
            return scan
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
    warnings.warn(f"Mamba's scan runs in plain torch, which is slow. Triton failed with {reason}", stacklevel=1)
    return reference_scan


@torch.inference_mode(False)
@torch.enable_grad()
def _trial(scan: Scan, device: torch.device) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)  # its own, so that a run's random numbers stay as they are
    shapes = (2, 8, 16), (2, 8, 16), (16, 4), (2, 8, 4), (2, 8, 4), (16,)
    inputs = [-torch.rand(shape, generator=generator).to(device).requires_grad_() for shape in shapes]
    y = scan(*inputs)
    return [y, *torch.autograd.grad(y.square().sum(), inputs)]
