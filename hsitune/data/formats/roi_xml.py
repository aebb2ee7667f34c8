"""The regions of interest that ENVI 5 saves."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from hsitune.data.formats.layer import Layer, Value, colour
from hsitune.data.formats.text import read_xml
from hsitune.errors import UserError

_REMEDY = "Export the regions from ENVI as ASCII or as a Shapefile."


def read(path: Path, encoding: str | None) -> Layer:
    """Regions become classes 1, 2, ... in the file's order. Those that share a name are one class."""
    text, notes = read_xml(path, encoding)
    shapes, colours, systems, sizes = [], {}, set(), set()
    names: list[Value] = []
    for number, region in enumerate(ElementTree.fromstring(text).iterfind(".//{*}Region"), 1):
        name = " ".join(region.get("name", "").split()) or f"Region {number}"
        if rgb := colour(region.get("color")):
            colours[name] = rgb
        drawn = []
        for part in region:
            try:
                drawn += (found := list(_shapes(part)))
            except ValueError as error:
                raise UserError(f"The region {name!r} in {path} cannot be read: {error}. {_REMEDY}") from None
            system = part.findtext("{*}CoordSysStr", "").strip()
            if found:
                systems.add(system if system.lower() not in ("", "none") and "Arbitrary" not in system else None)
            if size := re.search(r"dims=\s*(\d+)\s*,\s*(\d+)", part.findtext("{*}SpatialRef", "")):
                sizes.add((int(size[2]), int(size[1])))
        shapes += drawn or [None]  # an empty region keeps its number
        names += [name] * len(drawn or [None])
    if len(systems) > 1 or len(sizes) > 1:
        raise UserError(f"{path} mixes regions from several images, or pixels and map coordinates. {_REMEDY}")
    crs = next(iter(systems), None)
    return Layer(
        np.array(shapes, object),
        {"name": names},
        crs,
        notes,
        frame="map" if crs else "pixels",
        size=next(iter(sizes), None),
        colours=colours,
        class_field="name",
        ordered=True,
    )


def _shapes(definition: ElementTree.Element) -> Iterator[Any]:
    import shapely

    if _kind(definition) == "PixelDef":
        yield from (shapely.MultiPoint(np.floor(points) + 0.5) for points in _runs(definition))
        return
    if _kind(definition) != "GeometryDef":
        raise ValueError(f"it is a {_kind(definition)}, not a list of shapes or pixels")
    for part in definition:
        if "Polygon" in _kind(part):
            for polygon in part.findall(".//{*}Polygon") or [part]:
                outer, *holes = _runs(polygon)
                yield shapely.Polygon(outer, holes)
        elif "Point" in _kind(part):
            yield from map(shapely.MultiPoint, _runs(part))
        elif "line" in _kind(part).lower():
            yield from map(shapely.LineString, _runs(part))
        elif _kind(part) != "CoordSysStr":
            raise ValueError(f"{_kind(part)} is not a known shape")


def _kind(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _runs(element: ElementTree.Element) -> list[np.ndarray]:
    """Each list of coordinates inside, as points × (x, y)."""
    runs = [(run.text or "").split() for run in element.iterfind(".//{*}Coordinates")]
    with suppress(ValueError):
        points = [np.array(run, np.float64).reshape(-1, 2) for run in runs if run]
        if all(np.isfinite(run).all() for run in points):
            return points
    raise ValueError("its coordinates are not pairs of numbers")
