"""`predict` and `evaluate` on many images, and the confidence raster."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal
from rasterio import Affine

from tests.formats import GRID, save_raster
from tests.landscapes import hazy, landscape, trained

CUBE, LABELS = landscape(seed=1)
CORNERS = list(product((0, 12, 24, 36), (0, 24)))


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    model.save("m.hsimodel")


def cut(values, folder="tiles"):
    Path(folder).mkdir(exist_ok=True)
    for top, left in CORNERS:
        grid = GRID @ Affine.translation(left, top)
        save_raster(Path(folder, f"t{top}_{left}.tif"), values[top : top + 12, left : left + 24], transform=grid)


def pasted(folder):
    """Bands × rows × columns."""
    parts = []
    for top, left in CORNERS:
        with rasterio.open(Path(folder, f"t{top}_{left}.tif")) as file:
            assert file.transform == GRID @ Affine.translation(left, top)
            parts.append(file.read())
    return np.block([parts[start : start + 2] for start in range(0, len(parts), 2)])


def test_adjoining_tiles_map_with_no_seam(cli, model):
    cut(CUBE)
    summary = cli("predict", "m.hsimodel", "tiles", "-o", "maps", "--probabilities", "shares", "--json").json
    assert_array_equal(pasted("maps")[0], ids := model.predict(CUBE))
    assert_allclose(pasted("shares").transpose(1, 2, 0), whole := model.predict_proba(CUBE), atol=1e-4)
    assert np.abs(model.predict_proba(CUBE[:12, :24]) - whole[:12, :24]).max() > 0.1  # alone, it would have one
    assert [row["pixels"] for row in summary["classes"]] == np.bincount(ids.ravel())[1:].tolist()
    assert (len(summary["images"]), summary["model"]) == (8, "m.hsimodel") and summary["unfamiliar"] < 0.02
    assert cli("predict", "m.hsimodel", "tiles/t0_*.tif", "-o", "top").code == 0
    assert sorted(path.name for path in Path("top").iterdir()) == ["t0_0.tif", "t0_24.tif"]


def test_a_tile_of_new_ground_or_of_none_is_mapped_and_named_but_one_in_other_units_is_refused(cli):
    cube = CUBE.copy()
    cube[:12, :24], cube[36:, 24:] = CUBE[:12, :24, ::-1] + 0.5, np.nan
    cut(cube)
    shown = cli("predict", "m.hsimodel", "tiles", "-o", "maps", "--confidence", "sure").out
    assert "Mostly unfamiliar: t0_0\n" in shown and "Wholly no-data: t36_24\n" in shown
    confidence, unfamiliar = pasted("sure")
    assert unfamiliar[:12, :24].all() and np.nanmean(unfamiliar[12:]) < 0.02
    assert_array_equal(np.isnan(confidence), pasted("maps")[0] == 0)
    cube[12:24, :24] /= 10
    cut(cube)
    outcome = cli("predict", "m.hsimodel", "tiles", "-o", "other")
    assert "t12_0: " in outcome.err and "units differ" in outcome.err and not Path("other").exists()


def test_a_collection_is_refused_and_adapted_as_one(cli, model):
    cut(hazy(CUBE))
    assert "--adapt" in cli("predict", "m.hsimodel", "tiles", "-o", "maps").err
    assert cli("predict", "m.hsimodel", "tiles", "-o", "maps", "--adapt").err.count("Adapted") == 1
    assert np.mean(pasted("maps")[0] == model.predict(CUBE)) > 0.97


def test_evaluate_pools_its_score_and_lists_each_images(cli, model):
    labels = LABELS.astype("u1")
    labels[:12, :24], labels[36:, :24] = 0, 2
    cut(CUBE), cut(labels, "labels")
    scores, right = cli("evaluate", "m.hsimodel", "tiles", "labels", "--json").json, model.predict(CUBE) == labels
    assert (scores["oa"], scores["pixels"]) == (pytest.approx(right[labels > 0].mean()), 7 * 288)
    each = {image["name"]: image["oa"] for image in scores["images"]}
    assert each.pop("t0_0") is None
    assert each == {f"t{y}_{x}": pytest.approx(right[y : y + 12, x : x + 24].mean()) for y, x in CORNERS[1:]}


@pytest.mark.parametrize(
    ("words", "message"),
    [("-o tiles", "holds inputs"), ("-o map.tif", "name a folder"), ("-o maps --confidence maps", "different names")],
)
def test_outputs_that_do_not_suit_a_folder_are_refused(cli, words, message):
    cut(CUBE)
    assert message in cli("predict", "m.hsimodel", "tiles", *words.split()).err


def test_one_raster_holds_the_confidence_and_the_unfamiliar_ground_and_shares_leave_no_data_out(cli, model):
    cube = CUBE.copy()
    cube[:24], cube[42:] = np.nan, CUBE[42:, :, ::-1] + 0.5
    outcome = cli(
        "predict", "m.hsimodel", save_raster(Path("a.tif"), cube), "-o", "m.tif", "--confidence", "c.tif", "--json"
    )
    with rasterio.open("c.tif") as file:
        assert (file.descriptions, file.transform) == (("confidence", "unfamiliar"), GRID)
        assert_array_equal(file.read(1), model.predict_proba(cube).max(-1))
        assert outcome.json["unfamiliar"] == pytest.approx(np.nanmean(file.read(2))) == pytest.approx(0.25, abs=0.02)
    assert f"{outcome.json['classes'][0]['pixels'] / (24 * 48):.1%}" in outcome.err
    assert "mapped pixels" in outcome.err and "hsitune area" in outcome.err
