"""Tiles of one picture: images on one grid of pixels that adjoin, and agree wherever they overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from hsitune.data.collection.boxes import as_window, connected, touching
from hsitune.data.collection.terms import stored_alike
from hsitune.data.fill import Fill
from hsitune.data.grid import cropped, lattices, moved
from hsitune.data.lazy import LazyArray, Window
from hsitune.data.scene import Scene

PROBED_BANDS, STRIP_VALUES = 8, 8_000_000
COMPARED_STRIPS, COMPARED_VALUES = 16, 500_000  # of an overlap, and in each of them


@dataclass(frozen=True, eq=False)
class Sheet:
    """Images across whose seams a window may reach."""

    members: np.ndarray
    boxes: np.ndarray  # members × (start, stop) × (row, column), on their common grid

    @property
    def bounds(self) -> np.ndarray:
        return np.array([self.boxes[:, 0].min(0), self.boxes[:, 1].max(0)])

    def __getitem__(self, index: np.ndarray) -> "Sheet":
        return Sheet(self.members[index], self.boxes[index])


class Mosaics:
    """Sorts images into sheets. Training and mapping both go by them, so a model meets the windows that it knows."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        sheets = [sheet for members, boxes in lattices(scenes) for sheet in self._divided(Sheet(members, boxes))]
        self.sheets = sorted(sheets, key=lambda sheet: sheet.members[0])
        self._sheet_of = {member: sheet for sheet in sheets for member in sheet.members.tolist()}

    def around(self, image: int, reach: int) -> tuple[Scene, tuple[slice, slice]]:
        """An image with up to `reach` of its neighbours' pixels on each side, and where it lies in that."""
        sheet, scene = self._sheet_of[image], self.scenes[image]
        own = sheet.boxes[sheet.members == image][0]
        seen = sheet.boxes.clip(own[0] - reach, own[1] + reach)
        order = np.argsort(sheet.members != image, kind="stable")
        near = order[(seen[order, 1] > seen[order, 0]).all(1)]
        if len(near) == 1:
            return scene, as_window(own - own[0])
        parts = [cropped(self.scenes[sheet.members[k]], *as_window(seen[k] - sheet.boxes[k, 0])) for k in near]
        corner = seen[near, 0].min(0)
        return composed(stored_alike(parts), seen[near] - corner)[0], as_window(own - corner)

    def _divided(self, grid: Sheet) -> Iterator[Sheet]:
        """Another date of some ground goes on another layer: that of the neighbour whose name is most like its own."""
        scenes = [self.scenes[member] for member in grid.members]
        layer, links = np.zeros(len(scenes), int), []
        for later, others in enumerate(touching(grid.boxes)):
            clashing = {
                layer[k] for k in others if not _agree(scenes[k], scenes[later], grid.boxes[k], grid.boxes[later])
            }
            if free := [k for k in others if layer[k] not in clashing]:
                layer[later] = layer[max(free, key=lambda k: _likeness(scenes[k].name, scenes[later].name))]
            else:
                layer[later] = min(set(range(len(clashing) + 1)) - clashing)
            links += [(k, later) for k in free if layer[k] == layer[later]]
        groups = connected(len(scenes), np.reshape(links, (-1, 2)))
        return (grid[groups == group] for group in range(groups.max() + 1))


def _likeness(one: str, other: str) -> int:
    """The letters that they share at either end."""
    ends = (zip(one[::way], other[::way], strict=False) for way in (1, -1))
    return sum(len(list(takewhile(lambda pair: pair[0] == pair[1], end))) for end in ends)


def _agree(one: Scene, other: Scene, ours: np.ndarray, theirs: np.ndarray) -> bool:
    shared = ours.clip(*theirs)
    if len({(scene.bands, scene.lidar is None or scene.lidar.shape[2:]) for scene in (one, other)}) > 1:
        return False
    if not np.ptp(shared, axis=0).all():
        return True
    (top, first), (bottom, last) = shared.tolist()
    height = max(1, COMPARED_VALUES // ((last - first) * one.bands))
    for row in range(top, bottom, max(height, (bottom - top) // COMPARED_STRIPS)):
        line = np.array([(row, first), (min(row + height, bottom), last)])
        left, right = (probe(scene, *as_window(line - box[0])) for scene, box in ((one, ours), (other, theirs)))
        if (np.abs(left - right) > 1e-5 * np.abs(left)).any():
            return False
    return True


def probe(scene: Scene, rows: slice, columns: slice = slice(None)) -> np.ndarray:
    """Physical values of a few bands, with NaN for no-data."""
    bands = np.unique(np.linspace(0, scene.bands - 1, PROBED_BANDS + 2)[1:-1].round().astype(int)).tolist()
    values = Fill().blanked(scene.cube[rows, columns][..., bands], scene.nodata, scene.shown(rows, columns))
    return scene.units.apply(values, bands)


def probes(scene: Scene) -> Iterator[tuple[int, np.ndarray]]:
    """The whole scene's, strip by strip, each with its first row."""
    height = max(1, STRIP_VALUES // (scene.size[1] * scene.bands))
    return ((top, probe(scene, slice(top, top + height))) for top in range(0, scene.size[0], height))


def composed(scenes: Sequence[Scene], boxes: np.ndarray) -> tuple[Scene, np.ndarray]:
    """Scenes that are stored alike, read as one on demand; and which of them, from 1, supplies each pixel."""
    first, size, windows = scenes[0], tuple(boxes[:, 1].max(0).tolist()), [as_window(box) for box in boxes]
    cover, owner = np.zeros(size, np.uint8), np.zeros(size, np.min_scalar_type(len(scenes)))
    for window in windows:
        cover[window] += cover[window] < 2
    lidar = None if first.lidar is None else np.full((*size, first.lidar.shape[2]), np.nan, np.float32)
    for number, (scene, window) in enumerate(zip(scenes, windows, strict=True), 1):
        own = (owner[window] == 0) & scene.shown(slice(None), slice(None))
        if cover[window].max() > 1:  # its border of no-data must not hide another's ground
            own &= np.concatenate([np.isfinite(values).any(-1) for _, values in probes(scene)]) | (cover[window] == 1)
        owner[window][own] = number
        if lidar is not None and scene.lidar is not None:
            lidar[window][own] = scene.lidar[own]

    def read(window: Window) -> np.ndarray:
        values = np.zeros([part.stop - part.start for part in window], first.cube.dtype)
        start, stop = np.array([(part.start, part.stop) for part in window[:2]]).T
        seen = boxes.clip(start, stop)
        for k in np.flatnonzero((seen[:, 1] > seen[:, 0]).all(1)).tolist():
            if (own := owner[as_window(seen[k])] == k + 1).any():
                part = scenes[k].cube[as_window(seen[k] - boxes[k, 0])][..., window[2]]
                np.copyto(values[as_window(seen[k] - start)], part, where=own.all() or own[..., None])
        return values

    cube, mask = LazyArray((*size, first.bands), first.cube.dtype, read), None if owner.all() else owner[..., None]
    grid = first.georeference and moved(first.georeference, *-boxes[0, 0])
    return replace(first, cube=cube, mask=mask, lidar=lidar, labels=None, georeference=grid), owner
