"""Which tensors the processor kernels take. This imports no Numba, so that a network can ask before loading them."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.overrides import wrap_torch_function


def packable(tensor: Tensor) -> bool:
    """Other devices and types go through plain torch, and so does a network that is being traced or compiled."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return False
    return tensor.is_cpu and tensor.dtype == torch.float32 and tensor.numel() > 0


def has_kernel[**Arguments](function: Callable[Arguments, Tensor]) -> Callable[Arguments, Tensor]:
    """Lets a packed batch answer a call of ours whole, as it does torch's own."""
    return wrap_torch_function(lambda *arguments, **_: arguments)(function)
