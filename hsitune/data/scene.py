"""A scene as its files describe it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from hsitune.data.fill import Fill, find_fill
from hsitune.data.labels import Labels
from hsitune.data.units import Factor, Units

SAMPLED_PIXELS = 4096
SAMPLED_RUNS = 32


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


@dataclass(frozen=True)
class Part:
    """One of the images that a scene is made of."""

    name: str
    rows: slice  # in the scene
    columns: slice
    georeference: Georeference | None


@dataclass(frozen=True, eq=False)
class Scene:
    cube: Cube  # the file's own values and bands
    wavelengths: tuple[float, ...] | None = None  # nanometres
    bad_bands: tuple[int, ...] = ()
    nodata: float | None = None
    scale: Factor = None  # a stored value times this, plus the offset, is the physical one
    georeference: Georeference | None = None
    lidar: np.ndarray | None = None  # rows × columns × channels, float32, NaN where there is no data
    labels: Labels | None = None
    credit: str = ""
    notes: tuple[str, ...] = ()  # what reading it decided that the user should know
    offset: Factor = None
    mask: Cube | None = None  # rows × columns × 1: an alpha band or the like, which is 0 where there is no data
    fwhm: tuple[float, ...] | None = None  # each band's full width at half maximum, in nanometres
    name: str = ""  # of one image among several
    images: tuple[Part, ...] = ()  # if it is made of several
    sheets: np.ndarray | None = None  # as `Image.sheets`, where it holds unrelated images

    @property
    def size(self) -> tuple[int, int]:
        return self.cube.shape[0], self.cube.shape[1]

    @property
    def pixels(self) -> int:
        """How many its files cover."""
        gaps = self.mask if self.images else None
        return self.size[0] * self.size[1] if gaps is None else int(np.count_nonzero(gaps[:, :]))

    @property
    def bands(self) -> int:
        return self.cube.shape[2]

    @property
    def units(self) -> Units:
        return Units.of(self.bands, self.scale, self.offset)

    @property
    def states_units(self) -> bool:
        return bool(self.scale or self.offset)

    def shown(self, rows: slice, columns: slice) -> np.ndarray | bool:
        """Where the file's mask lets a window through."""
        return True if self.mask is None else self.mask[rows, columns][..., 0] != 0

    def sheets_in(self, rows: slice, columns: slice) -> np.ndarray | None:
        return None if self.sheets is None else self.sheets[rows, columns]

    def measured(self, rows: slice = slice(None), columns: slice = slice(None)) -> np.ndarray:
        """A window of stored values as float32, with NaN for no-data."""
        return self.fill.blanked(self.cube[rows, columns], self.nodata, self.shown(rows, columns))

    def physical(self, rows: slice = slice(None), columns: slice = slice(None)) -> np.ndarray:
        """The same with the scale and offset applied."""
        return self.units.apply(self.measured(rows, columns))

    @cached_property
    def fill(self) -> Fill:
        return find_fill(self._sample)

    @property
    def sample(self) -> np.ndarray:
        """Pixels × bands from all over `measured()`, its edges included."""
        return self.fill.blanked(self._sample, None)

    @cached_property
    def _sample(self) -> np.ndarray:
        rows, columns = self.size
        across = np.unique(
            np.linspace(0, columns - 1, min(columns, SAMPLED_PIXELS // min(rows, SAMPLED_RUNS)), dtype=int)
        )
        height = min(rows, -(-SAMPLED_PIXELS // (SAMPLED_RUNS * len(across))))
        tops = np.linspace(0, rows - height, SAMPLED_RUNS, dtype=int).tolist()
        runs = [slice(top, top + height) for top in tops] if SAMPLED_RUNS * height < rows else [slice(0, rows)]
        stored = np.concatenate([self.cube[run, :][:, across] for run in runs])
        shown = self.mask is None or np.concatenate([self.mask[run, :][:, across, 0] for run in runs]) != 0
        return Fill().blanked(stored, self.nodata, shown).reshape(-1, self.bands)
