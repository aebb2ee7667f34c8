import select
import socket
import zipfile
from contextlib import suppress

import pytest

from hsitune.data.formats import tables
from hsitune.data.label_files.reading import read_labels
from hsitune.errors import UserError
from tests.formats import save_geojson
from tests.labelled import IN_DEGREES, NAMES, check, kml, roi_xml, table, write, zipped

PLACES = kml({"Places": list(zip(NAMES, IN_DEGREES, strict=True))})


@pytest.mark.parametrize(
    ("name", "member"),
    [("a.zip", "a.shp"), ("a.kmz", "doc.kml"), ("a.xlsx", "xl/sharedStrings.xml"), ("a.ods", "content.xml")],
)
def test_a_small_archive_that_unpacks_to_a_huge_one(tmp_path, scene, monkeypatch, name, member):
    path = zipped(tmp_path / name, {member: bytes(40 << 20)})
    monkeypatch.delattr(zipfile.ZipFile, "open")  # nothing is unpacked
    with pytest.raises(UserError, match="unpacks to 41,943,040 bytes"):
        read_labels(path, scene)


def test_an_archive_in_an_archive(tmp_path, scene):
    inner = zipped(tmp_path / "a.kmz", {"doc.kml": PLACES})
    with pytest.raises(UserError, match=r"binary|not KML"):
        read_labels(zipped(tmp_path / "b.kmz", {"doc.kml": inner.read_bytes()}), scene)


def test_entities_and_cells(tmp_path, scene, monkeypatch):
    for name, text in ("a.kml", PLACES), ("a.xml", roi_xml(IN_DEGREES)):
        with pytest.raises(UserError, match="entities"):
            read_labels(write(tmp_path / name, text.replace("\n", '<!DOCTYPE a [<!ENTITY b "c">]>', 1)), scene)
    monkeypatch.setattr(tables, "CELLS", 100)
    with pytest.raises(UserError, match="over 100 cells"):
        read_labels(write(tmp_path / "a.csv", table("x,y,class", "{x},{y},{name}")), scene)


def test_no_link_is_followed(tmp_path, scene):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a"
        link = f"<NetworkLink><Link><href>{url}.kml</href></Link></NetworkLink></Document>"
        linked = PLACES.replace("</Document>", link).replace(
            "</name><Poly", f"</name><styleUrl>{url}#b</styleUrl><Poly"
        )
        check(read_labels(write(tmp_path / "a.kml", linked), scene))
        layer = f'<OGRVRTLayer name="a"><SrcDataSource>{url}.json</SrcDataSource></OGRVRTLayer>'
        schema = f"{url} {url}?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=a"
        paths = [
            write(tmp_path / "a.gpx", f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>"),
            write(tmp_path / "b.gml", f"<OGRWFSDataSource><URL>{url}</URL></OGRWFSDataSource>"),
            write(
                tmp_path / "c.gml",
                f'<FeatureCollection xmlns:gml="http://www.opengis.net/gml" xsi:schemaLocation="{schema}"/>',
            ),
            save_geojson(tmp_path / "d.json", IN_DEGREES, NAMES, crs={"type": "link", "properties": {"href": url}}),
            save_geojson(tmp_path / "e.json", IN_DEGREES, NAMES, crs={"type": "name", "properties": {"name": url}}),
            write(tmp_path / "f.xml", roi_xml(IN_DEGREES, url)),
            (tmp_path / "d.json").with_name("g.dxf"),
        ]
        paths[-1].write_bytes(paths[3].read_bytes())
        for path in paths:
            with suppress(UserError):
                read_labels(path, scene)
            assert not select.select([server], [], [], 0)[0], path.name
