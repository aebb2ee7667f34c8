"""Weighted means along rows and columns, which both filters are made of.

P planes, G guides. A neighbour's weight is its tap times exp(-d²), where d is its distance in the guides.
"""

from collections.abc import Iterable

import numpy as np

from hsitune.kernels.threads import spread

# The weights of the neighbours at -n … n, and the factor on the guides' squared distances.
Pass = tuple[np.ndarray, float]


def smooth(values: np.ndarray, guides: np.ndarray, valid: np.ndarray, passes: Iterable[Pass]) -> np.ndarray:
    """Each pass runs along the rows, then down the columns, and smooths the guides too. No-data comes out as 0."""
    from hsitune.kernels.smoothing_numba import CHUNK, weighted_means

    passes = list(passes)
    pad = max(len(taps) // 2 for taps, _ in passes)
    (height, width), count = valid.shape, guides.shape[2]
    # Flat planes with a rim of no-data: any neighbour is then a fixed offset away, and the loops vectorise.
    inside = np.s_[pad : pad + height, :width]
    mask = np.zeros((height + 2 * pad, width + pad), np.float32)
    mask[inside] = valid
    source, target = np.zeros((2, count + values.shape[2], *mask.shape), np.float32)
    np.copyto(source[:count, *inside], guides.transpose(2, 0, 1), where=valid)
    np.copyto(source[count:, *inside], values.transpose(2, 0, 1), where=valid)
    first, last = pad * mask.shape[1], (pad + height) * mask.shape[1]
    for taps, sharpness in passes:
        for stride in (1, mask.shape[1]):
            offsets = (np.arange(len(taps)) - len(taps) // 2) * stride
            planes = source.reshape(len(source), -1), target.reshape(len(source), -1)
            weights = offsets, taps.astype(np.float32), count, np.float32(sharpness)
            spread(weighted_means, -(-(last - first) // CHUNK), first, last, *planes, mask.ravel(), *weights)
            source, target = target, source
    return source[count:, *inside].transpose(1, 2, 0)


def smooth_reference(values: np.ndarray, guides: np.ndarray, valid: np.ndarray, passes: Iterable[Pass]) -> np.ndarray:
    planes, count = np.concatenate([guides, values], axis=2), guides.shape[2]
    for taps, sharpness in passes:
        for _ in ("rows", "columns"):
            radius, width = len(taps) // 2, planes.shape[1]
            padded, usable = np.pad(planes, ((0, 0), (radius, radius), (0, 0))), np.pad(valid, ((0, 0), (radius,) * 2))
            total, weights = np.zeros_like(planes), np.zeros(valid.shape, planes.dtype)
            for place, tap in enumerate(taps):
                neighbours = padded[:, place : place + width]
                distances = np.square(neighbours[..., :count] - planes[..., :count]).sum(2)
                weight = float(tap) * np.exp(-sharpness * distances) * usable[:, place : place + width]
                total += weight[..., None] * neighbours
                weights += weight
            planes = (total * (valid / np.maximum(weights, 1e-30))[..., None]).transpose(1, 0, 2)
            valid = valid.T
    return planes[..., count:]
