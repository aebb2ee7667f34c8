import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsitune.data.image import Image
from hsitune.methods.base import Shape
from hsitune.methods.filters.multiscale import Multiscale
from hsitune.methods.reducers.derivative import Derivative
from hsitune.methods.reducers.mixed import Mixed
from hsitune.methods.reducers.normalised import Normalised
from hsitune.training.context import Context
from tests.scenes import generate


@pytest.mark.parametrize(
    ("reducer", "change"),
    [
        (Normalised(n_bands=4), lambda spectra: 0.3 * spectra),
        (Normalised(n_bands=4, basis="mnf"), lambda spectra: 0.3 * spectra),
        (Derivative(n_bands=4), lambda spectra: spectra + 2),
    ],
)
def test_shade_or_haze_leaves_the_components_as_they_are(reducer, change):
    image = Image.of(generate()[0])
    reducer.fit(image, None, Context())
    found = reducer.transform(image.spectra())
    assert_allclose(reducer.transform(change(image.spectra())), found, atol=1e-3 * found.std())


def test_the_three_views_of_mixed_weigh_the_same():
    image, reducer = Image.of(generate()[0]), Mixed(n_bands=12)
    reducer.fit(image, None, Context())
    assert_allclose(np.add.reduceat(reducer.transform(image.spectra()).std(0), [0, 2, 5]), 1, rtol=1e-3)


def test_multiscale_keeps_the_bands_beside_ever_smoother_copies():
    image, stacker = Image.of(np.random.default_rng(0).normal(size=(40, 40, 5))), Multiscale(radius=9)
    stacker.fit(image)
    stack = stacker.apply(image).values.reshape(40, 40, 4, 5)
    assert stacker.radii == [1, 3, 9]
    assert_array_equal(stack[:, :, 0], image.values)
    assert (np.diff(stack.std((0, 1, 3))) < 0).all()


def test_a_stack_too_large_to_hold_has_fewer_scales_or_is_refused():
    assert Multiscale().defaults_for(Shape(40, 2, pixels=1_000_000)) == {"scales": 1}
    assert "too many to hold" in Multiscale(scales=1).problem(Shape(200, 2, pixels=1_000_000))
