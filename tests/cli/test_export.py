import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import hsitune
from hsitune.methods import plugins
from hsitune.methods.storage import load_method
from tests.landscapes import landscape, trained

CUBE, LABELS = landscape(seed=1)
WITHOUT_PLATFORM = """
import sys
sys.modules.update(ray=None, mlflow=None, optuna=None)
import hsitune, numpy as np
from hsitune.cli.main import app

np.save("python.npy", hsitune.load("field.hsimodel").predict(np.load("cube.npy")))
app("predict field.hsimodel cube.npy -o map.npy".split(), standalone_mode=False)
assert "torch" not in sys.modules
app("evaluate field.hsimodel cube.npy labels.npy".split(), standalone_mode=False)
"""
PLUGIN = """
import pathlib, hsitune
from sklearn.naive_bayes import GaussianNB

pathlib.Path("ran").touch()
hsitune.register(GaussianNB, name="carried")
"""


@pytest.fixture(scope="module")
def model():
    return replace(trained(), origin="models:/field/3")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", CUBE)
    np.save("labels.npy", LABELS)


def test_an_exported_model_maps_with_no_workspace_and_neither_ray_nor_mlflow(cli, model, monkeypatch, tmp_path):
    monkeypatch.setattr("hsitune.tracking.registry.load", lambda *_: model)
    Path("field").touch()  # as an ENVI cube may be called
    assert cli("export", "field", "-o", "field.hsimodel", "--json").json["model"] == "models:/field/3"
    before = {path.name for path in tmp_path.iterdir()}
    done = subprocess.run([sys.executable, "-c", WITHOUT_PLATFORM], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Model: field.hsimodel, exported from models:/field/3") == 2
    for name in ("python.npy", "map.npy"):
        assert_array_equal(np.load(name), model.predict(CUBE))
    assert {path.name for path in tmp_path.iterdir()} - before == {"python.npy", "map.npy"}
    assert cli("evaluate", "field.hsimodel", "cube.npy", "labels.npy", "--json").json["model"] == "field.hsimodel"
    with pytest.raises(hsitune.UserError, match="--gain 10,"):
        hsitune.load("field.hsimodel").predict(CUBE / 10)


def test_a_files_plugin_runs_only_if_it_is_trusted(cli, monkeypatch):
    monkeypatch.setattr(plugins, "active", {})
    (method,) = plugins.load_plugin(PLUGIN)
    trained(params={"model": "carried"}).save("field.hsimodel")
    del sys.modules[plugins._homes.pop(method)], plugins.active["model", "carried"]
    Path("ran").unlink()
    words = "predict", "field.hsimodel", "cube.npy", "-o", "map.npy"
    assert "--trust" in cli(*words).err
    with pytest.raises(hsitune.UserError, match="trust=True"):
        hsitune.load("field.hsimodel")
    assert not Path("ran").exists()
    assert cli(*words, "--trust").code == 0
    assert Path("ran").exists() and np.mean(np.load("map.npy") == LABELS) > 0.9


@pytest.mark.parametrize("held", ["sklearn.datasets.fetch_openml", "sklearn.metrics.get_scorer", "os.getcwd"])
def test_an_estimator_may_hold_no_function(held):
    from pkgutil import resolve_name

    import skops.io
    from sklearn.preprocessing import FunctionTransformer

    header = {"stage": "model", "name": "logistic", "params": {}, "state": {}}
    parts = {"header": json.dumps(header).encode(), "skops:x_": skops.io.dumps(FunctionTransformer(resolve_name(held)))}
    with pytest.raises(hsitune.UserError, match="no part of an estimator"):
        load_method(safetensors.numpy.save({name: np.frombuffer(part, np.uint8) for name, part in parts.items()}))


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in files.items():
            archive.writestr(name, part)
    return content.getvalue()


def test_a_damaged_or_foreign_file_gets_one_error(cli, model):
    model.save(path := Path("field.hsimodel"))
    whole, files = path.read_bytes(), model.to_files()
    flipped = whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:]
    hollow = zipped(dict.fromkeys(files, b"{}") | {"model.json": files["model.json"]})
    for content in (b"", whole[:-99], flipped, hollow, zipped({"a.txt": b""}), zipped({"model.json": b"[]"})):
        path.write_bytes(content)
        outcome = cli("predict", path, "cube.npy", "-o", "map.npy")
        assert (outcome.code, outcome.err.count("\n")) == (2, 1) and "or it is damaged" in outcome.err
    path.write_bytes(zipped({"model.json": b'{"format": 99}'}))
    assert "Upgrade hsitune" in cli("predict", path, "cube.npy", "-o", "map.npy").err
    assert "not a model" in cli("predict", "labels.npy", "cube.npy", "-o", "map.npy").err
    assert "No such file" in cli("predict", "lost.hsimodel", "cube.npy", "-o", "map.npy").err
    with pytest.raises(hsitune.UserError, match=r"ends in \.hsimodel"):
        model.save("cube.npy")
