import numpy as np
import pytest

import hsitune
from hsitune.errors import UserError
from hsitune.spec.plan import make_plan
from tests.scenes import generate, write_scene
from tests.tiles import spec_of


def test_arrays_make_the_same_study_as_their_files(tmp_path):
    spec, (cube, labels) = write_scene(tmp_path, size=(40, 30)), generate((40, 30))
    np.save(tmp_path / "lidar.npy", cube[..., 0])
    files = make_plan(spec, [f"data.lidar={tmp_path / 'lidar.npy'}"])
    for given in (cube, cube.transpose(2, 0, 1), hsitune.read_scene(tmp_path / "cube.npy")):
        data = {"cube": given, "labels": labels, "lidar": cube[..., 0], "drop_bands": np.arange(0)}
        assert make_plan(spec | {"data": data}).identity == files.identity
    masked = make_plan(spec | {"data": {"cube": cube, "labels": np.ma.masked_equal(labels, 2)}})
    assert set(masked.splits[0].train.labels) == {1, 3, 4}


@pytest.mark.parametrize(
    ("labels", "message"), [(np.ones((9, 9), int), "another grid"), (np.full((40, 40), "rye"), "data.labels holds")]
)
def test_arrays_that_will_not_do(labels, message):
    with pytest.raises(UserError, match=message):
        make_plan(spec_of({"cube": generate()[0], "labels": labels}))


def test_a_study_of_arrays_is_tested_resumed_and_reported(ray_session, workspace, cli, tmp_path):
    scenes = [
        dict(zip(("cube", "labels"), generate((30, 30 + seed), field=5, seed=seed), strict=True)) for seed in range(3)
    ]
    spec = spec_of(scenes, test="3") | {"space": {"model": {"knn": {"k": [1, 3]}}}}
    first = hsitune.run(spec, quiet=True)
    assert (first.split.test, first.fitted_on, first.refitted) == (30 * 32, 30 * 93, True)
    assert first.test.oa > 0.9
    later = hsitune.run(spec | {"search": {"trials": 2}}, quiet=True)
    assert (later.study, later.trials.complete) == (first.study, 2)
    assert cli("report", "tiles", "-o", tmp_path / "page.html").code == 0
    assert "3 images of 12 bands" in (tmp_path / "page.html").read_text()
