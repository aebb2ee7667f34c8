from dataclasses import replace

import numpy as np
import pytest

from hsitune.data import survey as surveying
from hsitune.data.scene import Scene
from hsitune.data.survey import check_values, survey
from hsitune.errors import UserError
from hsitune.spec.plan import make_plan
from tests.fitted import fit_model
from tests.scenes import generate, write_scene

WAVELENGTHS = tuple(range(400, 520, 10))


@pytest.mark.parametrize(
    ("fill", "declared"), [(np.nan, None), (-9999, None), (0, None), (-1, -1), (-1.7e308, -1.7e308)]
)
def test_borders_and_dead_bands_are_counted_and_left_out(fill, declared, monkeypatch):
    monkeypatch.setattr(surveying, "STRIP_VALUES", 1000)
    cube = generate()[0].astype(float)
    cube[..., 3], cube[..., 7] = 5, fill
    cube[:4] = fill
    found = survey(Scene(cube, bad_bands=(0,), nodata=declared))
    assert found.sensor.kept == (1, 2, 4, 5, 6, 8, 9, 10, 11)
    assert found.valid[4:].all()
    assert not found.valid[:4].any()
    assert "160 of 1,600 pixels are no-data." in found.notes
    image = found.sensor.read(Scene(cube))
    assert np.isfinite(image.values).all()
    assert image.statistics["mean"] == pytest.approx(cube[4:, :, found.sensor.kept].mean((0, 1)), rel=1e-5)


def test_a_patchy_band_is_left_out_and_not_its_pixels():
    cube = generate()[0]
    cube[:12, :, 5] = np.nan
    found = survey(Scene(cube))
    assert found.valid.all()
    assert 5 not in found.sensor.kept


def test_a_lone_zero_is_a_measurement_where_zero_marks_no_data():
    cube = generate()[0]
    cube[0, 0, 2], cube[1, 1] = 0, 0
    assert np.argwhere(~survey(Scene(cube, nodata=0)).valid).tolist() == [[1, 1]]


def test_the_digest_follows_the_values_and_not_their_type():
    cube = (generate()[0] * 100).astype(np.int16)
    changed = cube.copy()
    changed[-1, -1, -1] += 1
    assert survey(Scene(cube)).digest == survey(Scene(cube.astype(float))).digest != survey(Scene(changed)).digest


def test_another_sensor_is_refused_with_both_sides_and_a_small_drift_is_not():
    scene = Scene(generate()[0], WAVELENGTHS)
    sensor = survey(scene).sensor
    sensor.check(replace(scene, wavelengths=tuple(np.add(WAVELENGTHS, 1.5))))
    with pytest.raises(UserError, match=r"has 11 bands.*trained on 12"):
        sensor.check(Scene(scene.cube[..., 1:]))
    with pytest.raises(UserError, match="406 to 516 nm, the model 400 to 510 nm"):
        sensor.check(replace(scene, wavelengths=tuple(np.add(WAVELENGTHS, 6))))
    with pytest.raises(UserError, match="--axes"):
        sensor.check(Scene(scene.cube.transpose(2, 0, 1)))


def test_other_units_are_converted_if_either_file_states_them_and_otherwise_refused():
    cube = generate()[0]
    stored = Scene(cube * 10_000 + 1000, scale=1e-4, offset=-0.1)
    sensor = survey(stored).sensor
    for scene in stored, Scene(cube * 100, scale=0.01), Scene(stored.cube), Scene(cube):
        check_values(sensor, scene := sensor.interpret(scene))
        assert sensor.read(scene).values == pytest.approx(cube, rel=1e-5)
    for training in cube, cube * 10_000, stored.cube:
        sensor = survey(Scene(training)).sensor
        assert sensor.read(sensor.interpret(stored)).values == pytest.approx(training, rel=1e-5)
    check_values(sensor, Scene(cube * 500))
    with pytest.raises(UserError, match="--gain 10000"):
        check_values(sensor, Scene(cube))


def test_a_needed_band_that_is_empty_is_named():
    cube = generate()[0]
    sensor = survey(Scene(cube)).sensor
    cube[..., 4:6] = np.nan
    with pytest.raises(UserError, match=r"band\(s\) 4-5"):
        check_values(sensor, Scene(cube))


def test_a_network_trains_beside_no_data_and_dead_bands_and_its_map_has_no_data_there(tmp_path):
    spec = write_scene(tmp_path, ids=(2, 5, 40, 300))
    cube = np.load(tmp_path / "cube.npy")
    cube[..., 3], cube[..., 7], cube[:4], cube[:, :3] = 5, np.nan, np.nan, -9999
    np.save(tmp_path / "cube.npy", cube)
    plan = make_plan(spec)
    model = fit_model(plan, {"model": "cnn", "model.patch": 5, "model.epochs": 1})
    assert np.isfinite(model.predict_proba(cube)[4:, 3:]).all()
    ids = model.predict(cube)
    assert set(ids[4:, 3:].flat) <= {2, 5, 40, 300}
    assert np.count_nonzero(ids) == 36 * 37
