"""Pixels as places on the ground."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hsitune.data.footprint import parts_of
from hsitune.data.formats import gdal
from hsitune.data.label_files.placing import DEGREES
from hsitune.data.scene import Georeference, Scene


@dataclass(frozen=True, eq=False)
class Point:
    """A pixel, and what there is to say about it."""

    image: str  # empty if there is only one
    grid: Georeference | None
    row: int
    column: int
    about: dict[str, Any]

    @property
    def centre(self) -> tuple[float, float]:
        """In the grid's coordinates. A GIS shows a raster that has none below the x axis."""
        a, b, c, d, e, f = self.grid.transform[:6] if self.grid else (1, 0, 0, 0, -1, 0)
        x, y = self.column + 0.5, self.row + 0.5
        return a * x + b * y + c, d * x + e * y + f


def degrees(points: list[Point]) -> np.ndarray:
    """Points × (longitude, latitude). NaN where the grid is not tied to the Earth."""
    from rasterio.crs import CRS
    from rasterio.warp import transform

    found, systems = np.full((len(points), 2), np.nan), [point.grid and point.grid.crs for point in points]
    with gdal.environment():
        for system in filter(None, set(systems)):
            if (crs := CRS.from_user_input(system)).is_projected or crs.is_geographic:
                own = [place for place, other in enumerate(systems) if other == system]
                found[own] = np.transpose(transform(crs, DEGREES, *np.transpose([points[i].centre for i in own])))
    return found


def records(points: list[Point]) -> list[dict[str, Any]]:
    """A row of plain values for each point, numbered from 1, with the coordinates that all of them have."""
    angles, located = degrees(points), all(point.grid for point in points)
    rows = [{"id": number, **point.about} for number, point in enumerate(points, 1)]
    on_earth = np.isfinite(angles).all()
    for row, point, (longitude, latitude) in zip(rows, points, angles.round(9).tolist(), strict=True):
        row |= {"image": point.image} if point.image else {}
        row |= {"row": point.row, "column": point.column}
        row |= {"longitude": longitude, "latitude": latitude} if on_earth else {}
        row |= {"x": round(point.centre[0], 9), "y": round(point.centre[1], 9)} if located else {}
    return rows


def point_at(scene: Scene, row: int, column: int, about: dict[str, Any]) -> Point:
    """A scene's pixel, in the image that it came from."""
    part = next(
        part
        for part in parts_of(scene)
        if part.rows.start <= row < part.rows.stop and part.columns.start <= column < part.columns.stop
    )
    return Point(part.name, part.georeference, row - part.rows.start, column - part.columns.start, about)
