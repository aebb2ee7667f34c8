"""Stochastic depth (Huang, Sun, Liu, Sedra and Weinberger, 2016)."""

from collections.abc import Callable

import torch
from torch import Tensor


def add_branch(x: Tensor, branch: Callable[[Tensor], Tensor], drop: float) -> Tensor:
    """x + branch(x), where each sample skips the branch with probability `drop`."""
    if not drop:
        return x + branch(x)
    kept = torch.rand(len(x), *[1] * (x.ndim - 1), device=x.device) >= drop
    return torch.addcmul(x, branch(x), kept / (1 - drop))
