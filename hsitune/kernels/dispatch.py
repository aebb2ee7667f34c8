"""Which tensors the processor kernels take. This imports no Numba, so that a network can ask before loading them."""

import torch
from torch import Tensor


def packable(tensor: Tensor) -> bool:
    """Other devices and types go through plain torch, and so does a network that is being traced or compiled."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or torch.is_autocast_enabled("cpu"):
        return False
    return tensor.is_cpu and tensor.dtype == torch.float32 and tensor.numel() > 0
