import numpy as np
import pytest
from scipy import ndimage

from hsitune.data.image import Image
from hsitune.methods import registry
from hsitune.methods.storage import dump_method, load_method
from tests.scenes import generate

SETTINGS = [
    ("gaussian", {}),
    ("gaussian", {"sigma": 0.3}),
    ("edge_preserving", {}),
    ("edge_preserving", {"radius": 1}),
    ("edge_preserving", {"radius": 8, "contrast": 9.0}),
]
every_setting = pytest.mark.parametrize(("name", "params"), SETTINGS)


def fitted(name, params, image):
    method = registry.find("filter", name)(**params)
    method.fit(image)
    return method


@every_setting
def test_a_pixel_is_felt_exactly_as_far_as_the_reach(name, params):
    cube = generate(ids=(1,), bands=4)[0]
    method = fitted(name, params, Image.of(cube))
    nudged = cube - 3
    before = method.apply(Image.of(nudged)).values
    nudged[20, 20] += 0.5
    rows, columns = np.nonzero((method.apply(Image.of(nudged)).values != before).any(2))
    assert abs(rows - 20).max() == abs(columns - 20).max() == method.reach


@every_setting
def test_a_tile_equals_the_whole_after_storage(name, params):
    image = Image.of(generate()[0])
    method = fitted(name, params, image)
    reach = method.reach
    tile = load_method(dump_method(method)).apply(Image.of(image.values[: 20 + reach, 15 - reach :]))
    np.testing.assert_allclose(tile.values[:20, reach:], method.apply(image).values[:20, 15:], atol=1e-4)


@every_setting
def test_no_data_is_as_the_edge_and_never_leaks(name, params):
    cube = generate()[0]
    valid = np.zeros(cube.shape[:2], bool)
    valid[4:30, 7:33] = True
    framed = Image(np.where(valid[..., None], cube, np.float32(-1e30)), valid)
    cropped = Image.of(cube[4:30, 7:33])
    found = fitted(name, params, framed).apply(framed).values
    np.testing.assert_allclose(found[4:30, 7:33], fitted(name, params, cropped).apply(cropped).values, atol=1e-4)
    assert np.isfinite(found).all()


@every_setting
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1), (6, 6)])
def test_a_flat_image_stays_flat(name, params, size):
    image = Image.of(np.full((*size, 2), 7.0))
    np.testing.assert_allclose(fitted(name, params, image).apply(image).values, 7, rtol=1e-5)


@pytest.mark.parametrize("name", ["gaussian", "edge_preserving"])
def test_narrowing_takes_one_pixel_at_a_time(name):
    method = registry.find("filter", name)()
    while changes := method.narrower():
        reach, method = method.reach, type(method)(**method.params | changes[0])
        assert method.reach == reach - 1
    assert method.reach == 1


def test_gaussian_agrees_with_scipy():
    image = Image.of(generate()[0])
    blurred, weights = (
        ndimage.gaussian_filter(values, 2, mode="constant", radius=4, axes=(0, 1))
        for values in (image.values, np.ones_like(image.values))
    )
    np.testing.assert_allclose(fitted("gaussian", {"sigma": 2}, image).apply(image).values, blurred / weights, 1e-5)


def test_edge_preserving_removes_noise_and_keeps_edges():
    clean, image = generate(noise=0)[0], Image.of(generate(noise=0.1)[0])
    settings = {"none": {}, "gaussian": {}, "edge_preserving": {"sharpness": 2}}
    errors = {
        name: np.square(fitted(name, params, image).apply(image).values - clean).mean()
        for name, params in settings.items()
    }
    assert errors["edge_preserving"] < min(errors["none"], errors["gaussian"]) / 5
