"""Mapping a whole scene tile by tile, and the area that each class covers."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel
from rich import box
from rich.progress import track
from rich.table import Table

from hsitune.data.scene import Scene
from hsitune.errors import UserError, printable
from hsitune.pipeline.model import Model, Tile
from hsitune.report.colours import class_colours
from hsitune.report.map_files import Legend, check_legend, probability_file, staged, write_map
from hsitune.report.progress import plain_console

T = TypeVar("T")
# From tiles to the result of `Model.classify` for each, in order. It may read ahead.
Classify = Callable[[Iterable[Tile]], Iterable[np.ndarray]]

EARTH_RADIUS, EARTH_ECCENTRICITY_SQUARED = 6_378_137, 0.00669438  # WGS 84


class ClassArea(BaseModel):
    id: int
    name: str
    pixels: int
    hectares: float | None  # if the cube has a coordinate system


class MapSummary(BaseModel):
    map: str
    probabilities: str | None
    rows: int
    columns: int
    classes: list[ClassArea]
    unclassified: int  # pixels under the confidence asked for
    nodata: int
    nodata_value: int  # what the map holds for both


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


def map_scene(
    model: Model,
    scene: Scene,
    output: Path,
    probabilities: Path | None = None,
    min_confidence: float = 0.0,
    classify: Classify | None = None,
) -> MapSummary:
    """Write the map, and the probabilities if they are asked for; or, if anything fails, neither."""
    names = {id_: printable(model.names[id_]) for id_ in model.classes if id_ in model.names}
    legend = Legend(class_colours(model.classes, model.colours), names)
    check_legend(output, legend)
    ids = np.full(scene.size, legend.nodata, legend.dtype)
    counts, valid = np.zeros(len(model.classes), np.int64), 0
    with ExitStack() as stack:
        map_path, write_probabilities = stack.enter_context(staged(output)), None
        if probabilities:
            path = stack.enter_context(staged(probabilities))
            write_probabilities = stack.enter_context(probability_file(path, scene.size, legend, scene.georeference))
        for tile, found in classified(model, scene, classify=classify):
            sure = found.max(1) >= min_confidence
            ids[tile.rows, tile.columns][tile.wanted] = np.where(sure, model.ids(found), legend.nodata)
            counts += np.bincount(found.argmax(1)[sure], minlength=len(counts))
            valid += len(found)
            if write_probabilities:
                window = np.full((*tile.wanted.shape, len(counts)), np.nan, np.float32)
                window[tile.wanted] = found
                write_probabilities(tile.rows, tile.columns, window)
        if not valid:
            raise UserError("Every pixel of the scene is no-data. Check --nodata, and that the LiDAR covers the cube.")
        write_map(map_path, ids, legend, scene.georeference)

    each = pixel_hectares(scene)
    return MapSummary(
        map=str(output),
        probabilities=str(probabilities) if probabilities else None,
        rows=scene.size[0],
        columns=scene.size[1],
        classes=[
            ClassArea(id=id_, name=names.get(id_, ""), pixels=pixels, hectares=each and each * pixels)
            for id_, pixels in zip(model.classes, counts.tolist(), strict=True)
        ],
        unclassified=valid - int(counts.sum()),
        nodata=ids.size - valid,
        nodata_value=legend.nodata,
    )


def pixel_hectares(scene: Scene) -> float | None:
    """A pixel's area on the map's plane, or for a grid in degrees, on the ground at the scene's centre."""
    if not scene.georeference or not scene.georeference.crs:
        return None
    from rasterio.crs import CRS

    crs = CRS.from_user_input(scene.georeference.crs)
    if not crs.is_geographic and not crs.is_projected:
        return None
    a, b, _, d, e, f = scene.georeference.transform[:6]
    unit = crs.units_factor[1]  # in metres or radians
    area = abs(a * e - b * d) * unit**2
    if crs.is_geographic:
        latitude = (d * scene.size[1] / 2 + e * scene.size[0] / 2 + f) * unit
        flattening = (1 - EARTH_ECCENTRICITY_SQUARED) / (1 - EARTH_ECCENTRICITY_SQUARED * math.sin(latitude) ** 2) ** 2
        area *= EARTH_RADIUS**2 * flattening * math.cos(latitude)
    return area / 10_000


def area_table(summary: MapSummary) -> Table:
    measured = summary.classes[0].hectares is not None
    table = Table("class", "name", box=box.SIMPLE_HEAD)
    for heading in ("pixels", "share", "hectares")[: 2 + measured]:
        table.add_column(heading, justify="right")
    total = summary.rows * summary.columns
    for row in summary.classes:
        area = [f"{row.hectares:,.4f}" if (row.hectares or 0) < 1 else f"{row.hectares:,.2f}"] if measured else []
        table.add_row(str(row.id), row.name, f"{row.pixels:,}", f"{row.pixels / total:.1%}", *area)
    for name, pixels in (("unclassified", summary.unclassified), ("no data", summary.nodata)):
        if pixels:
            table.add_row(str(summary.nodata_value), name, f"{pixels:,}", f"{pixels / total:.1%}")
    return table
