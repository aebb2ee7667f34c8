"""Points as a GeoPackage or a CSV table, with an empty column for their class."""

import io
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data.formats import ogr
from hsitune.data.label_files.placing import DEGREES
from hsitune.files import write_output
from hsitune.labelling.places import Point, degrees, records
from hsitune.labelling.sheets import CLASS
from hsitune.report.tables import Table


def write_points(path: Path, points: list[Point]) -> None:
    rows = [{"id": None, CLASS: None} | row for row in records(points)]
    if path.suffix.lower() == ".gpkg":
        return write_output(path, _geopackage(path.stem, points, rows))
    text = Table("", list(rows[0]), [list(map(_cell, row.values())) for row in rows]).csv()
    write_output(path, text.encode("ascii" if text.isascii() else "utf-8-sig"))  # Excel needs the mark


def _cell(value: Any) -> Any:
    """A table rounds floats, and six decimals of a degree can miss a drone's pixel."""
    return Decimal(str(value)) if isinstance(value, float) else "" if value is None else value


def _geopackage(name: str, points: list[Point], rows: list[dict[str, Any]]) -> bytes:
    import shapely

    systems = {point.grid and point.grid.crs for point in points}
    crs, xy = (systems.pop(), [point.centre for point in points]) if len(systems) == 1 else (DEGREES, degrees(points))
    columns = [np.array([row[key] for row in rows]) for key in rows[0]]
    columns = [column.astype(object) if column.dtype.kind == "U" else column for column in columns]
    with ogr.environment() as pyogrio:
        options = {"layer": name.removeprefix("gpkg") or "points", "geometry_type": "Point", "crs": crs}
        shapes = shapely.to_wkb(shapely.points(xy))
        # Older releases of QGIS and of its phone apps warn about later versions.
        pyogrio.raw.write(file := io.BytesIO(), shapes, columns, list(rows[0]), driver="GPKG", VERSION="1.2", **options)
    return file.getvalue()
