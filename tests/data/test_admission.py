"""Which scenes a model refuses, and what the remedies do."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsitune.data.scene import Georeference, Scene
from hsitune.errors import UserError
from hsitune.tracking.pyfunc import Served
from tests.formats import UTM
from tests.landscapes import CENTRES, CROP, FOREST, SOIL, WATER, hazy, landscape, trained

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CUBE, LABELS = landscape(seed=1)
ROOF = 0.5 + 0.3 * np.cos(np.linspace(0, 9, len(CENTRES)))


@pytest.fixture(scope="module")
def model():
    return trained()


@pytest.mark.parametrize("factor", [1e-4, 0.1, 0.2, 10, 100])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:12, :12], np.s_[:12, 36:]], ids=["all", "water", "forest"])
def test_other_units_are_refused_with_the_gain_that_maps_them(model, factor, part):
    cube = CUBE[part] * np.float32(factor)
    with pytest.raises(UserError, match=r"units differ.*--adapt.*--force") as refusal:
        model.predict(cube)
    gain = float(str(refusal.value).split("--gain ")[1].split(",")[0])
    assert gain * factor == pytest.approx(1, rel=0.1)
    assert np.mean(model.predict(cube, gain=gain) == model.predict(CUBE[part])) > 0.97


def test_the_served_model_refuses_too_and_takes_the_remedies(model):
    with pytest.raises(UserError, match="--gain 10,"):
        Served(model).predict(CUBE / 10)
    for params in ({"gain": 10.0}, {"adapt": True}):
        assert np.mean(Served(model).predict(CUBE / 10, params) == model.predict(CUBE)) > 0.99
    with pytest.warns(UserWarning, match="unlike"):
        assert np.mean(Served(model).predict(CUBE / 10, {"force": True}) == LABELS) < 0.6


@pytest.mark.parametrize(
    ("cube", "cause"),
    [
        (hazy(CUBE), "gain and haze differ"),
        (CUBE[..., ::-1], "reverse order"),
        (np.random.default_rng(0).permutation(CUBE, axis=2), "another place or sensor"),
    ],
)
def test_a_refusal_names_the_likely_cause(model, cube, cause):
    with pytest.raises(UserError, match=cause):
        model.predict_proba(cube)


def test_one_class_is_familiar_and_new_ground_is_counted_and_located(model):
    for label in model.classes:
        assert model.admit(CUBE[label == LABELS][None]).unfamiliar < 0.02
    cube = CUBE.copy()
    cube[:12] += ROOF
    admission = model.admit(cube)
    assert admission.unfamiliar == pytest.approx(0.25, abs=0.02) and not admission.notes
    (tile,) = model.tiles(admission.scene)
    strange = model.unfamiliarity(tile).reshape(48, 48) > 1
    assert strange[:12].all() and strange[12:].mean() < 0.02


def test_a_crop_of_new_ground_is_mapped_with_a_warning(model):
    with pytest.warns(UserWarning, match="of the pixels are unlike"):
        assert model.predict(CUBE[:12, 12:24] + ROOF.astype(np.float32) / 10).all()


def test_a_model_with_no_record_maps_as_it_did(model):
    plain = replace(model, appearance=None)
    assert plain.admit(CUBE / 10).unfamiliar is None
    assert_array_equal(plain.predict(CUBE / 10), model.predict(CUBE / 10, force=True))
    with pytest.raises(UserError, match="no record"):
        plain.predict(CUBE, adapt=True)


@pytest.mark.parametrize("shares", [[1, 2, 3, 4], [SOIL, SOIL, SOIL, FOREST], [WATER, WATER, WATER, CROP]])
def test_adapting_mends_a_hazy_map_whatever_the_shares_and_leaves_a_clear_scene_alone(model, shares):
    cube, _ = landscape(2, labels=np.tile(np.repeat(shares, 12), (48, 1)))
    lost = np.mean(model.predict(hazy(cube), force=True) != model.predict(cube))
    assert np.mean(model.predict(hazy(cube), adapt=True) != model.predict(cube)) < lost / 2
    assert_array_equal(model.predict_proba(cube, adapt=True), model.predict_proba(cube))


def test_adapting_holds_on_a_file_that_states_units_to_a_model_whose_file_did_not(model):
    scene = Scene(np.round(hazy(CUBE) * 10_000 + 1000), CENTRES, scale=1e-4, offset=-0.1)
    assert np.mean(model.predict(scene, adapt=True) == model.predict(CUBE)) > 0.97


@pytest.mark.parametrize(
    "centres",
    [np.add(CENTRES, 3.5), np.arange(380, 1100, 4), np.arange(396, 1010, 17), np.r_[700:1001:7, 398:720:6]],
    ids=["shifted", "finer", "coarser", "two detectors"],
)
def test_another_sensor_is_resampled(model, centres):
    ours, theirs = (landscape(1, each, noise=0)[0] for each in (CENTRES, centres))
    theirs[:2] = -9999
    admission = model.admit(scene := Scene(theirs * 100, tuple(centres.astype(float)), nodata=-999_900, scale=0.01))
    assert "Resampled" in admission.notes[0]
    assert_allclose(admission.scene.physical()[2:], ours[2:], atol=0.012)
    assert np.mean(model.predict(scene)[4:] == model.predict(ours)[4:]) > 0.99
    assert not model.predict(scene)[:2].any()


def test_a_band_is_averaged_over_its_stated_width(model):
    nm = np.arange(300.0, 1100)
    line = np.tile(1 + np.exp(-4 * np.log(2) * ((nm - 700) / 12) ** 2), (2, 2, 1))
    wide = replace(model, sensor=replace(model.sensor, fwhm=(16.0,) * len(CENTRES)), appearance=None)
    found = wide.admit(Scene(line, tuple(nm))).scene.physical()[0, 0]
    assert_allclose(found, 1 + 12 / 20 * np.exp(-4 * np.log(2) * ((np.array(CENTRES) - 700) / 20) ** 2), atol=0.01)


def test_a_file_of_the_good_bands_alone_gives_the_same_map():
    model, good = trained(Scene(landscape()[0], CENTRES, bad_bands=(0, 20, 21, 22))), np.r_[1:20, 23:60]
    for cube in (Scene(CUBE[..., good], tuple(np.array(CENTRES)[good])), CUBE[..., good]):
        assert_array_equal(model.predict_proba(cube), model.predict_proba(CUBE))


def test_a_sensor_that_lacks_bands_is_refused_with_both_ranges(model):
    with pytest.raises(UserError, match=r"30 of the 60 .* 700 to 990 nm.* 400 to 690 nm.* 400 to 990 nm"):
        model.predict(Scene(CUBE[..., :30], CENTRES[:30]), force=True)
    with pytest.raises(UserError, match="does not cover"):
        model.predict(Scene(CUBE[..., ::9], CENTRES[::9]))
    empty = np.where((np.arange(60) // 10 == 3), np.nan, CUBE)
    with pytest.raises(UserError, match="at 7"):
        model.predict(Scene(empty, tuple(np.add(CENTRES, 4))))


def test_another_pixel_size_is_mentioned():
    def at(metres):
        return Scene(landscape()[0], georeference=Georeference(UTM, (metres, 0, 0, 0, -metres, 0)))

    model = trained(at(9))
    assert not model.admit(at(10)).notes
    assert "30 m, and the model was trained at 9 m" in model.admit(at(30)).notes[0]
