"""Running again with more labels, and starting from another study."""

import numpy as np
import pytest

from hsitune.search.journal import read_trials
from hsitune.workspace import Workspace
from tests.labelling.sheets import fill, looked_up
from tests.scenes import generate

pytestmark = pytest.mark.usefixtures("no_ray", "workspace")

CUBE, TRUTH = generate((40, 40), 8, noise=0.7)
POINTS = TRUTH * (np.indices(TRUTH.shape) % 4 == 0).all(0)


@pytest.fixture
def run(tmp_path, cli, save_spec):
    def run(ids, *more, name="field", cube=CUBE, space=None, command=("run",), **search):
        np.save(tmp_path / "cube.npy", cube)
        np.save(tmp_path / "labels.npy", ids)
        data = {"cube": "cube.npy", "labels": ["labels.npy", *more]}
        spec = {"name": name, "data": data, "space": space or {"model": {"knn": {"k": 1}}}}
        return cli(*command, save_spec(spec | {"search": {"trials": 1} | search}), "--json")

    return run


def test_the_run_says_whether_new_labels_helped_and_wrong_ones_make_a_challenger(run, cli, tmp_path):
    first = run(POINTS).json
    assert first["change"] is None
    (Workspace().study_folder("field", first["study"]) / "labels.npz").unlink()  # which release 0.1.0 did not write
    assert "has finished" in run(POINTS).err
    points = cli("suggest", "field", tmp_path / "cube.npy", "-n", 12, "-o", tmp_path / "next.csv", "--json").json
    fill(tmp_path / "next.csv", looked_up(points["points"], TRUTH))
    checked, second = run(POINTS, "next.csv", command=["check"]).json, run(POINTS, "next.csv")
    change, split = second.json["change"], second.json["split"]
    assert (split["hash"], split["suggested"], split["test"]) == (checked["split"]["hash"], 12, 100)
    assert (change["study"], change["added"], change["pixels"], second.json["fitted_on"]) == (
        first["study"],
        12,
        100,
        112,
    )
    assert (change["before"], change["after"]) == (first["test"]["oa"], second.json["test"]["oa"])
    assert change["interval"][0] < 0 < change["interval"][1] and change["verdict"] == "unclear"
    assert "12 labelled pixel(s) were suggested" in second.err and "within the noise" in second.err
    assert second.json["promotion"]["alias"] == "champion"
    again = run(POINTS, "next.csv")
    assert "has finished" in again.err and again.json["change"] == change
    assert len(cli("audit", "field", "-o", tmp_path / "suspects.csv", "--json").json["suspects"]) == 112

    assert "12 of the pixels were suggested" in str(
        cli("evaluate", "field", tmp_path / "cube.npy", tmp_path / "next.csv", "--json").json["notes"]
    )

    wrong = POINTS + np.roll(POINTS % 4 + (POINTS > 0), (2, 2), (0, 1))
    third = run(wrong, "next.csv").json
    assert (third["change"]["study"], third["change"]["verdict"]) == (second.json["study"], "worse")
    assert third["promotion"]["alias"] == "challenger" and "falls behind version 2" in third["promotion"]["reason"]


def test_start_from_tries_the_best_setting_first_and_scores_only_unseen_labels(run):
    space = {"reduce": {"pca": {"n_bands": [5, 7]}}, "model": {"knn": {"k": [3, 7, 9]}}}
    best = run(POINTS * (np.arange(40) < 20), space=space, trials=3).json["best"]["params"]
    for ids, cube in ((POINTS * (np.arange(40) < 20), CUBE), (POINTS[8:, :18], CUBE[8:, :18])):
        refused = run(ids, name="other", cube=cube, start_from="field")
        assert refused.code == 2 and "leaves none to score" in refused.err
    assert "no study named feld" in run(POINTS, name="other", start_from="feld").err
    assert "fits this space" in run(POINTS, name="other", space={"model": "svm"}, start_from="field").err

    space = {"reduce": {"pca": {"n_bands": [2, 3]}}, "model": {"svm": {}, "knn": {"k": list(range(1, 12))}}}
    found = run(POINTS, name="other", space=space, start_from="field").json
    assert (found["split"]["seen"], found["split"]["test"], found["fitted_on"]) == (50, 50, 100)
    assert found["best"]["params"] == best | {"reduce.n_bands": 3} and found["baseline"] is None

    (tried,) = read_trials(
        Workspace().study_folder("auto", run(POINTS, name="auto", space="auto", start_from="field").json["study"])
    )
    assert tried.params == best
    # What `east` began from counts as seen by it too.
    elsewhere = run(POINTS[:, 20:], name="east", cube=CUBE[:, 20:], start_from="field").json
    assert (elsewhere["split"]["seen"], elsewhere["split"]["test"]) == (0, 50)
    assert "leaves none" in run(POINTS[:, :20], name="west", cube=CUBE[:, :20], start_from="east").err
