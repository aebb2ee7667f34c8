"""A scene as its files describe it."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hsitune.data.labels import Labels


class Cube(Protocol):
    """Rows × columns × bands: an array, or a file too large to hold that reads `cube[rows, columns]` on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> np.ndarray: ...


@dataclass(frozen=True)
class Georeference:
    crs: str | None  # WKT
    transform: tuple[float, ...]  # the affine a, b, c, d, e, f: x = a·column + b·row + c


@dataclass(frozen=True, eq=False)
class Scene:
    cube: Cube  # the file's own values and bands
    wavelengths: tuple[float, ...] | None = None  # nanometres
    bad_bands: tuple[int, ...] = ()
    nodata: float | None = None
    scale: float | None = None  # a stored value times this is the physical one
    georeference: Georeference | None = None
    lidar: np.ndarray | None = None  # rows × columns × channels, float32, NaN where there is no data
    labels: Labels | None = None
    credit: str = ""
    notes: tuple[str, ...] = ()  # what reading it decided that the user should know
    parts: tuple[tuple[int, int, int], ...] = ()  # of several scenes stacked: each one's top row, rows and columns

    @property
    def size(self) -> tuple[int, int]:
        return self.cube.shape[0], self.cube.shape[1]

    @property
    def bands(self) -> int:
        return self.cube.shape[2]
