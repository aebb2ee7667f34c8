"""Weighted means along rows and columns, which both filters are made of.

A neighbour's weight is its tap times the product of the links on the way to it.
"""

from collections.abc import Sequence

import numpy as np

from hsitune.kernels.threads import stream

WORKING_VALUES = 32_000_000  # a larger image is smoothed a few bands at a time, as that takes two working copies


def open_links(valid: np.ndarray) -> np.ndarray:
    """2 × rows × columns: 1 where a pixel and the one to its right, or below it, are both valid."""
    links = np.zeros((2, *valid.shape), np.float32)
    links[0, :, :-1] = valid[:, :-1] & valid[:, 1:]
    links[1, :-1] = valid[:-1] & valid[1:]
    return links


def smooth(values: np.ndarray, links: np.ndarray, passes: Sequence[np.ndarray]) -> np.ndarray:
    """Each pass runs along the rows, then down the columns. It is given as the taps at 1, 2, … pixels; 0 has 1."""
    group = max(16, WORKING_VALUES // links[0].size // 16 * 16)
    if group >= values.shape[2]:
        return _smooth_bands(values, links, passes)
    smoothed = np.empty(values.shape, np.float32)
    for first in range(0, values.shape[2], group):
        smoothed[..., first : first + group] = _smooth_bands(values[..., first : first + group], links, passes)
    return smoothed


def _smooth_bands(values: np.ndarray, links: np.ndarray, passes: Sequence[np.ndarray]) -> np.ndarray:
    from hsitune.kernels.packed.simd import LANES
    from hsitune.kernels.smoothing_numba import weighted_means

    rim, (height, width, bands) = max(map(len, passes)), values.shape
    links = np.pad(links, ((0, 0), (rim, rim), (0, 0))).reshape(2, -1)
    source = np.pad(values.astype(np.float32, copy=False), ((0, 0), (0, 0), (0, -bands % LANES)))
    source = source.reshape(height * width, -1, LANES)
    target = np.empty_like(source)
    for taps in passes:
        for along, stride in zip(links, (1, width), strict=True):
            stream(weighted_means, height, width, source, target, along, stride, taps.astype(np.float32))
            source, target = target, source
    return source.reshape(height, width, -1)[..., :bands]


def smooth_reference(values: np.ndarray, links: np.ndarray, passes: Sequence[np.ndarray]) -> np.ndarray:
    for taps in passes:
        for along in (links[0].T, links[1]):
            values = values.swapaxes(0, 1)
            total, weights, path = values.copy(), np.ones_like(along), np.ones_like(along)
            for step, tap in enumerate(taps[: len(values) - 1], 1):
                path = path[:-1] * along[step - 1 : -1]
                weight = float(tap) * path
                total[:-step] += weight[..., None] * values[step:]
                total[step:] += weight[..., None] * values[:-step]
                weights[:-step] += weight
                weights[step:] += weight
            values = total / weights[..., None]
    return values
