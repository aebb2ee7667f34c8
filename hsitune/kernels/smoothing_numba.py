"""One direction of one pass of `smoothing.smooth`. A pixel's bands lie side by side, in vectors."""

import numpy as np
from numba import float32, uint64

from hsitune.kernels.compiling import compiled
from hsitune.kernels.packed.simd import splat, vectors

STRIP = 64  # columns, whose rows above and below stay in the cache
FAINT = float32(1e-12)  # weaker paths count as broken, since denormals are slow


@compiled(nogil=True, fastmath={"contract"}, error_model="numpy")
def weighted_means(
    top: int,
    bottom: int,
    width: int,
    source: np.ndarray,
    target: np.ndarray,
    links: np.ndarray,
    stride: int,
    taps: np.ndarray,
) -> None:
    """`source` and `target` are pixels × vectors × lanes. `links` is flat, with an even rim of zeros at each end."""
    values, means, radius = vectors(source), vectors(target), len(taps)
    last, groups, rim = len(source) - 1, source.shape[1], (len(links) - len(source)) // 2
    weights = np.empty((radius, 2, STRIP), np.float32)  # behind and ahead
    path, total = np.empty(STRIP, np.float32), np.empty(STRIP, np.float32)
    for left in range(0, width, STRIP):
        size = min(STRIP, width - left)
        for at in range(top * width + left, bottom * width, width):
            total[:] = 1
            for side in range(2):
                path[:] = 1
                for k in range(radius):
                    link = links[rim + at + k * stride :] if side else links[rim + at - (k + 1) * stride :]
                    weight, tap = weights[k, side], taps[k]
                    for i in range(size):
                        reached = path[i] * link[i]
                        path[i] = reached if reached > FAINT else float32(0)
                        weight[i] = tap * path[i]
                        total[i] += weight[i]
            for i in range(size):
                pixel, share = uint64(at + i), float32(1) / total[i]
                for group in range(0, groups, 2):  # four sums at once keep the processor busy
                    one, two = uint64(group), uint64(min(group + 1, groups - 1))
                    a, b, c, d = values[pixel, one], values[pixel, two], splat(0), splat(0)
                    for k in range(radius):
                        step = (k + 1) * stride
                        behind, ahead = uint64(max(at + i - step, 0)), uint64(min(at + i + step, last))
                        a += weights[k, 0, i] * values[behind, one]
                        b += weights[k, 0, i] * values[behind, two]
                        c += weights[k, 1, i] * values[ahead, one]
                        d += weights[k, 1, i] * values[ahead, two]
                    means[pixel, one], means[pixel, two] = (a + c) * share, (b + d) * share
