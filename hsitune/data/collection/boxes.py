"""Rectangles of pixels, each as (start, stop) × (row, column)."""

import math
from collections.abc import Iterator

import numpy as np


def as_window(box: np.ndarray) -> tuple[slice, slice]:
    (top, left), (bottom, right) = box.tolist()
    return slice(top, bottom), slice(left, right)


def touching(boxes: np.ndarray) -> Iterator[list[int]]:
    """For each box, the earlier ones that it overlaps or adjoins, if only at a corner."""
    (tops, lefts), (bottoms, rights) = np.ascontiguousarray(boxes.transpose(1, 2, 0))
    for k in range(len(boxes)):
        near = (tops[:k] <= bottoms[k]) & (tops[k] <= bottoms[:k]) & (lefts[:k] <= rights[k]) & (lefts[k] <= rights[:k])
        yield np.flatnonzero(near).tolist()


def connected(count: int, links: np.ndarray) -> np.ndarray:
    """The group, from 0, of each of `count` things, some pairs of which are linked."""
    if not len(links):  # as for one image, whose map need not wait for these imports
        return np.arange(count)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links), bool), tuple(links.astype(np.int32).T)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def shelve(sizes: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Lay rectangles in rows, tallest first. Return their corners, and the size of the whole."""
    breadth = max(int(sizes[:, 1].max()), math.isqrt(int(sizes.prod(1).sum())))
    places = np.empty_like(sizes)
    top = bottom = left = 0
    for index in np.argsort(-sizes[:, 0], kind="stable").tolist():
        height, width = sizes[index].tolist()
        if left + width > breadth:
            top, left = bottom, 0
        places[index] = top, left
        bottom, left = max(bottom, top + height), left + width
    return places, (bottom, breadth)
