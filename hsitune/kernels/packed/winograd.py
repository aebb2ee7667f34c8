"""The matrices of Winograd's minimal filtering along one axis."""

from functools import cache

import numpy as np


@cache
def transforms(side: int, points: int) -> tuple[np.ndarray, ...]:
    """Toom-Cook matrices, each … × points: of a tile's inputs, of the kernel's `side` taps and of its outputs."""

    # Points spread evenly over the projective line amplify rounding errors about as little as any.
    angles = np.arange(points) * np.pi / points

    def powers(count: int) -> np.ndarray:
        exponents = np.arange(count)[:, None]
        return np.sin(angles) ** exponents * np.cos(angles) ** exponents[::-1]

    matrices = np.linalg.inv(powers(points)).T, powers(side), powers(points + 1 - side)
    return tuple(np.ascontiguousarray(matrix, np.float32) for matrix in matrices)
