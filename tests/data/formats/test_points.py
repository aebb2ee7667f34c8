import numpy as np
import openpyxl
import pyogrio
import pytest
import xlwt
from rasterio.crs import CRS
from rasterio.warp import transform

from hsitune.data.formats.coordinates import decimal_marks, number
from hsitune.data.label_files.reading import read_labels
from hsitune.errors import UserError
from tests.formats import UTM
from tests.labelled import NAMES, ON_MAP, check, painted, points, table, write

PLAIN = table("longitude,latitude,label", "{lon},{lat},{name}")
GERMAN = table("Nr;Rechtswert;Hochwert;Klasse", "{n};{x:,.1f};{y:,.1f};{name}").translate(str.maketrans(".,", ",."))
TABLES = {
    "plain": PLAIN,
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table("lon,lat,class", '"{lon}","{lat}",{name}').replace(".", ","),
    "thousands": GERMAN,
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", " | "),
    "aligned": table("# lat   lon   class", "  {lat:<14} {lon:<14} {name}"),
    "untidy": "sep=,\nSurvey, lat, lon\n,,\n" + PLAIN.replace("label\n", "label\n°,°,\n\n") + ",,\nTotal,,37\n",
    "device": table("Name,GPS_Lat (WGS 84),GPS_Lon (WGS 84),Date,Type", "P{n},{lat},{lon},{row} May,{name}"),
    "numbered labels": table("label,POINT_X,POINT_Y,species", "P{n},{x},{y},{name}"),
    "northing first": table("x,y,class", "{y},{x},{name}"),
    "degrees as x": table("X,Y,class", "{lon},{lat},{name}"),
    "pixels as x": table("x,y,class", "{column},{row},{name}"),
    "hemispheres": table("纬度,经度,类别", "{lat}°N,E {lon},{name}"),
    "R": table('"X","x","y","class"', '"{n}",{x},{y},"{name}"'),
    "R's row names": table('"lat" "lon" "class"', '"{n}" {lat} {lon} "{name}"'),
    "a sample's number": table("sample,row,column,class", "1,{row},{column},{name}"),
    "a count": table("n,easting,northing,class", "{n},{x},{y},{name}"),
    "other words": table("adjEasting,adjNorthing,taxon", "{x},{y},{name}"),
    "measurements": table("lat,lon,type,cover_pct,size class", "{lat},{lon},{name},{row}0,{column}"),
    "rows": table(",Row,Col,class", "{n},{row},{column},{name}"),
    "plot rows": table("row,column,Easting [m],Northing [m],class", "1,{n},{x},{y},{name}"),
    "ids and names": table("row,col,class_id,class", "{row},{column},#{name},{name}")
    .replace("#grass", "1")
    .replace("#soil", "2.0")
    .replace("#water", "3"),
    "WKT": "WKT,class\n" + "".join(f'"{shape.wkt}",{name}\n' for shape, name in zip(ON_MAP, NAMES, strict=True)),
    "false fixes": PLAIN + "105,0,soil\n13.5,523.1,soil\n-9999,-9999,soil\n",
    "padding": PLAIN.replace("soil", "soil\0\0", 1),
    "spellings": PLAIN.replace("grass", " GRASS", 1).replace("soil", "soil.", 1),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_as_people_save_them(tmp_path, scene, kind):
    check(read_labels(write(tmp_path / "a.csv", TABLES[kind]), scene))


@pytest.mark.parametrize(("name", "encoding"), [("a.CSV", "cp1251"), ("a.txt", "utf-16"), ("a.xls", "utf-8-sig")])
def test_names_survive_the_encoding(tmp_path, scene, name, encoding):
    text = PLAIN.replace("grass", "вода").replace("soil", "почва").replace("water", "трава")
    check(read_labels(write(tmp_path / name, text, encoding), scene), ["вода", "почва", "трава"])


def test_a_bare_cube_takes_rows_and_columns(tmp_path, bare):
    both = table("lon,lat,row,column,class", "{lon},{lat},{row},{column},{name}")
    for text in both, TABLES["pixels as x"], table("x,y,class", "{column}.5,-{row}.5,{name}"):
        check(read_labels(write(tmp_path / "a.csv", text), bare))
    for text in PLAIN, TABLES["degrees as x"]:
        with pytest.raises(UserError, match="cube has no georeference"):
            read_labels(write(tmp_path / "a.csv", text), bare)


def test_a_prj_file_gives_the_crs(tmp_path, scene):
    moved = [(*transform(UTM, "EPSG:32632", [point["x"]], [point["y"]]), point["name"]) for point in points()]
    path = write(tmp_path / "a.csv", "x,y,class\n" + "".join(f"{x},{y},{name}\n" for (x,), (y,), name in moved))
    with pytest.raises(UserError, match="Check the CRS"):
        read_labels(path, scene)
    write(tmp_path / "a.prj", CRS.from_epsg(32632).to_wkt())
    check(read_labels(path, scene))


def test_rows_without_a_place_or_a_class_are_counted(tmp_path, scene):
    labels = read_labels(write(tmp_path / "a.csv", TABLES["rows"] + "1,n/a,3,soil\n2,,,soil\n3,0,0,NA\n"), scene)
    check(labels)
    assert "2 row(s) have no coordinates, and are left out; the first is line 39." in labels.notes
    assert "1 feature(s) have no class or no geometry, and are left out." in labels.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN + "about 13.5,52.3,soil", "line 39: 'about 13.5' is not a coordinate"),
        (PLAIN.replace(".", ","), "line 2: 5 values under 3 headings"),
        (PLAIN.replace("soil", '"soil', 1), "line 8: a quote is not closed"),
        (TABLES["rows"] + "1,12,3,soil", "line 39: row 12, column 3 lies outside.*Count from 0"),
        ("lon,lat,class\n", "no row with both coordinates"),
        (table("x,y,class,team", "{x},{y},,{row}"), "Say which field"),
        (PLAIN.partition("\n")[2], "needs a header"),
        (table("lon,lat", "{lon},{lat}"), "no attributes"),
        (table("id,lon,lat", "{n},{lon},{lat}"), "Say which field"),
        ("x,y,class\n10.25,5.25,a\n3.75,8.25,b", "Check the CRS"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, scene, text, message):
    with pytest.raises(UserError, match=message):
        read_labels(write(tmp_path / "a.csv", text), scene)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("45°30'36\"S", -45.51),
        ("45° 30′ 36,0″ N", 45.51),
        ("W 045 30.6", -45.51),
        ("−０.５", -0.5),
        ("4.551E+01", 45.51),
        ("-0:30:00", -0.5),
        ("45.51 E", 45.51),
        ("5 800 000,5", 5_800_000.5),
    ],
)
def test_numbers(cell, value):
    assert number(cell, decimal_marks([cell], whole=False), angle=True) == pytest.approx(value)


