"""A workspace that release 0.1.0 wrote opens whole, and its model gives the map that it gave then."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hsitune


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "released" / "0.1.0.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)


def test_its_study_is_listed_reported_and_tabled(cli):
    assert "field" in cli("list").out
    assert cli("report", "field", "-o", "report.html").code == 0
    page = Path("report.html").read_text("utf-8")
    assert all(text in page for text in ("grass", "How good the map is", 'alt="Errors', "Mapped areas"))
    assert cli("table", "field", "-o", "table.csv").code == 0
    assert "water" in Path("table.csv").read_text()


def test_its_model_gives_the_same_map(cli):
    import mlflow.pyfunc

    expected, scene, model = np.load("map.npy"), hsitune.read_scene("cube.tif"), hsitune.load("field")
    assert len(model.members) == 3 and set(expected.flat) == {0, 2, 5, 40}
    assert cli("predict", "field", "cube.tif", "-o", "again.npy").code == 0
    assert_array_equal(np.load("again.npy"), expected)
    assert_array_equal(model.predict(scene), expected)
    assert_array_equal(model.predict(scene.cube), expected)
    assert_array_equal(type(model).from_files(model.to_files()).predict(scene), expected)
    served = mlflow.pyfunc.load_model(str(next(Path().rglob("MLmodel")).parent))
    assert_array_equal(served.predict(scene.cube.astype(np.float32)), expected)


def test_its_model_still_knows_its_training_pixels(cli):
    assert cli("evaluate", "field", "cube.tif", "labels.tif", "--json").json["trained_on"] == 162


def test_its_study_is_refused_as_a_start_since_its_labels_are_unknown(cli):
    refused = cli("check", "field.yaml", "--set", "name=other", "--set", "search.start_from=field")
    assert refused.code == 2 and "from release 0.1.0" in refused.err
