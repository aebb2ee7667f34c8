"""Test sets that the user names, and the rasters of sets."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hsitune
from hsitune.errors import UserError
from hsitune.spec.plan import make_plan
from tests.formats import box, save_raster, save_shapes
from tests.tiles import noise, save_image, save_tiles, spec_of

CUBE, LABELS = noise((36, 54))
EAST = np.broadcast_to(np.arange(54) >= 39, (36, 54))  # which cuts a column of fields


@pytest.fixture
def plots(tmp_path):
    return save_tiles(tmp_path, CUBE, LABELS, 18, spread=9)


@pytest.mark.parametrize("test", [["t_0_0", "t_0_18.tif", "cubes/t_0_36.tif"], "t_0_*", "cubes/t_0_*.tif"])
def test_scenes_are_held_out_by_name_and_the_final_fit_takes_every_label(tmp_path, plots, save_spec, test):
    plan = make_plan(save_spec(spec_of(plots, test=test)))
    split = plan.splits[0]
    assert set(plan.scene.sheets[split.test.rows, split.test.columns]) == {1, 2, 3}
    assert len(plan.training_sets(plan.splits)[0].pixels) == len(split.test) == np.count_nonzero(LABELS) / 2
    assert plan.spec.fits_every_label and not split.nested
    assert not make_plan(save_spec(spec_of(plots, test=test)), ["search.final_fit=train"]).spec.fits_every_label


@pytest.mark.parametrize("kind", ["mask", "polygons", "array"])
def test_the_rest_of_a_field_that_the_test_cuts_is_in_no_set(tmp_path, kind):
    test = EAST
    if kind == "mask":
        test = str(save_raster(tmp_path / "test.tif", EAST.astype(np.uint8) * 255))
    elif kind == "polygons":
        test = str(save_shapes(tmp_path / "test.gpkg", [box(0, 39, 36, 54)]))
    data = save_image(tmp_path, "a", CUBE, LABELS) if kind == "array" else save_tiles(tmp_path, CUBE, LABELS, 18)
    split = make_plan(spec_of(data, test=test)).splits[0]
    assert len(split.test) == np.count_nonzero(LABELS * EAST)
    assert (split.train.columns.max(), split.test.columns.min(), split.within_field) == (35, 39, ())


def test_a_class_of_one_field_is_cut_with_a_gap(tmp_path):
    stripes = np.indices((36, 54))[0] // 12 + 1
    plan = make_plan(spec_of({"cube": CUBE, "labels": stripes}, test=EAST))
    assert (plan.splits[0].train.columns.max(), plan.splits[0].within_field) == (28, (1, 2, 3))


@pytest.mark.parametrize(("test", "message"), [("july", "hsitune evaluate"), ("juli", "Did you mean july")])
def test_what_cannot_be_held_out(tmp_path, test, message):
    save_image(tmp_path, "june", CUBE, LABELS)
    with pytest.raises(UserError, match=message):
        make_plan(spec_of(save_image(tmp_path, "july", CUBE + 1, LABELS), test=test))


def test_masks_cover_several_scenes_and_may_not_share_ground(tmp_path):
    for name, part in (("train", ~EAST), ("test", EAST)):
        (tmp_path / name).mkdir()
        for date in ("june", "july"):
            data = save_image(tmp_path, date, CUBE + (date == "july"))
            save_raster(tmp_path / name / f"{date}_{name}.tif", LABELS * part)
    masks = {"protocol": "masks", "train": str(tmp_path / "train"), "test": str(tmp_path / "test")}
    listed = [{"cube": str(tmp_path / "cubes" / f"{date}.tif")} for date in ("july", "june")]
    in_order = masks | {"test": sorted(map(str, (tmp_path / "test").iterdir()))}
    folder, scenes = make_plan(spec_of({"cube": data["cube"]}, **masks)), make_plan(spec_of(listed, **in_order))
    assert folder.identity == scenes.identity
    assert len(folder.splits[0].test) == 2 * np.count_nonzero(LABELS * EAST)
    save_raster(tmp_path / "test" / "july_test.tif", LABELS)
    (tmp_path / "train" / "july_train.tif").unlink()
    with pytest.raises(UserError, match=r"overlap by .* pixels of ground"):
        make_plan(spec_of(listed, **masks))


def test_check_writes_the_sets_in_place(tmp_path, plots, cli, save_spec):
    spec = save_spec(spec_of(plots))
    assert cli("check", spec, "--sets", tmp_path / "sets.tif", "--json").json["sets"]["values"]["5"] == "fold 5"
    sets = hsitune.read_scene(tmp_path / "sets.tif")
    assert sets.georeference == hsitune.read_scene(tmp_path / "cubes" / "t_0_0.tif").georeference
    assert_array_equal(sets.cube[162:, 324:, 0] > 0, LABELS[18:, 36:] > 0)
    assert len(np.unique(sets.cube[162:, 324:])) == 2

    assert "3 is test" in cli("check", save_spec(spec_of(plots, test="t_0_0")), "--sets", tmp_path / "each").out
    assert_array_equal(hsitune.read_scene(tmp_path / "each" / "t_0_0.tif").cube[..., 0], 3 * (LABELS[:18, :18] > 0))
    for taken in ("labels", "cubes/t_0_0.tif"):
        assert "would overwrite" in cli("check", spec, "--sets", tmp_path / taken).err
