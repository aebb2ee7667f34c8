import numpy as np
import pytest

from hsitune.kernels.smoothing import smooth, smooth_reference


@pytest.mark.parametrize("guides", [0, 3])
@pytest.mark.parametrize("size", [(37, 45), (2, 3)])
def test_the_kernel_agrees_with_its_reference(guides, size):
    rng = np.random.default_rng(0)
    values, guide = (rng.normal(size=(*size, count)).astype(np.float32) for count in (5, guides))
    arguments = values, guide, rng.random(size) > 0.2, [(rng.random(7) + 0.1, 0.3), (np.ones(3), 2.0)]
    np.testing.assert_allclose(smooth(*arguments), smooth_reference(*arguments), atol=1e-4)
