import base64
import io
import json
import re

import numpy as np
import pyogrio
import pytest
import shapely
from PIL import Image
from rasterio.crs import CRS

from hsitune.data.label_files.reading import read_labels
from hsitune.errors import UserError
from tests.formats import UTM, save_geojson, save_shapes
from tests.labelled import (
    IN_DEGREES,
    IN_PIXELS,
    NAMES,
    ON_MAP,
    check,
    kml,
    labelme,
    painted,
    qupath,
    roi_xml,
    write,
    zipped,
)

MARKS = list(zip(NAMES, IN_DEGREES, strict=True))


def parts(path, folder=""):
    return {folder + part.name: part.read_bytes() for part in path.parent.glob(f"{path.stem}.*")}


@pytest.mark.parametrize("suffix", [".kml", ".gml", ".fgb", ".tab", ".mif", ".gdb", ".sqlite", ".geojsonl", ".shz"])
@pytest.mark.filterwarnings("ignore")
def test_what_gdal_writes_is_read_and_left_alone(tmp_path, scene, suffix):
    path, drivers = tmp_path / f"a{suffix}", {".kml": "LIBKML", ".gdb": "OpenFileGDB", ".shz": "ESRI Shapefile"}
    columns = [np.array(NAMES, object)], ["crop"]
    pyogrio.raw.write(
        path, shapely.to_wkb(ON_MAP), *columns, crs=UTM, geometry_type="Polygon", driver=drivers.get(suffix)
    )
    (tmp_path / "a.xsd").unlink(missing_ok=True)
    before = set(tmp_path.iterdir())
    check(read_labels(path, scene))
    assert set(tmp_path.iterdir()) == before


def test_kml_has_its_classes_in_names_or_in_folders(tmp_path, scene):
    by_name, by_folder = kml({"Places": MARKS}), kml({name: [("Untitled Polygon", shape)] for name, shape in MARKS})
    check(read_labels(write(tmp_path / "a.kml", by_name), scene))
    check(read_labels(write(tmp_path / "a.kml", by_folder), scene))
    check(read_labels(zipped(tmp_path / "a.kmz", {"doc.kml": by_name, "files/icon.png": "x"}), scene))
    check(
        read_labels(write(tmp_path / "a.kml", by_name.replace("soil", "prés"), "cp1252"), scene),
        ["grass", "prés", "water"],
    )
    path = write(tmp_path / "a.kml", kml({"old": [("bog", IN_DEGREES[0])], "new": MARKS}))
    check(read_labels(f"{path}:new", scene))


def test_marks_in_the_path(tmp_path, scene):
    (folder := tmp_path / "new!").mkdir()
    for name, content in parts(save_shapes(tmp_path / "a.shp", ON_MAP, kind=NAMES), "1;").items():
        (folder / name).write_bytes(content)
    check(read_labels(folder / "1;a.shp", scene))


def test_zipped_shapefiles(tmp_path, scene):
    path = save_shapes(tmp_path / "a.shp", ON_MAP, kind=NAMES)
    members = parts(path, "My fields/") | {"__MACOSX/My fields/._a.shp": "x", "readme.txt": "x"}
    check(read_labels(zipped(tmp_path / "one.zip", members), scene))
    zipped(tmp_path / "two.zip", members | parts(save_shapes(tmp_path / "b.shp", ON_MAP, kind=[1, 1, 2]), "../"))
    with pytest.raises(UserError, match=r"My fields/a\.shp, \.\./b\.shp\. Name one"):
        read_labels(tmp_path / "two.zip", scene)
    check(read_labels(f"{tmp_path}/two.zip:a", scene))
    with pytest.raises(UserError, match=r"one\.zip/a\.shp has no attributes"):
        read_labels(zipped(tmp_path / "one.zip", {name: members[name] for name in members if "dbf" not in name}), scene)


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(
    ("page", "names"), [("CP1251", ["вода", "почва", "трава"]), ("GB18030", ["土壤", "水体", "草地"])]
)
def test_a_shapefile_in_a_code_page(tmp_path, scene, page, names, stated):
    path = tmp_path / "a.shp"
    columns = [np.array(names, object)], [names[0]]
    pyogrio.raw.write(path, shapely.to_wkb(ON_MAP), *columns, crs=UTM, geometry_type="Polygon", encoding=page)
    if not stated:
        path.with_suffix(".cpg").unlink()
    labels = read_labels(path, scene, class_field=names[0])
    check(labels, names)
    assert page[-3:].lower() in labels.notes[0].lower()
    write(path.with_suffix(".cpg"), "1252")
    check(read_labels(path, scene, encoding=page), names)


def test_envi_roi_xml(tmp_path, scene, bare):
    labels = read_labels(
        write(tmp_path / "a.xml", roi_xml(ON_MAP, CRS.from_user_input(UTM).to_wkt(), NAMES[::-1])), scene
    )
    check(labels, NAMES[::-1])
    assert labels.colours[1] == (0, 80, 9)
    more = (
        '<Region name="empty"/><Region name="dots"><PixelDef><SpatialRef>none</SpatialRef>'
        "<Coordinates>15 0 14 0</Coordinates></PixelDef></Region></Regions"
    )
    hole = "</Exterior><Interior><LinearRing><Coordinates>2 1 3 1 3 2 2 2</Coordinates></LinearRing></Interior>"
    text = roi_xml(IN_PIXELS).replace("</Regions", more).replace("</Exterior>", hole, 1)
    expected = painted()
    expected[0, 14:], expected[1, 2] = 5, 0
    for cube in scene, bare:
        np.testing.assert_array_equal(read_labels(write(tmp_path / "a.xml", text), cube).ids, expected)
    with pytest.raises(UserError, match="ThresholdDef"):
        read_labels(write(tmp_path / "a.xml", text.replace("PixelDef", "ThresholdDef")), bare)
    stated = roi_xml(IN_PIXELS, names=["Łąka", "b", "c"]).replace("UTF-8", "ISO-8859-2")
    check(read_labels(write(tmp_path / "a.xml", stated, "iso-8859-2"), bare), ["Łąka", "b", "c"])


