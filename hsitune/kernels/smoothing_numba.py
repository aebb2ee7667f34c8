"""One direction of one pass of `smoothing.smooth`, on flat planes."""

import numpy as np
from numba import float32

from hsitune.kernels.compiling import compiled

CHUNK = 256  # pixels whose weights stay in the cache while every plane uses them
FAINT = float32(1e-12)  # weaker paths count as broken, since denormals are slow


@compiled(nogil=True, fastmath={"contract"}, error_model="numpy")
def weighted_means(
    start: int,
    stop: int,
    first: int,
    source: np.ndarray,
    target: np.ndarray,
    links: np.ndarray,
    stride: int,
    taps: np.ndarray,
) -> None:
    radius = len(taps)
    weights = np.zeros((2, radius + 1, CHUNK), np.float32)  # behind and ahead; the spare row makes the count even
    path, total = np.empty(CHUNK, np.float32), np.empty(CHUNK, np.float32)
    for at in range(first + start, first + stop, CHUNK):
        size = min(CHUNK, first + stop - at)
        total[:] = 1
        for side in range(2):
            path[:] = 1
            for k in range(radius):
                link = links[at + k * stride :] if side else links[at - (k + 1) * stride :]
                weight, tap = weights[side, k], taps[k]
                for i in range(size):
                    reached = path[i] * link[i]
                    path[i] = reached if reached > FAINT else float32(0)
                    weight[i] = tap * path[i]
                    total[i] += weight[i]
        for i in range(size):
            total[i] = float32(1) / total[i]
        for plane in range(len(source)):
            mean, middle = target[plane, at:], source[plane, at:]
            for i in range(size):
                mean[i] = middle[i]
            for k in range(0, radius, 2):
                near, far = (k + 1) * stride, min(k + 2, radius) * stride
                a, b = source[plane, at - near :], source[plane, at + near :]
                c, d = source[plane, at - far :], source[plane, at + far :]
                wa, wb, wc, wd = weights[0, k], weights[1, k], weights[0, k + 1], weights[1, k + 1]
                for i in range(size):
                    mean[i] += wa[i] * a[i] + wb[i] * b[i] + wc[i] * c[i] + wd[i] * d[i]
            for i in range(size):
                mean[i] *= total[i]
