"""Polygons and points with a class: GeoPackage, Shapefile and GeoJSON."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from hsitune.data import limits
from hsitune.data.classes import number_names
from hsitune.data.formats import gdal
from hsitune.data.formats.detect import File, reading
from hsitune.data.formats.metadata import Legend
from hsitune.data.formats.text import read_text
from hsitune.data.labels import Labels, to_raster
from hsitune.data.scene import Scene
from hsitune.data.unlabelled import Convention, unlabelled_ids
from hsitune.errors import UserError, suggestion

_CLASS_LIKE = re.compile(r"class|klass|clase|label|categor|cover|species|crop", re.IGNORECASE)
_BOOKKEEPING = re.compile(r"(ogc_)?fid|objectid.*|shape_.*|area.*|perimeter|length", re.IGNORECASE)

Value = int | float | str | None


@dataclass(frozen=True, eq=False)
class Layer:
    shapes: np.ndarray  # of shapely geometries
    fields: dict[str, list[Value]]
    crs: str | None
    notes: tuple[str, ...] = ()

    def distinct(self, *names: str) -> int:
        rows = zip(*(self.fields[name] for name in names), strict=True)
        return len({row for row in rows if any(value is not None for value in row)})

    def holds(self, name: str, kind: type) -> bool:
        return all(value is None or isinstance(value, kind) for value in self.fields[name])

    def names_of(self, numbers: str) -> str | None:
        """The field of text that goes one to one with a field of ids."""
        twins = [
            name
            for name in self.fields
            if self.holds(name, str) and self.distinct(name) == self.distinct(numbers) == self.distinct(name, numbers)
        ]
        return max(twins, key=lambda name: bool(_CLASS_LIKE.search(name) or "name" in name.lower()), default=None)

    @property
    def class_fields(self) -> list[str]:
        """The likeliest fields to hold the class."""
        names = [
            name
            for name, values in self.fields.items()
            if 1 <= self.distinct(name) <= limits.CLASSES
            and not _BOOKKEEPING.fullmatch(name)
            and not any(isinstance(value, float) for value in values)
        ]
        names = [name for name in names if _CLASS_LIKE.search(name)] or names
        names = [name for name in names if self.distinct(name) > 1] or names
        names = [name for name in names if self.distinct(name) < len(self.shapes)] or names
        twins = {self.names_of(name) for name in names if self.holds(name, int)}
        return [name for name in names if name not in twins]


def read_layer(file: File, encoding: str | None = None) -> Layer:
    import pyogrio
    import shapely

    with reading(file.path):
        source, stated, notes = _geojson(file, encoding) if file.format == "GeoJSON" else (file.path, [], ())
        layer = None if file.format == "GeoJSON" else _layer_name(file)
        meta, _, shapes, columns = pyogrio.raw.read(source, layer=layer, force_2d=True, datetime_as_string=True)
        shapes = shapely.from_wkb(shapes, on_invalid="fix")
    # GDAL leaves out a geometry that it cannot parse, and says nothing.
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    if faulty := (set(stated) - set(owners.tolist())) | set(owners[~np.isfinite(points).all(1)].tolist()):
        raise UserError(
            f"Feature {min(faulty) + 1} of {file} has a geometry that cannot be read. Give it a type such as Polygon "
            "or Point, and numbers for coordinates."
        )
    if not len(shapes):
        raise UserError(f"{file} holds no polygon or point. Save the layer's edits, and try again.")
    crs = meta["crs"] if meta["crs"] and "undefined" not in meta["crs"][:40].lower() else None
    # GeoJSON means degrees unless it says otherwise, but people save map coordinates in it too.
    if file.format == "GeoJSON" and crs == "EPSG:4326" and np.abs(shapely.total_bounds(shapes)).max() > 360:
        crs = None
    fields = {name: list(map(_value, column.tolist())) for name, column in zip(meta["fields"], columns, strict=True)}
    return Layer(shapes, fields, crs, notes)


def _geojson(file: File, encoding: str | None) -> tuple[bytes, list[int], tuple[str, ...]]:
    """The checked text, since GDAL would follow a link in it, and which features state a geometry."""

    def unlinked(node: dict[str, Any]) -> dict[str, Any]:
        for crs in (value for key, value in node.items() if key.lower() == "crs" and isinstance(value, dict)):
            if any(str(kind).lower().startswith(("link", "url")) for kind in crs.values()):
                raise UserError(f"{file} gives its CRS as a link, which is not followed. Export it with an EPSG code.")
        return node

    text, notes = read_text(file.path, limits.LABEL_TEXT_BYTES, encoding)
    try:
        document = json.loads(text, object_hook=unlinked)
    except json.JSONDecodeError as error:
        raise UserError(f"{file} is not valid JSON: {error}. Correct it, or export it again.") from None
    features = document.get("features") if isinstance(document, dict) else None
    if not isinstance(features, list) or not all(isinstance(feature, dict) for feature in features):
        raise UserError(f'{file} is not a GeoJSON FeatureCollection. Export it as one, with a list of "features".')
    geometries = [feature.get("geometry") for feature in features]
    stated = [place for place, shape in enumerate(geometries) if shape and shape.get("coordinates") != []]
    # With its type first and no markup, GDAL cannot take it for another format.
    text = json.dumps({"type": None} | document | {"type": "FeatureCollection"}).replace("<", r"\u003c")
    return text.encode(), stated, notes


def _layer_name(file: File) -> str:
    import pyogrio

    names = [str(name) for name, geometry in pyogrio.list_layers(file.path) if geometry]
    if file.key in names or (len(names) == 1 and not file.key):
        return file.key or names[0]
    raise UserError(
        f"{file.path} has these layers of shapes: {', '.join(names) or '(none)'}. Name one, as {file.path.name}:LAYER."
    )


def _value(value: Any) -> Value:
    """Numbers are numbers whether the field is typed as integer, real or text."""
    text = " ".join(str(value).split())
    if value is None or text.lower() in ("", "nan", "null"):
        return None
    if not isinstance(value, float) and not re.fullmatch(r"[-+]?\d{1,18}(\.\d+)?", text):
        return text
    return int(float(text)) if float(text).is_integer() else float(text)


def read(file: File, scene: Scene, class_field: str | None, convention: Convention, encoding: str | None) -> Labels:
    """A pixel takes the class of the polygon that holds its centre, or of the point that it holds."""
    import shapely
    from rasterio.features import rasterize

    layer = read_layer(file, encoding)
    field = _class_field(file, layer, class_field)
    notes = [*layer.notes, *[f"Took the classes from the field {field} of {file.path.name}."] * (not class_field)]
    classes, names, by_name = _classes(file, layer, field)
    if blank := np.count_nonzero((classes < 0) | (shapely.get_num_coordinates(layer.shapes) == 0)):
        notes.append(f"{blank:,} feature(s) have no {field} or no geometry, and are left out.")
    if not by_name:
        unlabelled, said = unlabelled_ids(file.path.name, classes, Legend(names), convention)
        classes, notes = np.where(np.isin(classes, unlabelled), -1, classes), notes + said
        names = {number: name for number, name in names.items() if number in classes}
    # Each part of a multi-polygon is a field of its own on the ground.
    shapes, owners = shapely.get_parts(layer.shapes[classes >= 0], return_index=True)
    drawn = ~shapely.is_empty(shapes)
    shapes, classes = shapes[drawn], classes[classes >= 0][owners][drawn]
    if not len(shapes):
        raise UserError(f"No shape in {file} has a class in the field {field}. Check data.class_field.")
    with gdal.environment():
        placed = _in_pixels(file, shapes, layer.crs, scene, notes)
        order = [place for place in np.argsort(classes, kind="stable") if np.isfinite(placed[place].bounds).all()]
        burns = [(placed[place], place + 1) for place in order] or [(shapely.Point(-1, -1), 1)]
        # Drawn in both orders of class, the two differ exactly where classes overlap.
        polygons, beneath = (rasterize(burns[::way], scene.size, dtype="int32") for way in (1, -1))
    lookup = np.append(0, to_raster(classes)).astype(np.int32)
    if not polygons.any():
        raise UserError(
            f"No shape in {file} covers a pixel's centre: they span {_span(shapely.total_bounds(placed))}, and the "
            f"cube {_span((0, 0, *scene.size[::-1]))}. Check the CRS of both, and that they show one place."
        )
    if missed := len(shapes) - np.count_nonzero(np.union1d(np.unique(polygons), np.unique(beneath))):
        notes.append(f"{missed:,} of {len(shapes):,} shapes add no pixel: outside the cube, too small or repeated.")
    if (torn := lookup[polygons] != lookup[beneath]).any():
        notes.append(f"{np.count_nonzero(torn):,} pixels lie in shapes of two classes, and are left unlabelled.")
        polygons[torn] = 0
    return Labels(lookup[polygons], names, polygons=polygons, by_name=by_name, notes=tuple(notes))


def _span(bounds: Any) -> str:
    return f"columns {bounds[0]:,.0f} to {bounds[2]:,.0f} and rows {bounds[1]:,.0f} to {bounds[3]:,.0f}"


def _class_field(file: File, layer: Layer, wanted: str | None) -> str:
    if not layer.fields:
        raise UserError(f"{file} has no attributes. Give each shape a class, and keep a Shapefile's .dbf beside it.")
    if wanted:
        fitting = [wanted] if wanted in layer.fields else [n for n in layer.fields if n.lower() == wanted.lower()]
        if not fitting:
            raise UserError(f"{file} has no field {wanted!r} (data.class_field). {suggestion(wanted, layer.fields)}")
    elif len(fitting := layer.class_fields) != 1:
        listing = ", ".join(f"{name} ({layer.distinct(name)} values)" for name in layer.fields)
        raise UserError(f"Say which field of {file} holds the class, with data.class_field (--class-field): {listing}.")
    return fitting[0]


def _classes(file: File, layer: Layer, field: str) -> tuple[np.ndarray, dict[int, str], bool]:
    """Each shape's class id or -1, the names, and whether the ids were made up from the names."""
    values = layer.fields[field]
    limits.check_classes(f"The field {field} of {file}", layer.distinct(field))
    if any(isinstance(value, str) for value in values):
        texts = sorted({str(value) for value in values if value is not None}, key=lambda text: (text.casefold(), text))
        numbers, names = number_names(texts)
        table = dict(zip(texts, numbers, strict=True))
        return np.array([-1 if value is None else table[str(value)] for value in values]), names, True
    if odd := [value for value in values if isinstance(value, float) or abs(int(value or 0)) >= 2**31]:
        raise UserError(f"The field {field} of {file} holds {odd[0]}, which is no class id. Check data.class_field.")
    twin = layer.names_of(field)
    pairs = zip(values, layer.fields[twin], strict=True) if twin else ()
    names = {int(value): str(name) for value, name in pairs if value is not None and name}
    return np.array([-1 if value is None else max(int(value), -1) for value in values]), names, False


def _in_pixels(file: File, shapes: np.ndarray, crs: str | None, scene: Scene, notes: list[str]) -> np.ndarray:
    """The shapes, with the cube's columns for x and rows for y."""
    import shapely

    from hsitune.data.grid import to_pixels

    if (grid := scene.georeference) is None:
        if crs:
            raise UserError(
                f"The shapes in {file} have map coordinates, but the cube has no georeference. Give a georeferenced "
                "cube, or labels as a raster of its size."
            )
        notes.append(f"Neither the cube nor {file.path.name} has a CRS, so x and y are taken as column and row.")
        # A GIS shows a raster that has no georeference below the x axis.
        return shapely.transform(shapes, lambda xy: xy * (1, -1)) if shapely.total_bounds(shapes)[3] <= 0 else shapes
    if not (crs and grid.crs):
        notes.append(f"{'The cube' if crs else file.path.name} has no CRS, so both are taken to share one.")
    return shapely.transform(shapes, lambda xy: to_pixels(xy, crs, grid))
