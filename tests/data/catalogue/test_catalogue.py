"""The catalogue, and everything else that involves an address. The only server is this file's own, on loopback."""

import hashlib
import shutil
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from hsitune.data.catalogue import downloads
from hsitune.data.catalogue.downloads import Download, fetch
from hsitune.data.catalogue.loading import is_fixed_split, load_fixed_split, load_scene
from hsitune.data.catalogue.public_scenes import SCENES
from hsitune.data.formats import gdal
from hsitune.data.label_files.reading import read_labels
from hsitune.data.readers import read_scene
from hsitune.data.scene import Scene
from hsitune.data.source import Source, load_with_masks
from hsitune.errors import UserError
from tests.formats import box, counting, save_geojson, save_mat, save_raster


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and no real address."""
    download = downloads._download

    def guarded(file, path):
        assert all(url.startswith("http://127.0.0.1:") for url in file.urls), file.urls
        download(file, path)

    monkeypatch.setattr(downloads, "_download", guarded)
    monkeypatch.setenv("HSITUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "cache"


@pytest.fixture
def server(tmp_path):
    """Serves `tmp_path` at `url`, and keeps the paths that were `asked` for."""

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            self.server.asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_indian_pines_needs_no_download(cache):
    scene = load_scene("indian_pines")
    assert scene.cube.shape == (145, 145, 200) and len(scene.wavelengths) == 200
    assert np.diff(scene.wavelengths[165:175]) == pytest.approx(9.9, abs=0.1)
    assert (scene.labels.names[9], np.count_nonzero(scene.labels.ids == 9)) == ("Oats", 20)
    assert "Baumgardner" in scene.credit and not cache.exists()


def test_mirrors_are_tried_in_turn_and_the_file_is_kept(tmp_path, server, cache, capsys):
    good = save_mat(tmp_path / "good.mat", cube=counting())
    save_mat(tmp_path / "wrong.mat", cube=counting() + 1)
    file = Download("a.mat", sha256(good), tuple(f"{server.url}/{name}.mat" for name in ("gone", "wrong", "good")))
    assert fetch(file, "scene").read_bytes() == good.read_bytes()
    assert "100%" in capsys.readouterr().err
    assert fetch(file, "scene") == cache / "scene" / "a.mat"
    assert server.asked == ["/gone.mat", "/wrong.mat", "/good.mat"]


def test_a_failed_download_says_which_file_to_put_where(tmp_path, server, cache):
    (tmp_path / "login").write_text("<!doctype html>")
    with pytest.raises(UserError, match=r"HTTP 404.*a web page") as refusal:
        fetch(Download("a.mat", None, (f"{server.url}/gone", f"{server.url}/login")), "scene")
    assert str(cache / "scene" / "a.mat") in str(refusal.value)
    assert not list((cache / "scene").iterdir())


def test_a_scene_behind_a_form_is_placed_by_hand_and_checked(cache):
    with pytest.raises(UserError, match=r"form.*rsidea") as refusal:
        load_scene("longkou")
    placed = cache / "longkou" / "WHU_Hi_LongKou.mat"
    assert str(placed) in str(refusal.value)
    placed.write_bytes(b"mine")
    with pytest.raises(UserError, match="SHA-256"):
        load_scene("longkou")
    assert placed.read_bytes() == b"mine"


def test_a_scene_with_lidar_in_an_archive(tmp_path, server, monkeypatch):
    hsi, lidar = (
        save_mat(tmp_path / "HSI.mat", HSI=counting()),
        save_mat(tmp_path / "LiDAR.mat", LiDAR=counting((6, 7))),
    )
    with zipfile.ZipFile(packed := tmp_path / "all.zip", "w") as archive:
        for path in hsi, lidar:
            archive.write(path, f"folder/{path.name}")
    train, test = np.eye(6, 7) * [1, 2, 1, 2, 1, 2, 1], np.eye(6, 7, 1) * [1, 15, 1, 15, 1, 15, 1]
    save_mat(tmp_path / "gt.mat", houston_gt_tr=train, houston_gt_te=test)
    whole, masks = (
        Download("all.zip", sha256(packed), (f"{server.url}/all.zip",)),
        Download("gt.mat", None, (f"{server.url}/gt.mat",)),
    )
    real = SCENES["houston2013"]
    small = replace(
        real,
        shape=(6, 7, 5),
        cube=(replace(real.cube[0], sha256=sha256(hsi), archive=whole), real.cube[1]),
        lidar=(replace(real.lidar[0], sha256=sha256(lidar), archive=whole), real.lidar[1]),
        split=replace(real.split, train=(masks, real.split.train[1]), test=(masks, real.split.test[1])),
    )
    monkeypatch.setitem(SCENES, "houston2013", small)
    scene = load_scene("houston2013")
    assert_array_equal(scene.lidar[..., 0], counting((6, 7)))
    assert_array_equal(scene.labels.ids, train + test)
    assert scene.labels.names[15] == "Running track"
    assert server.asked == ["/all.zip", "/gt.mat"]


def test_unknown_names():
    assert is_fixed_split("indian_pines", "Hong")
    assert not is_fixed_split("salinas", "hong") and not is_fixed_split(None, "hong")
    with pytest.raises(UserError, match="Did you mean pavia_centre"):
        load_scene("pavia_center")


def test_hongs_split_has_its_own_class_names(shared, cache):
    shutil.copytree(shared / "indian_pines", cache / "indian_pines")
    _, train, test = load_with_masks([Source(scene="indian_pines")], "hong", None)
    assert (np.count_nonzero(train.ids), np.count_nonzero(test.ids)) == (695, 9671)
    usual = load_scene("indian_pines").labels
    for number, name in test.names.items():
        assert usual.names[np.bincount(usual.ids[test.ids == number])[1:].argmax() + 1] == name


@pytest.mark.parametrize(
    ("name", "counts"), [("pavia_university", [3921, 40002]), ("houston2013", [2832, 12197]), ("trento", [819, 29395])]
)
def test_the_real_masks_match_their_pins(shared, cache, name, counts):
    shutil.copytree(shared / name, cache / name)
    masks = load_fixed_split(name, "fixed", Scene(np.broadcast_to(0, SCENES[name].shape)))
    assert [np.count_nonzero(mask.ids) for mask in masks] == counts
    assert list(masks[0].names) == np.unique(masks[0].ids)[1:].tolist()


def test_salinas_a_from_the_cache(shared, cache):
    shutil.copytree(shared / "salinas_a", cache / "salinas_a")
    labels = load_scene("salinas_a").labels
    assert list(labels.names) == [1, 10, 11, 12, 13, 14] and labels.names[11] == "Lettuce romaine 4wk"


def test_no_file_makes_gdal_connect(tmp_path, server, monkeypatch):
    import rasterio

    monkeypatch.delenv("no_proxy")
    monkeypatch.delenv("NO_PROXY", raising=False)
    scene = read_scene(save_raster(tmp_path / "a.tif", counting()))

    def virtual(name, source):
        (tmp_path / name).write_text(
            '<VRTDataset rasterXSize="7" rasterYSize="6"><VRTRasterBand dataType="Int16" band="1"><SimpleSource>'
            f'<SourceFilename relativeToVRT="1">{source}</SourceFilename><SourceBand>2</SourceBand>'
            "</SimpleSource></VRTRasterBand></VRTDataset>"
        )
        return tmp_path / name

    assert_array_equal(read_scene(virtual("local.vrt", "a.tif")).cube, counting()[..., 1:2])
    url = f"{server.url}/a.tif"
    (service := tmp_path / "service.xml").write_text(
        f"<GDAL_WMTS><GetCapabilitiesUrl>{url}</GetCapabilitiesUrl></GDAL_WMTS>"
    )
    remote = [virtual("b.vrt", f"/vsicurl/{url}"), virtual("c.vrt", "b.vrt"), virtual("d.tif", url)]
    for name in url, f"/vsicurl/{url}", service, virtual("e.vrt", service.name), *remote:
        with pytest.raises(UserError):
            read_scene(name)
    linked = save_geojson(
        tmp_path / "a.geojson", [box(0, 0, 2, 2)], [1], crs={"type": "link", "properties": {"href": url}}
    )
    with pytest.raises(UserError, match="link"):
        read_labels(linked, scene)
    # The second line of defence, for an address that the checks above do not see.
    for name in f"/vsicurl/{url}", service:
        with gdal.environment(), pytest.raises(rasterio.errors.RasterioIOError):
            rasterio.open(name)
    assert server.asked == []
