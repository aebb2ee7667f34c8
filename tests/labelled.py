"""Three fields of grass, soil and water, to save as labels in every format."""

import json
import zipfile

import numpy as np
import shapely
from rasterio.warp import transform, transform_geom

from tests.formats import UTM, box, place

SIZE = (12, 16)
NAMES = ["grass", "soil", "water"]
BOXES = [(1, 1, 3, 4), (5, 2, 9, 6), (8, 10, 11, 15)]  # top, left, bottom, right
ON_MAP = [box(*corners) for corners in BOXES]
IN_DEGREES = [shapely.geometry.shape(transform_geom(UTM, "EPSG:4326", shape)) for shape in ON_MAP]
IN_PIXELS = [shapely.box(left, top, right, bottom) for top, left, bottom, right in BOXES]


def painted(first=1, second=2, third=3, around=0):
    ids = np.full((*SIZE, *np.shape(around)), around)
    for (top, left, bottom, right), value in zip(BOXES, (first, second, third), strict=True):
        ids[top:bottom, left:right] = value
    return ids


def check(labels, names=NAMES):
    np.testing.assert_array_equal(labels.ids, painted())
    assert labels.names == dict(enumerate(names, 1))


def points():
    """Each labelled pixel, with every kind of coordinate."""
    for row, column in np.argwhere(painted()).tolist():
        x, y = place(row + 0.5, column + 0.5)
        (lon,), (lat,) = transform(UTM, "EPSG:4326", [x], [y])
        name = NAMES[painted()[row, column] - 1]
        yield {"row": row, "column": column, "x": x, "y": y, "lon": round(lon, 7), "lat": round(lat, 7), "name": name}


def table(header, row):
    return header + "\n" + "".join(row.format(n=n, **point) + "\n" for n, point in enumerate(points()))


def write(path, text, encoding="utf-8"):
    path.write_text(text if isinstance(text, str) else json.dumps(text), encoding)
    return path


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def ring(shape, between=" "):
    return " ".join(f"{x}{between}{y}" for x, y in shapely.get_coordinates(shape))


def kml(folders):
    """`folders` has the named shapes of each."""
    polygon = (
        "<Polygon><outerBoundaryIs><LinearRing><coordinates>{}</coordinates></LinearRing></outerBoundaryIs></Polygon>"
    )
    body = "".join(
        f"<Folder><name>{folder}</name>"
        + "".join(
            f"<Placemark><name>{name}</name>{polygon.format(ring(shape, ','))}</Placemark>" for name, shape in marks
        )
        + "</Folder>"
        for folder, marks in folders.items()
    )
    start = '<?xml version="1.0" encoding="UTF-8"?>\n<kml xmlns="http://www.opengis.net/kml/2.2">'
    return f"{start}<Document>{body}</Document></kml>"


def roi_xml(shapes, system="none", names=NAMES):
    regions = "".join(
        f'<Region name="{name}" color="0,80,9"><GeometryDef><CoordSysStr>{system}</CoordSysStr><Polygon><Exterior>'
        f"<LinearRing><Coordinates>{ring(shape)}</Coordinates></LinearRing></Exterior></Polygon></GeometryDef></Region>"
        for name, shape in zip(names, shapes, strict=True)
    )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<RegionsOfInterest version="1.1">{regions}</RegionsOfInterest>'


def qupath():
    return [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {"objectType": "annotation", "classification": {"name": name, "color": [0, 80, 9]}},
        }
        for name, shape in zip(NAMES, IN_PIXELS, strict=True)
    ]


def labelme(*more):
    shapes = [
        {"label": name, "points": shapely.get_coordinates(shape)[:-1].tolist(), "shape_type": "polygon"}
        for name, shape in zip(NAMES, IN_PIXELS, strict=True)
    ]
    return {"version": "5.4.1", "shapes": [*shapes, *more], "imageHeight": SIZE[0], "imageWidth": SIZE[1]}
