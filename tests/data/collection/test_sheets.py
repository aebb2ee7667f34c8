"""A window sees the tiles that adjoin its own, and no other image."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsitune.data import lazy, windows
from hsitune.data.collection import atlas
from hsitune.data.collection.mosaic import Mosaics
from hsitune.data.image import Image
from hsitune.data.patches import Patches
from hsitune.data.source import Source, images_of, load_images, load_sources
from hsitune.spec.plan import make_plan
from tests.fitted import fit_model
from tests.tiles import noise, save_image, save_tiles, spec_of

CUBE, LABELS = noise((36, 36))


def patches(image, pixels, side):
    cutter = Patches(image.values, image.valid, side, sheets=image.sheets)
    return cutter.cut(cutter.corners(pixels.rows, pixels.columns)).numpy()


@pytest.mark.parametrize("large", [False, True])
def test_patches_and_filters_of_separate_images_are_those_of_each_alone(tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr(windows, "WHOLE_BYTES", 0)
        monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", 10_000)
    plan = make_plan(spec_of(save_tiles(tmp_path, CUBE, LABELS, 12, spread=9)))
    (data,), train = plan.training_sets(plan.splits), plan.splits[0].train
    assert plan.scene.size == (38, 38)

    def spread(image):
        return image.with_values(np.broadcast_to(image.values.max((0, 1)), image.values.shape))

    cut, brightest = patches(data.image, data.pixels, 5), data.image.sheetwise(spread).values
    for part in plan.scene.images:
        own = plan.scene.sheets[train.rows, train.columns] == plan.scene.sheets[part.rows, part.columns][0, 0]
        alone, inside = Image.of(plan.scene.cube[part.rows, part.columns]), train[own]
        inside = replace(inside, rows=inside.rows - part.rows.start, columns=inside.columns - part.columns.start)
        assert_array_equal(cut[own], patches(alone, inside, 5))
        assert (brightest[data.pixels.rows[own], data.pixels.columns[own]] == alone.values.max((0, 1))).all()


def test_a_network_maps_each_image_of_a_study_as_it_would_alone(tmp_path):
    spec = spec_of(save_tiles(tmp_path, CUBE, LABELS, 12, spread=9)) | {"space": {"model": "cnn"}}
    plan = make_plan(spec)
    model = fit_model(plan, {"model": "cnn", "model.patch": 7, "model.epochs": 1})
    together, part = model.predict_proba(plan.scene), plan.scene.images[4]
    assert_allclose(together[part.rows, part.columns], model.predict_proba(CUBE[12:24, 12:24]), atol=1e-5)


def test_a_tile_is_grown_by_its_neighbours_of_the_same_date(tmp_path):
    for left in (0, 12, 24):
        for date, gain in (("june", 1), ("july", 2))[left == 24 :]:
            data = save_image(tmp_path, f"{left}_{date}", gain * CUBE[:, left : left + 12], at=(0, left))
    scenes = load_images(images_of(Source(cube=data["cube"])))
    mosaics, names = Mosaics(scenes), [scene.name for scene in scenes]
    for name, expected in (("12_july", 2 * CUBE[:, 9:27]), ("12_june", CUBE[:, 9:24])):
        grown, own = mosaics.around(names.index(name), 3)
        assert_array_equal(grown.cube[:, :], expected)
        assert own == np.s_[0:36, 3:15]


def test_a_border_of_no_data_hides_no_other_tile(tmp_path):
    west, east = CUBE[:, :24].copy(), CUBE[:, 12:].copy()
    west[:, 20:] = east[:, :4] = np.nan
    save_image(tmp_path, "a", west)
    scene = load_sources([Source(cube=save_image(tmp_path, "b", east, at=(0, 12))["cube"])])
    assert_array_equal(scene.measured(), CUBE)


def test_a_corridor_of_tiles_takes_no_more_room_than_a_few_times_its_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr(atlas, "SPARE_PIXELS", 0)
    for step in range(16):
        data = save_image(tmp_path, f"t{step}", *noise((12, 12), seed=step), at=(12 * step, 12 * step))
    scene = load_sources([Source(**data)])
    assert np.prod(scene.size) < 3 * scene.pixels
    corners = scene.labels.ground.at(*np.transpose([(part.rows.start, part.columns.start) for part in scene.images]))
    assert (np.diff(corners, axis=0) == 12).all()
