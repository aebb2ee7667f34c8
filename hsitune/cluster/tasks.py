"""Refits and predictions, on workers or in this process."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import numpy as np

from hsitune.cluster.connection import Cluster, connected
from hsitune.cluster.cores import use_threads
from hsitune.cluster.resources import Request
from hsitune.kernels.threads import threads
from hsitune.pipeline.model import Model, Tile
from hsitune.spec.schema import Resources

MOST_TILES = 32  # on their way at once; the driver holds each, at up to 48 MB

_loaded: dict[str, Model] = {}  # the one that this worker last used


@dataclass(frozen=True)
class Tasks:
    cluster: Cluster | None  # None: in this process
    request: Request

    def share(self, value: object) -> Any:
        """What to pass to `map` in its place."""
        return self.cluster.share(value) if self.cluster else value

    def map(
        self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], ahead: float = math.inf
    ) -> Iterator[Any]:
        """The results in order. Each call gets the request as its last argument."""
        if self.cluster:
            calls = ((function, *call, self.request) for call in calls)
            yield from self.cluster.map(_on_worker, calls, self.request, ahead)
            return
        for call in calls:
            with threads(self.request.cpu):
                result = function(*call, self.request)
            yield result

    def classify(self, model: Model, tiles: Iterable[Tile]) -> Iterator[tuple[np.ndarray, float]]:
        """Each tile's probabilities, and the seconds that they took."""
        if not self.cluster:
            with threads(self.request.cpu):
                yield from model.over(partial(_classify, model), tiles)
            return
        key, files = uuid4().hex, [self.share(model.to_files())]  # in a list, it is fetched only where it is needed
        ahead = min(self.cluster.slots(self.request), MOST_TILES)
        yield from self.map(_load_and_classify, ((key, files, tile) for tile in tiles), ahead)


def _on_worker(function: Callable[..., Any], *arguments: Any) -> Any:
    use_threads(arguments[-1].cpu)
    return function(*arguments)


def _classify(model: Model, tile: Tile) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return model.classify(tile), time.perf_counter() - start


def _load_and_classify(key: str, files: list[Any], tile: Tile, request: Request) -> tuple[np.ndarray, float]:
    import ray

    if key not in _loaded:
        _loaded.clear()
        _loaded[key] = Model.from_files(ray.get(files[0]))
        if request.gpu:
            _loaded[key].move_to_card()
    return _classify(_loaded[key], tile)


@contextmanager
def classifying_on(address: str, model: Model) -> Iterator[Callable[[Iterable[Tile]], Any]]:
    """What `map_images` takes as `classify`, to spread the tiles over a cluster."""
    with connected(address) as cluster:
        tasks = Tasks(cluster, cluster.request(Resources(), uses_gpu=bool(model.networks)))
        yield lambda tiles: (probabilities for probabilities, _ in tasks.classify(model, tiles))
