"""Physical values, and fill that no file declares."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hsitune.data.collection.atlas import Atlas
from hsitune.data.describe import describe
from hsitune.data.readers import read_lidar, read_scene
from hsitune.data.scene import Scene
from hsitune.data.source import Source, load_sources
from hsitune.data.survey import survey
from hsitune.errors import UserError
from hsitune.pipeline.model import Model
from hsitune.spec.plan import make_plan
from hsitune.tracking.pyfunc import Served
from tests.fitted import accuracy, fit_model
from tests.formats import counting, save_envi, save_npy, save_raster
from tests.scenes import generate, write_scene

GAINS = np.linspace(1, 3, 12) * 1e-3


def save_scaled(path, physical, scale, offset):
    def edit(file):
        file.scales, file.offsets = (np.broadcast_to(each, file.count).tolist() for each in (scale, offset))

    return save_raster(path, np.round((physical - offset) / scale).astype("i4"), edit=edit)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Trained on a file with a gain for each band, and an offset."""
    spec = write_scene(tmp_path)
    spec["data"]["cube"] = str(save_scaled(tmp_path / "old.tif", generate()[0], GAINS, -2))
    files = fit_model(make_plan(spec), {"model": "svm"}).to_files()
    monkeypatch.setattr("hsitune.tracking.registry.load", lambda *_: Model.from_files(files))
    monkeypatch.chdir(tmp_path)
    return Model.from_files(files)


def test_the_same_ground_scores_the_same_however_it_is_stored(cli, model, tmp_path):
    cube, stored = generate()[0], read_scene("old.tif").cube
    for words in (
        ["old.tif"],
        [save_scaled(tmp_path / "new.tif", cube, 1e-4, 3)],
        [save_envi(tmp_path / "a.img", cube * 100 + 200, extra="data gain values={0.01}\ndata offset values={-2}")],
        [save_raster(tmp_path / "physical.tif", cube)],
        [save_npy(tmp_path / "stored.npy", stored)],
        [save_npy(tmp_path / "other.npy", stored * 1000), "--gain", 0.001],
    ):
        assert cli("evaluate", "m", words[0], "labels.npy", *words[1:], "--json").json["oa"] == 1, words
    assert "taken to hold physical values" in cli("predict", "m", "physical.tif", "-o", "map.npy").err
    assert "--gain 0.001" in cli("predict", "m", "other.npy", "-o", "map.npy").err
    assert "units differ" in cli("predict", "m", save_npy(tmp_path / "dim.npy", cube / 100), "-o", "map.npy").err
    shown = cli("inspect", "old.tif").out
    assert "0.001 to 0.003, by band" in shown and "Offset          -2" in shown


def test_a_bare_array_is_in_the_training_files_stored_units(model):
    scene = read_scene("old.tif")
    assert_array_equal(model.predict_proba(scene.cube), model.predict_proba(scene))
    assert_array_equal(Served(model).predict(scene.cube.astype(np.float32)), generate()[1])
    darker = np.full_like(scene.cube, 3) + scene.cube % 2  # as bright as physical values, and still not taken for them
    with pytest.warns(UserWarning, match="unlike"):
        assert_array_equal(*(model.predict_proba(cube, force=True) for cube in (darker, replace(scene, cube=darker))))


def test_scenes_that_are_stored_differently_are_read_alike(tmp_path):
    cube = generate()[0]
    paths = save_scaled(tmp_path / "a.tif", cube, GAINS, -2), save_scaled(tmp_path / "b.tif", cube, 1e-4, 1)
    scene = load_sources([Source(cube=str(path)) for path in (*paths, save_npy(tmp_path / "c.npy", cube))])
    assert len(scene.images) == 3
    for part in scene.images:
        assert_allclose(scene.physical(part.rows, part.columns), cube, atol=2e-3)


def test_lidar_is_physical_too(tmp_path):
    heights = generate(bands=2)[0]
    path = save_scaled(tmp_path / "a.tif", heights, [0.01, 0.001], [100, 0])
    assert_allclose(read_lidar(path, Scene(heights)), heights, atol=0.006)


@pytest.mark.parametrize(
    ("lines", "scale", "offset"),
    [
        ("data gain values = {2, 2, 2, 2, 2}\ndata offset values = {1, 1, 1, 1, 1}", 2, 1),
        ("data gain values = {1, 2, 3, 4, 5}\nreflectance scale factor = 10", (0.1, 0.2, 0.3, 0.4, 0.5), None),
        ("data gain values = {0.0001}\nreflectance scale factor = 10000", 1e-4, None),
        ("data reflectance gain values = {0.5}\ndata reflectance offset values = {0,0,0,0,1}", 0.5, (0, 0, 0, 0, 1)),
    ],
)
def test_an_envi_headers_calibration(tmp_path, lines, scale, offset):
    scene = read_scene(save_envi(tmp_path / "a.img", counting(), extra=lines))
    assert (scene.scale, scene.offset) == (scale, offset)


