"""Classifying a scene tile by tile."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from rich.progress import track

from hsitune.console import duration, plain_console
from hsitune.data.collection.mosaic import Mosaics
from hsitune.data.scene import Scene
from hsitune.data.sensor import Interpreted
from hsitune.pipeline.model import Model, Tile

# From tiles to the result of `Model.classify` for each, in order. It may read ahead.
Classify = Callable[[Iterable[Tile]], Iterable[np.ndarray]]
Classified = Generator[tuple[Tile, np.ndarray], None, None]


def paired[T](tiles: Iterable[Tile], classify: Callable[[Iterable[Tile]], Iterable[T]]) -> Iterator[tuple[Tile, T]]:
    """Each tile with its result. `itertools.tee` would hold on to 57 tiles at a time, which is gigabytes."""
    waiting: deque[Tile] = deque()

    def noted() -> Iterator[Tile]:
        for tile in tiles:
            waiting.append(tile)
            yield tile

    for result in classify(noted()):
        yield waiting.popleft(), result


def classified(
    model: Model, scene: Scene, where: np.ndarray | None = None, classify: Classify | None = None
) -> Classified:
    """Each tile with its wanted pixels' probabilities, under a progress bar."""
    return _tracked(model, model.tiles(scene, where), len(model.windows(scene, where)), classify)


def classified_images(model: Model, scenes: Sequence[Interpreted], classify: Classify | None = None) -> Classified:
    """The same for each of `Model.windows` of each image in turn. Margins reach into adjoining images."""

    def tiles() -> Iterator[Tile]:
        mosaics = Mosaics(scenes)
        for place, scene in enumerate(scenes):
            grown, own = mosaics.around(place, model.window // 2)
            windows = model.windows(scene)
            # A copy takes the sample that it caches with it. A small image is read once, for that and for its tile.
            cube = grown.cube[:, :] if len(windows) == 1 < len(scenes) else grown.cube
            grown = replace(grown, cube=cube) if len(scenes) > 1 else scene
            for window in windows:
                there = (
                    slice(at.start + part.start, at.start + part.stop) for at, part in zip(own, window, strict=True)
                )
                yield replace(model.tile(grown, *there), rows=window[0], columns=window[1])

    return _tracked(model, tiles(), sum(len(model.windows(scene)) for scene in scenes), classify)


def _tracked(model: Model, tiles: Iterable[Tile], total: int, classify: Classify | None) -> Classified:
    console, start = plain_console(stderr=True), time.monotonic()
    pairs = paired(tiles, classify) if classify else model.classified(tiles)
    for done, pair in enumerate(track(pairs, "Mapping", total, console=console, transient=True), 1):
        if not console.is_terminal and total > 1 and done * 10 // total > (done - 1) * 10 // total:
            left = (time.monotonic() - start) * (total - done) / done
            console.print(f"Mapped {done} of {total} tiles." + f" About {duration(left)} left." * (left >= 1))
        yield pair
