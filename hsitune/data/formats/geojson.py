"""GeoJSON, with QuPath's dialect of it, and the other kinds of JSON that GDAL reads."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsitune.data.formats import ogr
from hsitune.data.formats.layer import Colour, Layer, colour
from hsitune.errors import UserError

_QUPATH = ("objectType", "object_type", "isLocked")


def read(path: Path, document: Any) -> Layer:
    """GDAL is handed checked text, since it would follow a link in the file."""
    import shapely

    if isinstance(document, list) or (isinstance(document, dict) and document.get("type") == "Feature"):
        document = {"features": document if isinstance(document, list) else [document]}
    topology = isinstance(document, dict) and document.get("type") == "Topology"
    features = [] if topology else document.get("features") if isinstance(document, dict) else None
    if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
        raise UserError(
            f'{path} is neither GeoJSON, with a list of "features", nor LabelMe\'s JSON, with a list of "shapes". '
            "Export it as one of those, or as a mask."
        )
    if topology or "geometryType" in document:  # TopoJSON, or Esri's
        return ogr.as_layer(*ogr.features(_unlinked(path, document | {"exceededTransferLimit": False})))

    geometries = [feature.get("geometry") for feature in features]
    properties = [own if isinstance(own := feature.get("properties"), dict) else {} for feature in features]
    qupath = any(key in own for own in properties for key in _QUPATH)
    colours = _flatten_classes(properties)
    # With its type first and nothing unknown, GDAL cannot take it for another format.
    plain = [
        {"type": "Feature", "properties": own, "geometry": shape}
        for own, shape in zip(properties, geometries, strict=True)
    ]
    stated = {key: document[key] for key in ("crs", "coordRefSys", "conformsTo") if document.get(key)}
    layer = ogr.as_layer(*ogr.features(_unlinked(path, {"type": "FeatureCollection", **stated, "features": plain})))
    # GDAL leaves out a geometry that it cannot parse, and says nothing.
    for place, (shape, size) in enumerate(zip(geometries, shapely.get_num_coordinates(layer.shapes), strict=True)):
        if shape and not size and not (isinstance(shape, dict) and [] in shape.values()):
            raise ogr.unreadable(path, place)
    # GeoJSON means degrees unless it says otherwise, but people save map and pixel coordinates in it too.
    wide = len(layer.shapes) > 0 and abs(shapely.total_bounds(layer.shapes)).max() > 360
    layer = replace(layer, crs=None if "crs" not in stated or (layer.crs == "EPSG:4326" and wide) else layer.crs)
    if qupath and not layer.crs:
        layer = replace(layer, frame="pixels", class_field="classification" if colours else None)
    return replace(layer, colours={name: rgb for name, rgb in colours.items() if rgb})


def _flatten_classes(properties: list[dict[str, Any]]) -> dict[str, Colour | None]:
    """Replace QuPath's classification, an object, by its name. Gives each name's colour.

    A name that ends in a star, such as `Region*`, is one that QuPath itself leaves out of a classifier's classes.
    """
    colours = {}
    for own in properties:
        if isinstance(given := own.get("classification"), dict):
            name = str(given.get("name") or ": ".join(map(str, given.get("names", ()))))
            own["classification"] = None if name.endswith("*") else name
            packed = given.get("colorRGB")
            levels = list((packed % 2**24).to_bytes(3)) if isinstance(packed, int) else given.get("color")
            colours[name] = colour(levels)
    return colours


def _unlinked(path: Path, document: dict[str, Any]) -> bytes:
    def check(node: dict[str, Any]) -> dict[str, Any]:
        for crs in (value for key, value in node.items() if key.lower() == "crs" and isinstance(value, dict)):
            if any(re.match(r"(?i)link|url", str(kind)) for kind in crs.values()):
                raise UserError(f"{path} gives its CRS as a link, which is not followed. Export it with an EPSG code.")
        return node

    text = json.dumps(document).replace("<", r"\u003c").replace("gdal_", r"gdal\u005f")
    json.loads(text, object_hook=check)
    return text.encode()
