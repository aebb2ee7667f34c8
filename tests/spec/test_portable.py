"""The logged spec, run somewhere else."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hsitune
from hsitune.methods import plugins
from hsitune.spec.plan import make_plan
from hsitune.spec.portable import portable_notes, portable_spec, relative_names
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.scenes import generate, write_scene

PLUGIN = """
import hsitune
from sklearn.ensemble import BaggingClassifier

hsitune.register(BaggingClassifier(), name="bagging", space={"n_estimators": [2, 3, 4]})
"""


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setattr(plugins, "active", {})


def table(result):
    return result.study, result.standings, [(row.test, row.finalist.params) for row in result.comparison]


def test_the_logged_spec_gives_the_same_table_in_another_folder(tmp_path, no_ray, workspace, empty_database, cli):
    (home := tmp_path / "home" / "project").mkdir(parents=True)
    (data := tmp_path / "home" / "store").mkdir()
    cube, labels = generate(noise=1.2)
    trained = np.random.default_rng(0).random(labels.shape) < 0.1
    np.savez(data / "scene.npz", cube=cube, other=cube[::-1])
    np.save(data / "train.npy", labels * trained)
    np.save(data / "test.npy", labels * ~trained)
    (home.parent / "mine.py").write_text(PLUGIN)
    spec = {
        "name": "field",
        "data": {"cube": f"{data}/scene.npz:cube"},
        "split": {"protocol": "masks", "train": f"{data}/train.npy", "test": [f"{data}/test.npy"]},
        "plugins": "../mine.py",
        "space": {"model": {"bagging": "auto", "knn": "auto"}},
        "search": {"trials": 2, "compare": "model", "repeats": 2},
    }
    (home / "spec.yaml").write_text(json.dumps(spec))
    first = hsitune.run(home / "spec.yaml", runs := shutil.copytree(empty_database, tmp_path / "runs"), quiet=True)

    client, away = connect(Workspace(runs)), tmp_path / "away"
    version = client.get_model_version("field", "1")
    away.mkdir()
    client.download_artifacts(version.run_id, "", away)
    runs = client.search_runs([client.get_experiment_by_name("field").experiment_id])
    logged = [repr([version.tags, version.description, *((run.data, run.inputs) for run in runs)]).encode()]
    logged += [file.read_bytes() for file in away.rglob("*") if file.is_file()]
    # Not the whole path: one that climbs from the working folder names the same folders.
    assert [text[:200] for text in logged if tmp_path.name.encode() in text] == []

    shutil.move(data, away / "store")
    shutil.rmtree(home.parent)
    plugins.active.clear()
    again = hsitune.run(away / "spec.yaml", shutil.copytree(empty_database, away / "runs"), quiet=True)
    assert table(again) == table(first) and again.notes == first.notes
    assert "digests.split" in make_plan(away / "spec.yaml", ["split.seed=1"]).notes[-1]

    np.save(away / "store/train.npy", np.where(labels == 1, 0, labels) * trained)
    assert "not the labels that" in cli("run", away / "spec.yaml").err
    cube[3, 3, 3] += 1
    np.savez(away / "store/scene.npz", cube=cube)
    assert "not the data that" in cli("run", away / "spec.yaml").err
    assert cli("check", away / "spec.yaml", "--set", "digests=null").code == 0


def test_a_portfolio_and_a_plugin_that_the_spec_does_not_list_go_beside_it(tmp_path, monkeypatch):
    plugins.load_plugin(PLUGIN)
    (tmp_path / "result.json").write_text('[{"model": "knn"}]')
    plan = make_plan(write_scene(tmp_path, "auto", {"portfolio": tmp_path / "result.json"}))
    spec, beside = portable_spec(plan)
    assert str(tmp_path) not in json.dumps(spec) and len(beside) == 2
    (tmp_path / "inputs").mkdir()
    for name, text in beside.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "result.json").unlink()
    plugins.active.clear()
    monkeypatch.chdir(tmp_path)
    assert make_plan(spec).identity == plan.identity


def test_notes_that_are_logged_name_no_folder_of_this_machine(tmp_path):
    for folder in ("cubes", "labels"):
        (tmp_path / folder).mkdir()
    for seed, name in enumerate(("north", "south", "east")):
        cube, labels = generate(seed=seed)
        np.save(tmp_path / f"cubes/{name}.npy", cube)
        np.save(tmp_path / f"labels/{name}.npy", labels)
    (tmp_path / "labels/east.npy").unlink()
    plan = make_plan(write_scene(tmp_path) | {"data": {"cube": tmp_path / "cubes", "labels": tmp_path / "labels/*"}})
    assert str(tmp_path) in " ".join(plan.notes)
    notes = portable_notes([*plan.notes, f"Read {tmp_path}/cubes/east.npy."], plan)
    assert str(tmp_path) not in " ".join(notes) and "No file in labels/* " in " ".join(notes)
    assert notes[-1] == "Read cubes/east.npy."


@pytest.mark.parametrize(
    "names",
    [
        {"spec/a/c.tif": "a/c.tif", "spec/../b/l.tif": "../b/l.tif"},
        {"a/c.h5:/group/cube": "c.h5:/group/cube", "a/x/*.tif": "x/*.tif"},
        {"a/x/c.tif": "a/x/c.tif", "b/x/c.tif": "b/x/c.tif"},
        {"a/x/**/*.tif": "x/**/*.tif", "b/l.gpkg": "b/l.gpkg"},
        {"spec/x/c.tif": "x/c.tif", "a/x/c.tif": "a/x/c.tif"},
    ],
)
def test_names_become_relative_and_stay_apart(tmp_path, names):
    for folder in ("spec", "a/x", "b/x"):
        Path(tmp_path, folder).mkdir(parents=True)
    expected = {f"{tmp_path}/{name}": short for name, short in names.items()}
    assert relative_names(list(expected), tmp_path / "spec") == expected
