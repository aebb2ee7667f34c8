"""A linear layer whose large CPU products run in oneDNN where the processor has AVX-512.

Torch gives them to MKL, which leaves AVX-512 unused on AMD processors. Without it, MKL is the faster.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LEAST_PRODUCTS = 2_000_000  # below this, oneDNN's overhead outweighs its speed
_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.mkl.is_available()
_ONEDNN &= torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    suits = _ONEDNN and x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not suits or x.numel() * len(weight) < LEAST_PRODUCTS:
        return F.linear(x, weight, bias)
    return _Linear.apply(x.reshape(-1, x.shape[-1]), weight, bias).view(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def start_small(module: nn.Module) -> None:
    """Start each `Linear` within as vision transformers do: a deviation of 0.02, and no bias."""
    for layer in module.modules():
        if isinstance(layer, Linear):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # oneDNN is fast on rows or columns that lie side by side, and falls back to a slow loop on anything else.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x, weight, None if bias is None else bias.contiguous(), "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x := x.contiguous(), weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        dy, dweight = dy.contiguous(), None
        if ctx.needs_input_grad[1]:  # the first factor gets copied, so it is the smaller one where that matters
            flip = x.shape[1] < dy.shape[1] and x.shape[1] < len(x)
            dweight = _product(x.T, dy.T).T if flip else _product(dy.T, x.T)
        dx = _product(dy, weight.T) if ctx.needs_input_grad[0] else None
        return dx, dweight, dy.sum(0) if ctx.needs_input_grad[2] else None