def test_qupath_is_in_pixels_on_any_cube(tmp_path, scene, bare):
    old = qupath()
    for feature in old:
        name = feature["properties"]["classification"]["name"]
        feature["properties"] = {"isLocked": False, "classification": {"name": name, "colorRGB": -16756727}}
    for document in {"type": "FeatureCollection", "features": qupath()}, qupath(), old:
        for cube in scene, bare:
            labels = read_labels(write(tmp_path / "a.geojson", document), cube)
            check(labels)
            assert labels.colours[2] == (0, 80, 9)


def test_geojson_with_no_crs(tmp_path, scene, bare):
    for shapes, cube in (IN_PIXELS, bare), (IN_PIXELS, scene), (IN_DEGREES, scene), (ON_MAP, scene):
        check(read_labels(save_geojson(tmp_path / "a.json", shapes, NAMES), cube))
    with pytest.raises(UserError, match="cube has no georeference"):
        read_labels(save_geojson(tmp_path / "a.json", IN_DEGREES, NAMES), bare)


def test_esri_json(tmp_path, scene):
    features = [
        {"attributes": {"crop": name}, "geometry": {"rings": [shapely.get_coordinates(shape.reverse()).tolist()]}}
        for name, shape in zip(NAMES, ON_MAP, strict=True)
    ]
    fields = [{"name": "crop", "type": "esriFieldTypeString"}]
    document = {"geometryType": "esriGeometryPolygon", "spatialReference": {"wkid": 32633}, "fields": fields}
    check(read_labels(write(tmp_path / "a.json", document | {"features": features}), scene))


def test_labelme(tmp_path, scene):
    check(read_labels(write(tmp_path / "a.json", labelme()), scene))
    Image.fromarray(np.array([[255, 0], [255, 255]], "u1")).save(png := io.BytesIO(), "PNG")
    more = [
        {"label": "grass", "shape_type": "rectangle", "points": [[4, 7], [3, 6]]},
        {"label": "_background_", "shape_type": "rectangle", "points": [[10, 8], [11, 11]]},
        {"label": "soil", "shape_type": "circle", "points": [[8, 2], [9, 2]]},
        {"label": "water", "shape_type": "point", "points": [[0.2, 11.9]]},
        {
            "label": "water",
            "shape_type": "mask",
            "points": [[12, 1], [13, 2]],
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
    ]
    expected = painted()
    expected[6, 3], expected[8:11, 10], expected[1:3, 7:9], expected[11, 0] = 1, 0, 2, 3
    expected[1:3, 12:14] = [[3, 0], [3, 3]]
    np.testing.assert_array_equal(read_labels(write(tmp_path / "a.json", labelme(*more)), scene).ids, expected)
    with pytest.raises(UserError, match="drawn on 24 × 16"):
        read_labels(write(tmp_path / "a.json", labelme() | {"imageHeight": 24}), scene)


def test_names_that_look_like_numbers_stay_apart(tmp_path, scene):
    check(read_labels(save_geojson(tmp_path / "a.json", ON_MAP, ["1.1", "1.10", "2a"]), scene), ["1.1", "1.10", "2a"])


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.pdf", "%PDF", "no format of labels"),
        ("a.xml", "<annotation/>", "no format of labels"),
        ("a.dbf", "x", r"Name a\.shp"),
        ("a.json", json.dumps({"annotations": []}), "neither GeoJSON"),
    ],
)
def test_other_files_get_advice_about_labels(cli, tmp_path, bare, name, content, advice):
    error = cli("init", tmp_path / "cube.npy", write(tmp_path / name, content), "-o", tmp_path / "s.yaml").err
    assert re.search(advice, error) and "header" not in error


def test_qupaths_starred_classes_are_none(tmp_path, bare):
    frame = qupath()[0] | {"geometry": shapely.box(0, 0, 16, 12).__geo_interface__}
    frame["properties"]["classification"]["name"] = "Region*"
    check(read_labels(write(tmp_path / "a.geojson", [frame, *qupath()]), bare))


def test_kml_with_descriptions_and_no_real_encoding(tmp_path, scene):
    text = kml({"fields": zip(NAMES, IN_DEGREES, strict=True)}).replace("UTF-8", "ANSI")
    text = re.sub(r"(\w+)</name><Polygon>", r"\1</name><description>My \1</description><Polygon>", text)
    check(read_labels(write(tmp_path / "a.kml", text), scene))


def test_roi_text_that_a_spreadsheet_has_saved(tmp_path, bare):
    lines = ["; Number of ROIs: 3,,", "; File Dimension: 16 x 12,,"]
    regions = [np.argwhere(painted() == number) + 1 for number in (1, 2, 3)]
    for name, points in zip(NAMES, regions, strict=True):
        lines += [";,,", f"; ROI name: {name},,", '"; ROI rgb value: {1, 2, 3}",,', f"; ROI npts: {len(points)},,"]
    lines += ["File X, File Y, B1", *(f"{x},{y},0.5" for y, x in np.concatenate(regions))]
    check(read_labels(write(tmp_path / "a.csv", "\n".join(lines)), bare))
