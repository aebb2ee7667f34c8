"""The greedy merging of entropy-rate superpixels (Liu, Tuzel, Ramalingam and Chellappa, CVPR 2011)."""

import heapq

import numpy as np

from hsitune.kernels.compiling import compiled


@compiled()
def _xlogx(x: float) -> float:
    return x * np.log2(x) if x > 0 else 0.0


@compiled()
def _entropy_gain(first: float, second: float, weight: float) -> float:
    return _xlogx(first) + _xlogx(second) - _xlogx(first - weight) - _xlogx(second - weight) - 2 * _xlogx(weight)


@compiled()
def _balance_gain(first: float, second: float) -> float:
    return 1 + _xlogx(first) + _xlogx(second) - _xlogx(first + second)


@compiled()
def _root(parent: np.ndarray, pixel: int) -> int:
    while parent[pixel] != pixel:
        parent[pixel] = parent[parent[pixel]]
        pixel = parent[pixel]
    return pixel


@compiled(nogil=True)
def merge(starts: np.ndarray, ends: np.ndarray, weights: np.ndarray, loops: np.ndarray, count: int) -> np.ndarray:
    """Each pixel's region, named by one of its pixels, once `count` regions or no edges are left.

    `loops` holds the sum of the weights at each pixel, and is used up. There must be at least one edge.
    """
    pixels = len(loops)
    parent, size = np.arange(pixels), np.full(pixels, 1 / pixels)
    gains = [_entropy_gain(loops[starts[edge]], loops[ends[edge]], weights[edge]) for edge in range(len(weights))]
    balance = 0.5 * count * max(gains) / max(_balance_gain(size[0], size[0]), 1e-12)
    heap = [(-gains[edge] - balance * _balance_gain(size[0], size[0]), edge) for edge in range(len(weights))]
    heapq.heapify(heap)
    regions = pixels
    while regions > count and heap:
        _, edge = heapq.heappop(heap)
        start, end, weight = starts[edge], ends[edge], weights[edge]
        first, second = _root(parent, start), _root(parent, end)
        if first == second:
            continue
        gain = _entropy_gain(loops[start], loops[end], weight) + balance * _balance_gain(size[first], size[second])
        if heap and -gain > heap[0][0]:  # gains only fall, so an edge that is still ahead is the best
            heapq.heappush(heap, (-gain, edge))
            continue
        parent[second] = first
        size[first] += size[second]
        loops[start] -= weight
        loops[end] -= weight
        regions -= 1
    for pixel in range(pixels):
        parent[pixel] = _root(parent, pixel)
    return parent
