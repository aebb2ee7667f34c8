"""The FCN's pass over a whole block gives what its patches give."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from hsitune.data.image import Image, Pixels
from hsitune.methods.networks.base import Network
from hsitune.methods.networks.fcn import BLOCK, FCN
from hsitune.training.context import Context

ROWS, COLUMNS = 23, BLOCK + 9


@pytest.fixture(scope="module")
def image():
    """Two sheets that touch, with LiDAR and scattered no-data."""
    rng = np.random.default_rng(0)
    values, lidar = (rng.normal(size=(ROWS, COLUMNS, channels)).astype(np.float32) for channels in (5, 1))
    values.flags.writeable = False  # as in a worker
    return Image(values, rng.random((ROWS, COLUMNS)) > 0.2, lidar, 1 + (np.indices((ROWS, COLUMNS))[1] >= 30))


def fitted(image, patch):
    model, (rows, columns) = FCN(patch=patch, width=8, epochs=3, lr=0.03), image.sample(64)
    list(model.fit(image, Pixels(rows, columns, rows % 3), 3, Context()))
    return model


@pytest.mark.parametrize("patch", [1, 2, 6, 9, 31])
def test_a_map_is_that_of_the_patches(image, patch):
    model, pixels = fitted(image, patch), image.sample()
    order = np.random.default_rng(0).permutation(len(pixels[0]))
    rows, columns = (places[order] for places in pixels)
    expected = Network.predict(model, image, rows, columns)
    assert np.ptp(expected, axis=0).min() > 0.05
    np.testing.assert_allclose(model.predict(image, rows, columns), expected, atol=1e-5)


def test_a_tile_with_its_margin_is_mapped_as_in_the_whole_scene(image):
    model, (rows, columns) = fitted(image, 9), image.sample()
    inside, box = (rows >= 10) & (columns >= 25) & (columns < 50), np.s_[6:, 21:54]
    tile = Image(image.values[box], image.valid[box], image.lidar[box], image.sheets[box])
    found = model.predict(tile, rows[inside] - 6, columns[inside] - 21)
    np.testing.assert_allclose(found, model.predict(image, rows, columns)[inside], atol=1e-5)


def test_no_data_and_other_sheets_do_not_reach_a_pixel(image):
    model, own = fitted(image, 9), image.valid & (image.sheets == 1)
    altered = image.with_values(np.where(own[..., None], image.values, 1e6))
    np.testing.assert_array_equal(model.predict(altered, *np.nonzero(own)), model.predict(image, *np.nonzero(own)))


@pytest.mark.parametrize(("wanted", "most"), [(None, 2 * ROWS * COLUMNS), (5, 5 * 81)])
def test_the_work_goes_with_the_scene_or_with_a_few_patches(image, wanted, most):
    model, seen = fitted(image := replace(image, sheets=None), 9), []
    model.module.features.register_forward_hook(lambda _, inputs, output: seen.append(torch.numel(output[:, 0])))
    model.predict(image, *image.sample(wanted))
    assert 0 < sum(seen) <= most
