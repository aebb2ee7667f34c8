import numpy as np
import pytest
from scipy import ndimage

from hsitune.data.image import Image
from hsitune.kernels.entropy_rate import merge
from hsitune.methods.selectors.shared import superpixels as module
from hsitune.methods.selectors.shared.superpixels import grid_edges, superpixels, thinned
from tests.scenes import generate


def plain_merge(starts, ends, weights, loops, count):
    """Every edge's gain is computed afresh at every step."""

    def f(x):
        return np.where(x > 0, x * np.log2(np.maximum(x, 1e-300)), 0)

    regions, balance = np.arange(len(loops)), None
    while len(np.unique(regions)) > count:
        first, second = loops[starts], loops[ends]
        entropy = f(first) + f(second) - f(first - weights) - f(second - weights) - 2 * f(weights)
        a, b = (np.bincount(regions)[regions[side]] / len(loops) for side in (starts, ends))
        evenness = 1 + f(a) + f(b) - f(a + b)
        balance = balance or 0.5 * count * entropy.max() / evenness[0]
        edge = np.where(regions[starts] == regions[ends], -np.inf, entropy + balance * evenness).argmax()
        regions[regions == regions[ends[edge]]] = regions[starts[edge]]
        loops[[starts[edge], ends[edge]]] -= weights[edge]
    return regions


@pytest.mark.parametrize("count", [2, 9])
def test_the_heap_merges_as_the_plain_loop_does(count):
    starts, ends, weights = grid_edges(np.random.default_rng(0).uniform(0, 12, 120), np.ones((10, 12), bool))
    assert len(weights) == 10 * 11 + 9 * 12 + 2 * 9 * 11
    weights /= 2 * weights.sum()
    loops = np.bincount(starts, weights, 120) + np.bincount(ends, weights, 120)
    ours, plain = (function(starts, ends, weights, loops.copy(), count) for function in (merge, plain_merge))
    assert np.array_equal(ours[:, None] == ours, plain[:, None] == plain)


def test_superpixels_are_connected_and_keep_to_one_field():
    cube, labels = generate((30, 30), ids=(1, 2, 3), noise=0.02)
    regions = superpixels(*thinned(Image.of(cube)), 18).reshape(30, 30)
    assert np.unique(regions).tolist() == list(range(18))
    for region in range(18):
        assert ndimage.label(regions == region, np.ones((3, 3)))[1] == 1
        assert len(np.unique(labels[regions == region])) == 1


def test_thinning_finds_valid_pixels_that_lie_off_the_first_grid(monkeypatch):
    monkeypatch.setattr(module, "MOST_PIXELS", 150)
    valid = np.zeros((40, 40), bool)
    valid[1::2, 1::2] = True
    spectra, _ = thinned(Image(generate()[0], valid))
    assert len(spectra) == 400
