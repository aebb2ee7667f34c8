from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

import hsitune
from hsitune.methods import registry
from hsitune.methods.base import STAGES
from tests.lidar_scenes import generate_with_lidar
from tests.methods.test_conformance import smallest

SPEC = Path(__file__).parents[2] / "search_spaces" / "all_methods.yaml"


def shrunk(stage, name):
    method = registry.find(stage, name)
    small = {"epochs": 1, "samples": 40, "regions": 8, "n_bands": 16}
    return {key: value for key, value in small.items() if key in method.parameters} | smallest(method)


def test_every_method_runs_in_one_study(tmp_path, ray_session, workspace):
    spec = YAML(typ="safe").load(SPEC)
    built_in = {stage: set(registry._modules(stage)) for stage in STAGES}
    assert {stage: set(names) for stage, names in spec["space"].items()} == built_in

    files = dict(zip(("cube", "lidar", "labels"), generate_with_lidar((16, 16), 32, field=8), strict=True))
    for name, array in files.items():
        np.save(tmp_path / f"{name}.npy", array)
    spec["data"] = {name: tmp_path / f"{name}.npy" for name in files}
    spec["split"] = {"protocol": "per_class", "train": 8}
    spec["space"] = {stage: {name: shrunk(stage, name) for name in names} for stage, names in spec["space"].items()}
    spec["space"]["reduce"]["lda"].pop("n_bands", None)
    spec["search"] = {"trials": len(built_in["model"]), "ensemble": 1}
    result = hsitune.run(spec)
    assert [(trial.stages, trial.reason) for trial in result.history if trial.state == "failed"] == []
    assert {stage: {trial.params[stage] for trial in result.history} for stage in STAGES} == built_in
