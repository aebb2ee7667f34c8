"""Class 0 and names in any script, from the labels to every output."""

import re

import numpy as np
import pytest
import rasterio

import hsitune
from hsitune.data.colours import class_colours
from hsitune.data.labels import class_sizes, map_nodata
from hsitune.data.source import Source, load_sources
from hsitune.mapping.files import Legend, write_map
from hsitune.report.html.section import coloured
from hsitune.study.preview import read_preview
from hsitune.workspace import Workspace
from tests.formats import save_raster
from tests.scenes import generate, write_scene

LONGEST_NAME = "田" * 80


def test_class_zero_reaches_every_output(cli, ray_session, workspace, tmp_path, monkeypatch, save_spec):
    monkeypatch.chdir(tmp_path)
    cube, truth = generate((60, 60), ids=(0, 1, 2), noise=0.05)
    cube[:2], labels = np.nan, np.where(np.arange(60) < 55, truth, 255).astype("u1")
    save_raster("cube.tif", cube), save_raster("labels.tif", labels, nodata=255)
    data = {"cube": "cube.tif", "labels": "labels.tif", "classes": ["grass", "soil", "water"]}
    spec = {"name": LONGEST_NAME, "data": data, "split": {"gap": 2}, "space": {"model": "knn"}}
    spec = save_spec(spec | {"search": {"trials": 1}})
    sizes = np.bincount(labels[2:].ravel())[:3].tolist()
    rows = cli("check", spec, "--json").json["classes"]
    assert [(row["id"], row["labelled"]) for row in rows] == list(enumerate(sizes))

    test = cli("run", spec, "--json").json["test"]
    assert [test["classes"][0][key] for key in ("id", "name", "recall")] == [0, "grass", 1]
    preview = read_preview(Workspace().study_folders()[0])
    picture = coloured(preview.labels, preview.colours)
    assert picture[[5, 0], 5].tolist() == [preview.colours[0], [255, 255, 255]]
    assert cli("report", LONGEST_NAME, "-o", "report.html").code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "0 grass" in page and "2147483648" not in re.sub(r"base64,[^\"]*", "", page)

    expected = np.where(np.arange(60)[:, None] < 2, 255, truth)
    np.testing.assert_array_equal(hsitune.load(LONGEST_NAME).predict(cube), expected)
    for name in "map.tif", "map.img":
        summary = cli("predict", LONGEST_NAME, "cube.tif", "-o", name, "--json").json
        assert (summary["classes"][0]["pixels"], summary["nodata"]) == (np.sum(expected == 0), 120)
        with rasterio.open(name) as file:
            assert file.nodata == 255
            np.testing.assert_array_equal(file.read(1), expected)
        again = load_sources([Source(cube="cube.tif", labels=name)]).labels
        assert (again.names[0], class_sizes(again.ids)[0]) == ("grass", np.sum(expected == 0))
    scores = cli("evaluate", LONGEST_NAME, "cube.tif", "labels.tif", "--json").json
    assert (scores["oa"], [row["pixels"] for row in scores["classes"]]) == (1, sizes)


@pytest.mark.parametrize(("ids", "nodata"), [((1, 255), 0), ((0, 254), 255), ((0, 255), 65535), ((0, 70000), -1)])
def test_a_map_declares_a_value_that_is_no_class(tmp_path, ids, nodata):
    legend = Legend(class_colours(ids), {})
    write_map(tmp_path / "a.tif", np.array([[*ids, map_nodata(ids)]], legend.dtype), legend, None)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.nodata, file.read(1).tolist()) == (nodata, [[*ids, nodata]])


@pytest.mark.filterwarnings("error")  # matplotlib warns of each letter that no font has
def test_the_png_legend_has_every_script(tmp_path):
    names = ["草地", "はたけ", "잔디", "หญ้า", "घास", "ঘাস", "புல்", "عشب", "דשא", "трава", "ሣር", "ბალახი", "cỏ"]
    legend = Legend(class_colours(range(len(names))), dict(enumerate(names)))
    write_map(tmp_path / "a.png", np.arange(len(names), dtype="u1")[None], legend, None)


@pytest.mark.parametrize(("name", "code"), [("गेहूँ के खेत", 0), ("ข้าวโพด", 0), (LONGEST_NAME + "田", 2), ("a\x1bb", 2)])
def test_study_names(cli, tmp_path, save_spec, name, code):
    assert cli("check", save_spec(write_scene(tmp_path) | {"name": name})).code == code
