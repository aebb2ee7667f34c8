"""What the stages of a pipeline work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hsitune.data.labels import Labels, from_raster


@dataclass(frozen=True, eq=False)
class Pixels:
    """Labelled positions in an image."""

    rows: np.ndarray
    columns: np.ndarray
    labels: np.ndarray
    cells: np.ndarray | None = None  # pixels × 2, on the ground, where that is not as in the image
    sites: np.ndarray | None = None  # with those: each one's, as in `Ground`

    @classmethod
    def of(cls, ids: np.ndarray) -> Self:
        """The labelled pixels of a raster, row by row."""
        rows, columns = np.nonzero(ids)
        return cls(rows, columns, from_raster(ids[rows, columns]).astype(np.int64))

    @classmethod
    def on(cls, labels: Labels) -> Self:
        """The same, with their places on the ground."""
        pixels = cls.of(labels.ids)
        where, ground = (pixels.rows, pixels.columns), labels.ground
        return replace(pixels, cells=ground.at(*where), sites=ground.site(*where)) if ground else pixels

    @property
    def places(self) -> np.ndarray:
        """Pixels × (row, column) on the ground, by which every distance is measured."""
        return np.column_stack([self.rows, self.columns]) if self.cells is None else self.cells

    @property
    def spots(self) -> np.ndarray:
        """A number for each pixel's place."""
        rows, columns = self.places.T
        return rows.astype(np.int64) << 32 | columns

    @property
    def showings(self) -> float:
        """How many pixels show each place, on average."""
        return 1 if self.cells is None else len(self) / max(1, len(np.unique(self.spots)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: np.ndarray) -> Self:
        ground = (None if each is None else each[index] for each in (self.cells, self.sites))
        return type(self)(self.rows[index], self.columns[index], self.labels[index], *ground)

    def indexed(self, classes: np.ndarray) -> Self:
        """The same pixels, each label replaced by its place among the sorted class ids."""
        return replace(self, labels=np.searchsorted(classes, self.labels))


@dataclass(frozen=True, eq=False)
class Image:
    """Part or all of a scene, ready for arithmetic. Treat the arrays as read-only: trials share them.

    Beyond the edge counts as no-data, and no stage lets no-data reach a valid pixel. So a window cut with enough
    margin gives the same result as the whole scene, and windows can be packed side by side.
    """

    values: np.ndarray  # rows × columns × bands, float32, finite
    valid: np.ndarray  # rows × columns, bool
    lidar: np.ndarray | None = None  # rows × columns × channels, float32, finite
    sheets: np.ndarray | None = None  # rows × columns: which unrelated rectangle, from 1. No window may see two

    @classmethod
    def of(cls, values: np.ndarray, lidar: np.ndarray | None = None) -> Self:
        """An image in which every pixel is valid."""
        return cls(np.ascontiguousarray(values, np.float32), np.ones(values.shape[:2], bool), lidar)

    @property
    def bands(self) -> int:
        return self.values.shape[2]

    @property
    def lidar_channels(self) -> int:
        return 0 if self.lidar is None else self.lidar.shape[2]

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=np.ascontiguousarray(values, np.float32))

    def cropped(self, rows: slice, columns: slice = slice(None)) -> "Image":
        lidar, sheets = (None if part is None else part[rows, columns] for part in (self.lidar, self.sheets))
        return Image(np.ascontiguousarray(self.values[rows, columns]), self.valid[rows, columns], lidar, sheets)

    def sheetwise(self, stage: Callable[["Image"], "Image"]) -> "Image":
        """A stage that looks at neighbours, applied to each sheet alone."""
        if self.sheets is None:
            return stage(self)
        from scipy.ndimage import find_objects

        if len(boxes := [box for box in find_objects(self.sheets) if box]) < 2:
            return stage(self)
        for box in boxes:
            part = stage(replace(self.cropped(*box), sheets=None)).values
            if box is boxes[0]:
                values = np.zeros((*self.valid.shape, part.shape[2]), np.float32)
            values[box] = part
        return replace(self, values=values)

    def sample(self, limit: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns of the valid pixels, or of a fixed random `limit` of them, row by row."""
        flat = np.flatnonzero(self.valid)
        if limit is not None and len(flat) > limit:
            flat = np.sort(np.random.default_rng(0).choice(flat, limit, replace=False))
        return np.divmod(flat, self.valid.shape[1])

    def spectra(self, limit: int | None = None) -> np.ndarray:
        """The spectra of `sample(limit)`, pixels × bands."""
        return self.values[self.sample(limit)]

    def channels(self, rows: np.ndarray | slice, columns: np.ndarray | slice) -> np.ndarray:
        """The bands, then the LiDAR channels, at some pixels."""
        if self.lidar is None:
            return self.values[rows, columns]
        return np.concatenate([self.values[rows, columns], self.lidar[rows, columns]], axis=-1)

    @cached_property
    def statistics(self) -> dict[str, np.ndarray]:
        """Mean, deviation, minimum and maximum of each channel, over a sample of the valid pixels."""
        sample = self.channels(*self.sample(25_000))
        mean = sample.mean(0, dtype=np.float64)
        deviation = np.sqrt(np.square(sample - mean.astype(np.float32)).mean(0, dtype=np.float64))
        return {"mean": mean, "deviation": deviation, "minimum": sample.min(0), "maximum": sample.max(0)}
