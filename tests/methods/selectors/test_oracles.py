"""Results that the authors' code, or Spectral Python, gives on the 200-band Indian Pines cube."""

import numpy as np
import pytest

from hsitune.data.catalogue.loading import load_scene
from hsitune.data.image import Image
from hsitune.errors import UserError
from hsitune.methods import registry
from hsitune.methods.selectors import asps, darecnet_bs, ocf
from hsitune.methods.selectors.shared.band_statistics import (
    band_entropy,
    best_of_each,
    column_distances,
    exact_spectra,
    unit_range,
)
from hsitune.methods.storage import dump_method, load_method
from hsitune.training.context import Context

GRID = (np.arange(145)[:, None] * 12 // 145 * 12 + np.arange(145) * 12 // 145).ravel()  # stands in for superpixels


@pytest.fixture(scope="module")
def pines():
    return Image.of(np.asarray(load_scene("indian_pines").cube[:, :]))


@pytest.fixture(scope="module")
def scaled(pines):
    return unit_range(exact_spectra(pines))


def fitted(name, image, **params):
    method = registry.find("reduce", name)(**params)
    method.fit(image, None, Context())
    return method


def best(scores, count):
    return np.argsort(-scores, kind="stable")[:count].tolist()


def test_the_cube_is_the_one_that_the_oracles_describe(pines):
    assert (pines.values.min(), pines.values.max(), pines.values.sum(dtype=np.float64)) == (955, 9604, 11_153_296_207)
    assert pines.values[0, 0, :3].tolist() == [3172, 4142, 4506]


def test_band_entropy(scaled):
    assert best(band_entropy(scaled), 10) == [41, 40, 42, 43, 38, 47, 48, 49, 50, 51]


@pytest.mark.parametrize(
    ("name", "params", "ranking"),
    [
        ("mvpca", {}, [28, 27, 25, 26, 24, 29, 23, 22, 31, 41, 21, 32, 30, 40, 20]),
        ("mvpca", {"scaling": "minmax"}, [107, 109, 111, 30, 28, 29, 105, 110, 27, 108, 112, 26, 113, 25, 114]),
        ("efdpc", {}, [166, 123, 66, 191, 91]),
        ("efdpc", {}, [166, 123, 66, 151, 91, 49, 136, 178, 117, 133]),
        ("efdpc", {}, [166, 123, 66, 151, 91, 49, 136, 178, 117, 133, 141, 79, 108, 104, 106]),
        ("asps", {}, [28, 106, 117, 137, 185]),
        ("asps", {"pick": "entropy"}, [30, 41, 115, 118, 139]),
        ("asps", {"pick": "entropy"}, [20, 30, 41, 50, 53, 54, 99, 110, 115, 131, 153, 160, 167, 175, 184]),
    ],
)
def test_picks(pines, name, params, ranking):
    assert fitted(name, pines, n_bands=len(ranking), **params).ranking_[: len(ranking)].tolist() == ranking


@pytest.mark.parametrize(
    ("variant", "five", "fifteen"),
    [
        ("trc_fdpc", [7, 49, 66, 127, 172], [7, 15, 27, 29, 42, 49, 66, 76, 91, 117, 127, 140, 141, 172, 199]),
        ("nc_mvpca", [28, 41, 56, 116, 160], [16, 28, 41, 47, 56, 113, 116, 121, 131, 153, 160, 165, 175, 184, 193]),
        ("nc_ie", [28, 41, 53, 116, 159], [16, 28, 41, 47, 53, 113, 116, 121, 131, 140, 159, 165, 175, 184, 193]),
    ],
)
def test_ocf_gives_both_counts_from_one_fit(pines, variant, five, fifteen):
    selector = fitted("ocf", pines, n_bands=5, variant=variant)
    assert selector.selected.tolist() == five
    assert load_method(dump_method(selector), n_bands=15).selected.tolist() == fifteen


def test_ocf_with_the_released_fault_gives_the_released_bands(pines, monkeypatch):
    right = ocf.top_rank_costs
    monkeypatch.setattr(
        ocf, "top_rank_costs", lambda similarity, scores: right(similarity, np.array(best(scores, 200)))
    )
    selector = fitted("ocf", pines, n_bands=5)
    picks = [best_of_each(ocf.cheapest_segments(selector.costs_, n, np.maximum), selector.scores_) for n in (5, 15)]
    assert picks[0].tolist() == [7, 47, 106, 127, 172]
    assert picks[1].tolist() == [7, 23, 27, 36, 42, 46, 49, 66, 106, 108, 127, 129, 136, 141, 172]


def test_asps_segments(pines):
    spectra = exact_spectra(pines)
    distances = np.sqrt(column_distances(spectra / spectra.max(0)))
    assert asps.segment_ends(distances, 5).tolist() == [34, 112, 117, 138, 199]
    fifteen = [24, 34, 49, 52, 53, 80, 101, 110, 130, 142, 157, 166, 174, 183, 199]
    assert asps.segment_ends(distances, 15).tolist() == fifteen


def test_sopsrl_on_one_chunk(scaled):
    scores = registry.find("reduce", "sopsrl")().chunk_scores(scaled[::211, ::4], np.zeros(50))
    assert [4 * band for band in best(scores, 5)] == [8, 4, 40, 20, 48]
    assert scores.max() == pytest.approx(1.1914, abs=1e-4)


def test_grsc_on_the_grid(scaled):
    selector = registry.find("reduce", "grsc")(n_bands=5)
    selector.summarise_regions(scaled, GRID, Context())
    assert sorted(selector.choose()) == [28, 35, 41, 116, 159]


def test_s4p_on_the_grid(scaled):
    scores = registry.find("reduce", "s4p")().score_regions(scaled, GRID, Context())
    assert best(scores, 10) == [56, 182, 33, 148, 40, 149, 89, 199, 28, 41]


def test_s4p_reports_a_collapse(scaled):
    with pytest.raises(UserError, match="sparsity of 100 leaves no band"):
        registry.find("reduce", "s4p")(sparsity=100).score_regions(scaled, GRID, Context())


@pytest.mark.parametrize(
    ("name", "bands", "count"),
    [
        ("bsnet_conv", 200, 591_584),
        ("bsnet_conv", 220, 631_344),
        ("bsnet_fc", 200, 154_416),
        ("bsnet_fc", 220, 164_776),
        ("darecnet_bs", 200, 200_978),
    ],
)
def test_parameter_counts(name, bands, count):
    build = darecnet_bs.DARecNetModule if name == "darecnet_bs" else registry.find("reduce", name)().build
    assert sum(weight.numel() for weight in build(bands).parameters()) == count


def test_mnf(pines):
    mnf = fitted("mnf", pines)
    assert mnf.eigenvalues_[:5] == pytest.approx([17.71899, 7.93112, 7.12209, 5.89382, 5.04810], abs=1e-5)
    assert mnf.eigenvalues_[-1] == pytest.approx(0.80545, abs=1e-5)
    assert [np.count_nonzero(mnf.eigenvalues_ >= 1 + snr) for snr in (1, 5, 10)] == [13, 3, 1]
    assert np.cov(mnf.transform(pines.spectra()).T) == pytest.approx(np.diag(mnf.eigenvalues_[:30]), abs=1e-3)
    for count, change in ((10, 132.582), (30, 86.569), (200, 0)):
        denoised = load_method(dump_method(mnf), n_bands=count, mode="denoise").apply(pines)
        assert np.sqrt(np.square(denoised.values - pines.values).mean(dtype=np.float64)) == pytest.approx(
            change, abs=2e-3
        )
