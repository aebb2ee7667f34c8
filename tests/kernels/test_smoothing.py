import numpy as np
import pytest

from hsitune.kernels import smoothing
from hsitune.kernels.smoothing import open_links, smooth, smooth_reference


@pytest.mark.parametrize("size", [(37, 75), (2, 3), (1, 5), (5, 1)])
def test_the_kernel_agrees_with_its_reference(size, monkeypatch):
    monkeypatch.setattr(smoothing, "WORKING_VALUES", 4000)  # the largest size then goes 16 bands at a time
    rng = np.random.default_rng(0)
    values = rng.normal(size=(*size, 37)).astype(np.float32)
    links = open_links(rng.random(size) > 0.1) * rng.random((2, *size), np.float32)
    arguments = values, links, [rng.random(7), np.ones(4), np.ones(1)]
    np.testing.assert_allclose(smooth(*arguments), smooth_reference(*arguments), atol=1e-5)
