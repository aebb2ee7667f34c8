"""Recognising labelled pixels in another scene: by ground in any flight, and by spectrum in any crop or copy."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from hsitune.data.fingerprints import FEWEST_BANDS, fingerprints
from hsitune.data.grid import on_map, to_pixels
from hsitune.data.image import Pixels
from hsitune.data.scene import Georeference, Part, Scene

BLOCK = 128
ALIKE = 0.8  # of the labels, that must be the same at the same rows and columns to show that the ground is


def parts_of(scene: Scene) -> tuple[Part, ...]:
    return scene.images or (Part("", slice(0, scene.size[0]), slice(0, scene.size[1]), scene.georeference),)


def values_at(
    read: Callable[[slice, slice], np.ndarray],
    places: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Pixels × bands at some (row, column), or what `reduce` makes of each, from one window for each block."""
    block = np.unique(places // BLOCK @ (1 << 32, 1), return_inverse=True)[1]
    order, parts = np.argsort(block, kind="stable"), []
    for own in np.split(places[order], np.cumsum(np.bincount(block))[:-1]):
        window = read(*map(slice, own.min(0).tolist(), (own.max(0) + 1).tolist()))
        parts.append(reduce(window[tuple((own - own.min(0)).T)]))
    return np.concatenate(parts)[order.argsort()]


def spectra_at(scene: Scene, places: np.ndarray) -> np.ndarray:
    """Fingerprints of all the file's bands, whichever a study leaves out."""
    return values_at(scene.measured, places, lambda values: fingerprints(np.nan_to_num(values)))


@dataclass(frozen=True, eq=False)
class Footprint:
    """Some labelled pixels of a scene."""

    digest: str  # the survey's
    size: list[int]
    grids: list[tuple[list[int], str, list[float]]]  # of each image that has a CRS: its box, that CRS and its transform
    places: np.ndarray  # pixels × (row, column), row by row
    ids: np.ndarray
    spectra: np.ndarray  # their fingerprints; 0 where the bands are too few to tell pixels apart

    @classmethod
    def of(cls, scene: Scene, digest: str, pixels: Pixels) -> Self:
        places = np.c_[pixels.rows, pixels.columns]
        spectra = spectra_at(scene, places) if scene.bands >= FEWEST_BANDS else np.zeros(len(pixels), np.uint64)
        grids = [
            ([int(end) for end in (part.rows.start, part.columns.start, part.rows.stop, part.columns.stop)], *own)
            for part in parts_of(scene)
            if (grid := part.georeference) and grid.crs and (own := (grid.crs, list(map(float, grid.transform))))
        ]
        return cls(digest, list(map(int, scene.size)), grids, places, pixels.labels.astype(np.int32), spectra)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: np.ndarray) -> Self:
        return replace(self, places=self.places[index], ids=self.ids[index], spectra=self.spectra[index])

    def among(self, other: "Footprint") -> np.ndarray:
        """For each pixel, the index of the other's that shows the same ground, or -1."""
        in_place = look_up(self.places, other.places)
        if self.digest == other.digest:  # though another of its images may show that ground too
            return np.where(in_place < 0, self._on_ground(other), in_place) if len(self.grids) > 1 else in_place
        found = np.where(self.spectra > 0, look_up(self.spectra, other.spectra), -1)
        if self.grids and other.grids:
            return np.where((overlapping := self._on_ground(other)) < 0, found, overlapping)
        agreeing = np.count_nonzero((other.ids[in_place] == self.ids) & (in_place >= 0))
        return in_place if self.size == other.size and agreeing >= ALIKE * min(len(self), len(other)) else found

    def _images(self) -> list[tuple[np.ndarray, np.ndarray, Georeference]]:
        """Of each that has pixels: their indices, their centres as (column, row) in it, and its grid."""
        images, rows = [], np.ascontiguousarray(self.places[:, 0])
        for box, crs, transform in self.grids:
            own = np.arange(*np.searchsorted(rows, box[::2]))
            if len(own := own[(self.places[own, 1] >= box[1]) & (self.places[own, 1] < box[3])]):
                images.append((own, (self.places[own] - box[:2])[:, ::-1] + 0.5, Georeference(crs, tuple(transform))))
        return images

    def _on_ground(self, other: "Footprint") -> np.ndarray:
        """The nearest pixel that overlaps each, whatever the sizes of the two."""
        found, ours = np.full(len(self), -1), self._images()
        for crs in {grid.crs for _, _, grid in ours}:
            frame = next(grid for _, _, grid in ours if grid.crs == crs)
            own, here, width = _in_frame([image for image in ours if image[2].crs == crs], frame)
            theirs, there, their_width = _in_frame(other._images(), frame)
            if len(theirs):
                reach = 0.95 * (width + their_width) / 2
                found[own] = np.r_[theirs, -1][KDTree(there).query(here, p=np.inf, distance_upper_bound=reach)[1]]
        return found


def _in_frame(
    images: list[tuple[np.ndarray, np.ndarray, Georeference]], frame: Georeference
) -> tuple[np.ndarray, np.ndarray, float]:
    """The indices of those pixels that the frame's CRS has a place for, those places, and the widest pixel's width."""
    indices, places, widest = [np.zeros(0, int)], [np.zeros((0, 2))], 0.0
    for own, centres, grid in images:
        moved = to_pixels(on_map(np.r_[centres, centres[:1] + np.eye(2)], grid), grid.crs, frame)
        if np.isfinite(moved).all():
            indices.append(own)
            places.append(moved[:-2])
            widest = max(widest, float(np.abs(moved[-2:] - moved[0]).max()))
    return np.concatenate(indices), np.concatenate(places), widest


def look_up(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """An index of each key, or -1. A key is a number, or a (row, column)."""
    keys, among = (each @ (1 << 32, 1) if each.ndim == 2 else each for each in (keys, among))
    order = np.argsort(among, kind="stable")
    found = order[np.searchsorted(among[order], keys).clip(max=len(among) - 1)]
    return np.where(among[found] == keys, found, -1)
