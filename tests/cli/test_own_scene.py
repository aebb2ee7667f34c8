"""From a user's files to a map, through real searches."""

import numpy as np
import pytest
import rasterio

import hsitune
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.scenes import generate

pytestmark = pytest.mark.usefixtures("ray_session")


def test_the_enmap_tile_goes_from_init_to_a_map_on_its_own_grid(cli, shared, workspace, tmp_path):
    cube, labels = (shared / "enmap_potsdam" / folder / "enmap_potsdam_tile_96_96.tif" for folder in ("", "labels"))
    assert cli("init", cube, labels, "-o", tmp_path / "spec.yaml").code == 0
    result = cli("run", tmp_path / "spec.yaml", "--set", "search.trials=2", "--json").json
    assert result["fitted_on"] == result["split"]["test"] == 182
    assert cli("predict", result["name"], cube, "-o", tmp_path / "map.tif").code == 0
    with rasterio.open(cube) as source, rasterio.open(tmp_path / "map.tif") as mapped:
        assert (mapped.crs, mapped.transform, mapped.shape) == (source.crs, source.transform, source.shape)
        assert set(mapped.read(1).flat) <= {1, 2, 3, 4}
    scored = cli("evaluate", result["model"], cube, labels, "--json").json
    assert (scored["pixels"], scored["trained_on"]) == (182, result["split"]["train"])
    assert "trained on every one of these pixels" in scored["notes"][-1]


def test_two_scenes_share_a_study_and_a_final_fit_on_every_label_is_marked(cli, workspace, save_spec, tmp_path):
    data = []
    for number, (size, absent) in enumerate([((40, 40), 300), ((30, 50), 2)]):
        cube, labels = generate(size, ids=(2, 5, 40, 300), noise=1.5, seed=number)
        np.save(tmp_path / f"cube{number}.npy", cube)
        np.save(tmp_path / f"labels{number}.npy", labels * (labels != absent))
        data.append({"cube": f"cube{number}.npy", "labels": f"labels{number}.npy"})
    rest = {"split": {"protocol": "spatial"}, "space": {"model": {"knn": {"k": 1}}}, "search": {"trials": 1}}
    spec = save_spec({"name": "two", "data": data} | rest)

    def evaluated(model):
        files = [[tmp_path / name for name in scene.values()] for scene in data]
        return [cli("evaluate", model, *pair, "--json").json for pair in files]

    refitted = cli("run", spec, "--set", "search.final_fit=all", "--json")
    tested = cli("run", spec, "--json").json
    assert [row["id"] for row in tested["test"]["classes"]] == [2, 5, 40, 300]
    assert "before that refit" in refitted.err
    assert (refitted.json["final_fit"], tested["final_fit"]) == ("all", "train")
    assert refitted.json["test"] == tested["test"]
    assert tested["test"]["oa"] < 0.95
    for scored in evaluated(refitted.json["model"]):  # one neighbour gives back every label that it was fitted on
        assert (scored["oa"], scored["trained_on"]) == (1, scored["pixels"])
    scenes = evaluated(tested["model"])
    assert min(scored["oa"] for scored in scenes) < 1
    assert sum(scored["trained_on"] for scored in scenes) == tested["split"]["train"]
    assert hsitune.load(tested["model"]).classes == (2, 5, 40, 300)

    client = connect(Workspace(workspace))
    first, second = (client.get_model_version("two", number).tags for number in ("1", "2"))
    assert (first["final_fit"], "test_oa" in first) == ("all", False)
    assert float(first["before_final_fit_test_oa"]) == float(second["test_oa"]) == tested["test"]["oa"]