@pytest.mark.parametrize("line", ["data gain values = {1, 2}", "data offset values = {a}", "data gain values = {nan}"])
def test_a_calibration_that_cannot_be_applied_is_refused(tmp_path, line):
    with pytest.raises(UserError, match=r"gain|offset"):
        read_scene(save_envi(tmp_path / "a.img", counting(), extra=line))


WILD = {  # where, what, and whether it is plainly fill
    "the lowest float": (np.s_[0, 0], -3.4e38, True),
    "netCDF's default": (np.s_[0, 0, 3], 9.97e36, True),
    "a billion": (np.s_[0, 0, 3], 1e9, True),
    "a border of 32767": (np.s_[:, :5], 32767, True),
    "a border of -999": (np.s_[:5], -999, True),
    "a border of -1": (np.s_[:5], -1, True),
    "a border scaled by band": (np.s_[:, :1], -9.999 * np.linspace(0.9, 1.2, 12), True),
    "a bright border scaled by band": (np.s_[:5], 65.535 * np.linspace(0.9, 1.2, 12), True),
    "a spike": (np.s_[0, 0, ::2], 30_000, False),
    "a glint": (np.s_[0, 0], np.linspace(9000, 20_000, 12), False),
}


@pytest.mark.parametrize("name", WILD)
def test_wild_pixels_do_not_ruin_a_model(tmp_path, name):
    (where, value, is_fill), spec = WILD[name], write_scene(tmp_path)
    cube, labels = generate()
    cube[where] = value
    wild = (cube != generate()[0]).any(-1)
    np.save(tmp_path / "cube.npy", cube)
    np.save(tmp_path / "labels.npy", labels * ~wild)
    plan = make_plan(spec)
    assert_array_equal(~plan.survey.valid, wild & is_fill)
    assert any(f"{wild.sum()} of them hold a fill value" in note for note in plan.notes) == is_fill
    assert describe(tmp_path / "cube.npy")["nodata_share"] == wild.mean() * is_fill
    for params in {"model": "svm"}, {"reduce": "pca", "reduce.n_bands": 2, "model": "svm"}:
        model = fit_model(plan, params)
        assert accuracy(model, plan) > 0.99
        assert_array_equal(np.isnan(model.predict_proba(cube)[..., 0]), wild & is_fill)


def test_a_border_that_only_the_new_scene_has_is_no_data(model):
    cube = read_scene("old.tif").cube
    cube[:3] = -5555
    assert np.isnan(model.predict_proba(cube)[..., 0]).sum() == 3 * 40


def test_rare_bright_and_dark_ground_is_kept_and_keeps_its_order():
    cube = generate()[0]
    cube[0, :3] *= np.array([[10], [20], [40]])
    cube[1, :5] = -0.01 * cube[1, :5]
    found = survey(scene := Scene(cube))
    values = found.sensor.read(scene).values
    assert found.valid.all()
    assert_array_equal(values[1:], cube[1:])
    assert (np.diff(values[0, [3, 0, 1, 2]].mean(1)) > 0.1).all()


def test_the_darkest_ground_of_a_centred_and_enlarged_cube_is_no_fill():
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(20, 20, 1)) + 0.05 * rng.normal(size=(20, 20, 8))
    assert survey(Scene(cube.repeat(2, 0).repeat(2, 1))).valid.all()


@pytest.mark.parametrize(("scale", "offset"), [(2.75e-5, -0.3), (1, -0.6), (1e-4, 0.3)])
def test_an_offset_does_not_hide_which_units_a_file_is_in(scale, offset):
    physical = generate()[0] / 10
    stored = Scene((physical - offset) / scale, scale=scale, offset=offset)
    sensor = survey(stored).sensor
    for cube in physical, stored.cube:
        scene = sensor.interpret(Scene(cube[:10, :10]))
        assert_allclose(sensor.read(scene).values, physical[:10, :10], atol=1e-5)
        both = Atlas([stored, Scene(cube)]).scene
        assert_allclose(both.physical(both.images[1].rows, both.images[1].columns), physical, atol=1e-5)


def test_a_copy_that_is_stored_otherwise_is_the_same_data():
    whole = (generate()[0] * 1000).astype("i2")
    assert survey(Scene(whole, scale=1e-4)).digest == survey(Scene(whole + 1000, scale=1e-4, offset=-0.1)).digest


def test_wild_lidar_is_masked_or_drawn_in():
    lidar = generate(bands=1)[0]
    lidar[:5], lidar[9, 9] = -999, 1e9
    found = survey(scene := Scene(generate()[0], lidar=lidar))
    assert (~found.valid).sum() == 200 and found.sensor.read(scene).lidar.max() < 40


@pytest.mark.parametrize(("value", "brightest", "masked"), [(-999, 3000, 1), (32767, 3000, 1), (32767, 30_000, 0)])
def test_one_detectors_border_is_fill_and_saturation_is_not(value, brightest, masked):
    cube = np.random.default_rng(0).uniform(100, brightest, (40, 40, 12))
    cube[:5, :, 6:] = value
    assert np.count_nonzero(~survey(Scene(cube)).valid) == 200 * masked
