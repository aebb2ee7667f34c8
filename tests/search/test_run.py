"""Whole searches, on the shared Ray."""

import json
import subprocess
import sys

import numpy as np
import pytest

import hsitune
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.scenes import generate, write_scene

pytestmark = pytest.mark.usefixtures("ray_session", "workspace")

FRAGILE = """
import hsitune
from torch import nn

@hsitune.register(patch=1, epochs=3)
class Fragile(nn.Module):
    def __init__(self, bands, classes, depth="shallow"):
        super().__init__()
        if depth == "bottomless":
            raise MemoryError("too deep to hold")
        self.head = nn.Linear(bands, classes)

    def forward(self, patches):
        return self.head(patches.flatten(1))
"""
TINY_AMAMNET = {"patch": 4, "width": 16, "stem_width": 2, "epochs": 4, "lr": 5e-3}


def trial_runs(name="field"):
    client = connect(Workspace())
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    return {int(run.data.tags["hsitune.trial"]): run for run in runs if "hsitune.trial" in run.data.tags}


def test_the_search_never_sees_a_test_label_and_its_score_reproduces(tmp_path):
    cube, labels = generate(noise=1.5, ids=(2, 5, 40, 300))
    rng = np.random.default_rng(0)
    trained = rng.random(labels.shape) < 0.08
    scrambled = labels.copy()
    scrambled[~trained] = rng.permutation(labels[~trained])
    arrays = {"cube": cube, "train": labels * trained, "true": labels * ~trained, "scrambled": scrambled * ~trained}
    for name, array in arrays.items():
        np.save(tmp_path / f"{name}.npy", array)

    def search(test):
        return hsitune.run({
            "name": test,
            "data": {"cube": tmp_path / "cube.npy"},
            "split": {"protocol": "masks", "train": tmp_path / "train.npy", "test": tmp_path / f"{test}.npy"},
            "space": {
                "reduce": {"mnf": {"n_bands": {"low": 3, "high": 8}}},
                "model": {"amamnet": TINY_AMAMNET | {"lr": {"low": 1e-4, "high": 3e-2, "log": True}}},
            },
            "search": {"trials": 9},
        })  # fmt: skip

    honest, blind = search("true"), search("scrambled")
    assert [(t.params, t.state, t.scores) for t in honest.history] == [
        (t.params, t.state, t.scores) for t in blind.history
    ]
    assert hsitune.load("true").to_files() == hsitune.load("scrambled").to_files()
    assert honest.test.oa > 0.5 > blind.test.oa
    assert honest.split.overlap > 0.9
    assert honest.split.position_only_oa > 0.6

    predict = [sys.executable, "-m", "hsitune", "predict", honest.model, "cube.npy", "-o", "map.tif"]
    subprocess.run(predict, cwd=tmp_path, check=True, capture_output=True)
    mapped = hsitune.read_scene(tmp_path / "map.tif").cube[..., 0]
    assert (mapped == labels)[~trained].mean() == honest.test.oa


def test_promotion_is_earned(tmp_path, cli, save_spec):
    spec = write_scene(tmp_path, search={"trials": 1}, noise=1.2, bands=24)
    spec["split"]["train"] = 100
    champions, results = [], []
    for bands in (4, 1, 24):  # middling, worse, better
        space = {"reduce": {"uniform": {"n_bands": bands}}, "model": "knn"}
        outcome = cli("run", save_spec(spec | {"space": space}), "--json")
        results.append(outcome.json)
        champions.append(int(connect(Workspace()).get_registered_model("field").aliases["champion"]))
    assert champions == [1, 1, 3]
    assert [result["times_tested"] for result in results] == [1, 2, 3]
    assert "does not beat" in results[1]["promotion"]["reason"]
    assert "space changed" in outcome.err

    again = cli("run", save_spec(spec | {"space": space}), "--json")
    assert again.json == results[2] | {"promotion": {"version": 3, "alias": "champion", "reason": "it already was."}}
    assert "has finished" in again.err

    other_pixels = cli("run", save_spec(spec | {"space": space}), "--set", "split.seed=1")
    assert "is the challenger" in other_pixels.out
    assert "hsitune promote field 4" in other_pixels.out
    assert cli("promote", "field", 4).code == 0
    assert {k: int(v) for k, v in connect(Workspace()).get_registered_model("field").aliases.items()} == {"champion": 4}
    assert "no version or alias 9" in cli("promote", "field", 9).err
    assert "Did you mean field" in cli("promote", "feild", 1).err


