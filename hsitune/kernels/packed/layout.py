"""The layout in which layers run on processors.

A packed batch is channels × groups × rows × columns × LANES; a volume has an axis of bands after the channels. The
samples are dealt into groups of LANES, and each keeps to one lane of a vector. So a kernel is a scalar loop that suits
any count of channels, bands and pixels. The last group's spare lanes hold finite values, and their gradients are zero.
"""

import ctypes
import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hsitune.kernels.packed.simd import LANES


def pack(batch: Tensor) -> Tensor:
    """From N × channels × rows × columns."""
    if spare := -len(batch) % LANES:
        batch = F.pad(batch, (0, 0, 0, 0, 0, 0, 0, spare))
    return batch.unflatten(0, (-1, LANES)).permute(2, 0, 3, 4, 1).contiguous()


def unpack(packed: Tensor, samples: int) -> Tensor:
    """To N × channels × rows × columns, with a volume's bands after the channels."""
    return packed.movedim((-4, -1), (0, 1)).flatten(0, 1)[:samples]


def empty(*shape: int) -> np.ndarray:
    """Aligned to a cache line, as NumPy's own arrays are not."""
    memory = np.empty(4 * math.prod(shape) + 64, np.uint8)
    return np.ndarray(shape, np.float32, memory, -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % 64)


def full(value: float, *shape: int) -> np.ndarray:
    values = empty(*shape)
    values.fill(value)
    return values


def array(tensor: Tensor) -> np.ndarray:
    return tensor.contiguous().numpy(force=True)


def sequences(packed: Tensor) -> np.ndarray:
    """channels × groups × pixels × LANES."""
    return array(packed).reshape(*packed.shape[:2], -1, LANES)


def shaped(values: np.ndarray, like: Tensor) -> Tensor:
    """With the axes of `like`, except for the count of channels."""
    return torch.from_numpy(values.reshape(-1, *like.shape[1:]))
