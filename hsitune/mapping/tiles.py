"""Classifying a scene tile by tile."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np
from rich.progress import track

from hsitune.console import plain_console
from hsitune.data.scene import Scene
from hsitune.pipeline.model import Model, Tile

T = TypeVar("T")
# From tiles to the result of `Model.classify` for each, in order. It may read ahead.
Classify = Callable[[Iterable[Tile]], Iterable[np.ndarray]]


def paired(tiles: Iterable[Tile], classify: Callable[[Iterable[Tile]], Iterable[T]]) -> Iterator[tuple[Tile, T]]:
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
) -> Iterator[tuple[Tile, np.ndarray]]:
    """Each tile with its wanted pixels' probabilities, under a progress bar."""
    console, total = plain_console(stderr=True), len(model.windows(scene, where))
    pairs = paired(model.tiles(scene, where), classify or partial(map, model.classify))
    for done, pair in enumerate(track(pairs, "Mapping", total, console=console, transient=True), 1):
        if not console.is_terminal and total > 1 and done * 10 // total > (done - 1) * 10 // total:
            console.print(f"Mapped {done} of {total} tiles.")
        yield pair
