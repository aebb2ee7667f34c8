"""One direction of one pass of `smoothing.smooth`, on flat planes."""

import numpy as np
from numba import float32, njit

from hsitune.kernels.scan_numba import OPTIONS, decay

CHUNK = 512  # pixels whose weights stay in the cache while every plane uses them


@njit(**OPTIONS)
def weighted_means(
    start: int,
    stop: int,
    first: int,
    last: int,
    source: np.ndarray,
    target: np.ndarray,
    mask: np.ndarray,
    offsets: np.ndarray,
    taps: np.ndarray,
    guides: int,
    sharpness: float,
) -> None:
    weights, total = np.empty((len(taps), CHUNK), np.float32), np.empty(CHUNK, np.float32)
    for chunk in range(start, stop):
        at = first + chunk * CHUNK
        size = min(CHUNK, last - at)
        total[:] = 1e-30
        for k in range(len(taps)):
            weight, usable, tap = weights[k], mask[at + offsets[k] :], taps[k]
            weight[:] = 0
            for g in range(guides):
                here, there = source[g, at:], source[g, at + offsets[k] :]
                for i in range(size):
                    weight[i] += (here[i] - there[i]) * (here[i] - there[i])
            for i in range(size):
                weight[i] = tap * usable[i] * decay(-sharpness * weight[i])
                total[i] += weight[i]
        usable = mask[at:]
        for k in range(len(taps)):
            weight = weights[k]
            for i in range(size):
                share = weight[i] * usable[i] / total[i]
                weight[i] = share if share > float32(1e-12) else float32(0)  # denormals are slow
        for plane in range(len(source)):
            mean = target[plane, at:]
            middle, weight = source[plane, at:], weights[len(taps) // 2]
            for i in range(size):
                mean[i] = weight[i] * middle[i]
            for k in range(len(taps) // 2):
                before, after = source[plane, at + offsets[k] :], source[plane, at - offsets[k] :]
                weight, opposite = weights[k], weights[len(taps) - 1 - k]
                for i in range(size):
                    mean[i] += weight[i] * before[i] + opposite[i] * after[i]
