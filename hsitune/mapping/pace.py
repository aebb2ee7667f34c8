"""How long a model will take to map a scene on this machine."""

import math
import time
from dataclasses import replace

import numpy as np

from hsitune.data.image import Image
from hsitune.data.scene import Scene
from hsitune.kernels.threads import threads, threads_abreast
from hsitune.pipeline.model import Model, Tile

SIDE = 128  # of the piece that is timed
ENOUGH = 0.1  # seconds that its pixels take, from which it goes no further


def _reading_pace(model: Model, scene: Scene) -> float:
    """Seconds for a pixel."""
    start = time.perf_counter()
    pixels = model.sensor.read(scene, slice(0, SIDE), slice(0, SIDE)).valid.size
    return (time.perf_counter() - start) / pixels


def mapping_seconds(model: Model, scene: Scene, image: Image) -> float:
    """From a piece of an image of that scene. Filters cost by a tile's area with its margins, and models by pixels."""
    rows, columns = np.nonzero(image.valid)
    top, left = (max(0, places[len(places) // 2] - SIDE // 2) for places in (rows, columns))
    piece = slice(top, top + SIDE), slice(left, left + SIDE)
    image = image.cropped(*piece)
    whole, rank = Tile(*piece, image, image.valid, (0, 0)), image.valid.cumsum().reshape(image.valid.shape)

    def seconds(pixels: int) -> float:
        """One pixel goes to every member, so that each filter is counted."""
        tile, start = replace(whole, wanted=image.valid & (rank <= pixels)), time.thread_time()
        replace(model, ids_only=pixels > 1).classify(tile)
        return time.thread_time() - start

    most = 1 + rank.max() // 4
    # By one thread's own clock: on a busy machine, waiting for others makes so short a job a hundred times as long.
    with threads(1):
        fixed, pixels = min(seconds(1), seconds(1)), min(64, most)
        while (more := seconds(pixels) - fixed) < ENOUGH and pixels < most:
            pixels = min(8 * pixels, most)
    side = model.tile_side(scene)
    read = math.prod(length + (math.ceil(length / side) - 1) * (model.window - 1) for length in scene.size)
    by_area, by_pixel = fixed / image.valid.size + _reading_pace(model, scene), max(0, more) / pixels
    shares = math.inf if model.networks else len(model.windows(scene)) if model.threadsafe else 1
    return float((by_area * read + by_pixel * math.prod(scene.size)) / min(threads_abreast(), shares))
