"""For a scene too large to hold: the windows around its training pixels, side by side in one small image."""

import math

import numpy as np

from hsitune.data.collection.boxes import shelve
from hsitune.data.image import Image, Pixels
from hsitune.data.scene import Scene
from hsitune.data.sensor import Sensor
from hsitune.data.splits.split import Split

WHOLE_BYTES = 512 * 2**20  # a scene up to this size, in float32, is handed to trials as it is
PACKED_BYTES = 192 * 2**20  # of the windows around training pixels
SAMPLE_SIDE, SAMPLE_GRID = 12, 12  # squares of that side, on a grid over the whole scene, for the unsupervised stages


def pixel_bytes(sensor: Sensor) -> int:
    return 4 * (len(sensor.kept) + sensor.lidar)


def is_large(scene: Scene, sensor: Sensor) -> bool:
    return math.prod(scene.size) * pixel_bytes(sensor) > WHOLE_BYTES


def image_pixels(scene: Scene, sensor: Sensor, splits: list[Split], margin: int) -> int:
    """About how large an image trials are handed."""
    if not is_large(scene, sensor):
        return math.prod(scene.size)
    return int(Windows(splits, margin, scene.sheets).areas.sum()) + (SAMPLE_GRID * (SAMPLE_SIDE + 1)) ** 2


class Windows:
    """One rectangle for each block of the scene that holds a training pixel: their bounds, plus the margin.

    It ends with its sheet.
    """

    def __init__(self, splits: list[Split], margin: int, sheets: np.ndarray | None = None) -> None:
        self.splits, side = splits, max(16, 2 * margin)
        rows = np.concatenate([split.train.rows for split in splits])
        columns = np.concatenate([split.train.columns for split in splits])
        tops = lefts = np.zeros(len(rows), int)
        if sheets is not None:
            from scipy.ndimage import find_objects

            boxes = [[(part.start, part.stop) for part in box or (slice(0, 0),) * 2] for box in find_objects(sheets)]
            bounds = np.array(boxes)[sheets[rows, columns] - 1]  # pixels × (row, column) × (start, stop)
            tops, lefts = bounds[..., 0].T
        corners = (rows - (rows - tops) % side) * (columns.max() + 1) + columns - (columns - lefts) % side
        blocks, window = np.unique(corners, return_inverse=True)
        self.of_pixel = np.split(window, np.cumsum([len(split.train) for split in splits])[:-1])
        # Windows × (row, column). They may reach beyond the scene.
        self.starts, self.stops = np.full((len(blocks), 2), np.iinfo(int).max), np.zeros((len(blocks), 2), int)
        for axis, places in enumerate((rows, columns)):
            ends = np.array([places - margin, places + margin + 1])
            low, high = ends if sheets is None else ends.clip(*bounds[:, axis].T)
            np.minimum.at(self.starts[:, axis], window, low)
            np.maximum.at(self.stops[:, axis], window, high)
        self.areas = (self.stops - self.starts + 1).prod(1)  # with the gutter

    def fit(self, sensor: Sensor) -> bool:
        return bool(self.areas.sum() * pixel_bytes(sensor) <= PACKED_BYTES)

    def affordable(self, sensor: Sensor, seed: int) -> list[Split]:
        """The splits, with only as many windows as fit: a like share of each class's, in each set of each fold."""
        shuffle = np.random.default_rng(seed).permutation(len(self.areas))
        turn = np.full(len(self.areas), np.inf)
        for split, window in zip(self.splits, self.of_pixel, strict=True):
            for members in split.strata():
                theirs = np.unique(window[members])
                theirs = theirs[np.argsort(shuffle[theirs])]
                turn[theirs] = np.minimum(turn[theirs], np.arange(len(theirs)) / len(theirs))
        order = np.lexsort((shuffle, turn))
        kept = turn == 0  # every class keeps a window in every set, whatever that takes
        kept[order[np.cumsum(self.areas[order]) * pixel_bytes(sensor) <= PACKED_BYTES]] = True
        return [split.only(kept[window]) for split, window in zip(self.splits, self.of_pixel, strict=True)]

    def pack(self, scene: Scene, sensor: Sensor) -> tuple[Image, list[Pixels]]:
        """The image, and each split's training pixels at their places in it."""
        spread = [
            np.unique(np.linspace(0, max(0, length - SAMPLE_SIDE), SAMPLE_GRID, dtype=int)) for length in scene.size
        ]
        sample = np.stack(np.meshgrid(*spread, indexing="ij"), -1).reshape(-1, 2)
        starts, stops = np.concatenate([self.starts, sample]), np.concatenate([self.stops, sample + SAMPLE_SIDE])
        places, size = shelve(stops - starts + 1)  # a gutter of no-data keeps neighbour statistics off the seams
        shifts = places - starts

        values, valid = np.zeros((*size, len(sensor.kept)), np.float32), np.zeros(size, bool)
        lidar = np.zeros((*size, sensor.lidar), np.float32) if sensor.lidar else None
        sheets = None if scene.sheets is None else np.zeros(size, np.int32)
        starts, stops = np.maximum(starts, 0), np.minimum(stops, scene.size)
        for index in np.lexsort(starts.T[::-1]):  # down the file
            part = sensor.read(scene, *map(slice, starts[index].tolist(), stops[index].tolist()))
            place = tuple(map(slice, starts[index] + shifts[index], stops[index] + shifts[index]))
            values[place], valid[place] = part.values, part.valid
            if lidar is not None:
                lidar[place] = part.lidar
            if sheets is not None:
                sheets[place] = index + 1
        pixels = [
            Pixels(split.train.rows + shifts[window, 0], split.train.columns + shifts[window, 1], split.train.labels)
            for split, window in zip(self.splits, self.of_pixel, strict=True)
        ]
        return Image(values, valid, lidar, sheets), pixels
