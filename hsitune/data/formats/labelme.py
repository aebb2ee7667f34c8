"""LabelMe's JSON: shapes drawn on an image."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np

from hsitune.data.formats.layer import Layer, column
from hsitune.errors import UserError

_ERASERS = ("_background_", "__ignore__")


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def read(path: Path, document: dict[str, Any]) -> Layer:
    shapes = np.empty(len(document["shapes"]), object)
    for place, drawn in enumerate(document["shapes"]):
        try:
            shapes[place] = _shape(drawn.get("shape_type") or "polygon", drawn["points"], drawn.get("mask"))
        except (AttributeError, KeyError, TypeError, ValueError, OSError) as error:
            raise UserError(f"Shape {place + 1} of {path} cannot be read ({str(error)[:80]}). Draw it again.") from None
    labels = column(None if (label := drawn.get("label")) in _ERASERS else label for drawn in document["shapes"])
    rows, columns = document.get("imageHeight"), document.get("imageWidth")
    size = (int(rows), int(columns)) if rows and columns else None
    return Layer(shapes, {"label": labels}, frame="pixels", size=size, class_field="label", stacked=True)


def _shape(kind: str, given: Any, mask: str | None) -> Any:
    import shapely

    points = np.array(given, np.float64).reshape(len(given), 2)
    if not len(points) or not (np.abs(points) < 1e15).all():
        raise ValueError("its points are not numbers")
    if kind in ("polygon", "oriented_rectangle", "rotation"):
        return shapely.Polygon(points)
    if kind == "rectangle":
        return shapely.box(*points.min(0), *points.max(0))
    if kind == "circle":
        centre, edge = points
        return shapely.Point(centre).buffer(np.linalg.norm(edge - centre), quad_segs=64)
    if kind in ("point", "points"):
        return shapely.MultiPoint(points)
    if kind in ("line", "linestrip"):
        return shapely.LineString(points)
    if kind == "mask":
        return _outline(base64.b64decode(str(mask)), *np.floor(points.min(0)))
    raise ValueError(f"{kind!r} is not a kind of shape")


def _outline(png: bytes, left: float, top: float) -> Any:
    import shapely
    from PIL import Image
    from rasterio import Affine
    from rasterio.features import shapes

    inside = np.asarray(Image.open(io.BytesIO(png), formats=["PNG"]).convert("L")) > 0
    parts = shapes(inside.astype(np.uint8), inside, transform=Affine.translation(left, top))
    return shapely.MultiPolygon([shapely.geometry.shape(part) for part, _ in parts])