def test_a_separator_in_a_row_number_groups_thousands():
    assert number("1,024", decimal_marks(["998", "1,024"], whole=True), angle=False) == 1024


def test_workbooks(tmp_path, scene):
    rows = [
        ["Field survey"],
        [],
        [None, "Lat", "Long", "Class"],
        *([None, p["lat"], p["lon"], p["name"]] for p in points()),
    ]
    book, old = openpyxl.Workbook(), xlwt.Workbook()
    book.active.append(["Read me"])
    sheet, old_sheet = book.create_sheet("May"), old.add_sheet("May")
    for line, row in enumerate(rows):
        sheet.append(row)
        for place, cell in enumerate(row):
            old_sheet.write(line, place, cell)
    sheet["XFD100000"] = "stray"
    book.save(tmp_path / "a.xlsx"), old.save(tmp_path / "a.xls")
    columns = {key: [point[key] for point in points()] for key in ("lat", "lon", "name")}
    pyogrio.raw.write(tmp_path / "a.ods", None, [np.array(cells, object) for cells in columns.values()], list(columns))
    for name in "a.xlsx", "a.xls", "a.ods":
        check(read_labels(tmp_path / name, scene))

    book.create_sheet("June").append(rows[2]), book["June"].append(rows[3])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="sheets May, June"):
        read_labels(tmp_path / "a.xlsx", scene)
    check(read_labels(f"{tmp_path}/a.xlsx:May", scene))


def test_text_with_an_id_for_each_pixel(tmp_path, bare):
    np.savetxt(tmp_path / "a.csv", painted(), delimiter=",")
    np.savetxt(tmp_path / "b.txt", painted(), "%d")
    np.savetxt(
        tmp_path / "c.txt",
        painted(),
        "%d",
        header="ncols 16\nnrows 12\nxllcorner 0\nyllcorner 0\ncellsize 1",
        comments="",
    )
    for name in "a.csv", "b.txt", "c.txt":
        check(read_labels(tmp_path / name, bare), [])


def test_a_note_names_the_spellings_that_are_one_class(tmp_path, scene):
    labels = read_labels(write(tmp_path / "a.csv", TABLES["spellings"]), scene)
    assert "Took 'GRASS' and 'grass' for one class." in labels.notes