def test_a_bad_trial_fails_alone_and_only_active_parameters_are_logged(tmp_path, monkeypatch):
    monkeypatch.setattr("hsitune.methods.plugins.active", {})
    (tmp_path / "fragile.py").write_text(FRAGILE)
    models = {
        "fragile": {"depth": ["shallow", "bottomless"]},
        "amamnet": TINY_AMAMNET | {"depth": [1, 2], "lr": [5e-3, 1e30]},
        "svm": {"kernel": ["linear", "poly"], "degree": 2},
    }
    spec = write_scene(tmp_path, {"model": models}, {"sampler": "grid"}) | {"plugins": [tmp_path / "fragile.py"]}
    result = hsitune.run(spec)
    runs = trial_runs()
    assert len(runs) == len(result.history) == 8
    assert result.trials.failed == 3
    for run in runs.values():
        params, reason = run.data.params, run.data.tags.get("hsitune.reason", "")
        assert run.data.tags["hsitune.node"]
        assert run.data.tags["mlflow.parentRunId"]
        assert ("model.degree" in params) == (params.get("model.kernel") == "poly")
        assert ("model.depth" in params) == (params["model"] != "svm")
        assert ("too deep to hold" in reason) == (params.get("model.depth") == "bottomless")
        assert ("diverged" in reason) == (params.get("model.lr") == "1e+30")
        assert (run.info.status == "FAILED") == ("validation_oa" not in run.data.metrics)
    best = runs[result.best.trial]
    assert best.data.params == {key: str(value) for key, value in result.best.params.items()}
    assert best.data.metrics["validation_oa"] == result.best.validation["oa"]


def test_a_comparison_tests_every_group_on_every_split(tmp_path, cli, save_spec):
    search = {"trials": 2, "compare": ["model"], "repeats": 2, "label_shares": [0.5, 1.0]}
    spec = write_scene(tmp_path, {"model": {"knn": "auto", "svm": "auto"}}, search, noise=1.0)
    spec["data"]["classes"] = {1: "=1+1", 2: "<b>a</b>", 3: "50% [wet], süd_1", 4: "../x"}
    outcome = cli("run", save_spec(spec), "--json")
    result = outcome.json
    assert sum(result["trials"].values()) == 16
    assert len({json.dumps([row["label"], row["repeat"]]) for row in result["comparison"]}) == 8
    first = [row for row in result["comparison"] if row["repeat"] == 0 and row["label"]["label_share"] == 1]
    assert result["best"]["validation"]["oa"] == max(row["finalist"]["validation"]["oa"] for row in first)
    assert result["baseline"]["rivals"] == 1
    assert "±" in outcome.err
    assert "50% [wet], süd_1" in outcome.err
    for suffix, text in ((".csv", "OA (%) deviation"), (".md", r"\<b\>a\</b\>"), (".tex", r"50\% {[}wet{]}, süd\_1")):
        assert cli("table", "field", "-o", tmp_path / f"table{suffix}").code == 0
        assert text in (tmp_path / f"table{suffix}").read_text()
    client = connect(Workspace())
    parent = trial_runs()[0].data.tags["mlflow.parentRunId"]
    assert {"comparison.csv", "comparison.md", "comparison.tex"} <= {
        file.path for file in client.list_artifacts(parent)
    }


def test_several_objectives_give_a_front_of_which_any_point_can_be_registered(tmp_path, cli, save_spec):
    space = {"reduce": {"uniform": {"n_bands": [1, 2, 4, 12]}}, "model": "svm"}
    spec = write_scene(tmp_path, space, {"trials": 4, "objective": ["oa", "n_bands"]}, noise=1.0)
    spec["split"]["train"] = 100
    outcome = cli("run", save_spec(spec), "--json")
    front = outcome.json["pareto"]
    assert "Pareto front" in outcome.err
    assert front[0]["trial"] == outcome.json["best"]["trial"]
    assert front[-1]["costs"]["n_bands"] == 1
    other = cli("run", save_spec(spec), "--trial", front[-1]["trial"], "--json").json
    assert (other["model"], other["best"]["params"]["reduce.n_bands"]) == ("models:/field/2", 1)
    assert len(trial_runs()) == 4
