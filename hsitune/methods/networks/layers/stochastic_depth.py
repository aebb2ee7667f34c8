"""Stochastic depth (Huang, Sun, Liu, Sedra and Weinberger, 2016)."""

from collections.abc import Callable

import torch
from torch import Tensor


def add_branch(x: Tensor, branch: Callable[[Tensor], Tensor], drop: float, spare: bool = False) -> Tensor:
    """x + branch(x), where each sample skips the branch with probability `drop`.

    With `spare`, a processor does not compute it for those samples. A GPU would have to wait for their count.
    """
    if not drop:
        return x + branch(x)
    kept = torch.rand(len(x), *[1] * (x.ndim - 1), device=x.device) >= drop
    if spare and x.is_cpu and kept.any():
        samples = kept.flatten().nonzero()[:, 0]
        return x.index_add(0, samples, branch(x.index_select(0, samples)), alpha=1 / (1 - drop))
    return torch.addcmul(x, branch(x), kept / (1 - drop))
