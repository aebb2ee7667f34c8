"""The registered model's own map of the study's scene, as finely as it can be made in about half a minute."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsitune.data.scene import Scene
from hsitune.mapping.tiles import classified
from hsitune.pipeline.model import Model
from hsitune.study.preview import model_file, preview_stride, read_arrays, write_arrays
from hsitune.study.result import Result
from hsitune.study.views import laid_out

MOST_PIXELS = 2_000_000
MOST_SECONDS = 30


@dataclass(frozen=True, eq=False)
class DrawnMap:
    ids: np.ndarray  # as in `Views`
    confidence: np.ndarray | None
    stride: int
    registered: bool  # or else it is of the model that was tested, before a refit


def affordable_stride(result: Result, size: tuple[int, int]) -> int:
    pace = (result.mapping_seconds or 0) / math.prod(size)
    if not (result.distillation and result.distillation.kept):  # for a confidence, every member sees every pixel
        pace = max(pace, result.best.costs.get("predict_time", 0) / 1e6)
    cells = min(MOST_PIXELS, MOST_SECONDS / pace if pace else math.inf)
    return min(preview_stride(size), math.ceil(math.sqrt(math.prod(size) / cells)))


def stored_map(folder: Path, result: Result) -> DrawnMap | None:
    return DrawnMap(**read_arrays(path)) if (path := model_file(folder, result, "map")).exists() else None


def store_map(folder: Path, result: Result, drawn: DrawnMap) -> None:
    """For when the scene has moved."""
    write_arrays(model_file(folder, result, "map"), vars(drawn))


def draw_map(model: Model, scene: Scene, stride: int) -> DrawnMap:
    wanted, ids, confidence = (np.zeros(scene.size, kind) for kind in (bool, np.int32, np.uint8))
    wanted[::stride, ::stride] = True
    for tile, found in classified(model, scene, wanted):
        ids[tile.rows, tile.columns], confidence[tile.rows, tile.columns] = laid_out(model, tile.wanted, found)
    return DrawnMap(ids[::stride, ::stride].copy(), confidence[::stride, ::stride].copy(), stride, registered=True)
