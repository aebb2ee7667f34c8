import numpy as np
import pandas as pd
import pytest

import hsitune
from hsitune.data.scene import Scene
from hsitune.data.writers import write_cube
from tests.labelling.sheets import GRID
from tests.scenes import generate

pytestmark = pytest.mark.usefixtures("no_ray", "workspace")


def study(folder, cube, labels, **split):
    np.save(folder / "cube.npy", cube)
    np.save(folder / "labels.npy", labels)
    data = {"cube": str(folder / "cube.npy"), "labels": str(folder / "labels.npy")}
    spec = {"name": "field", "data": data, "split": split, "space": {"model": "logistic"}, "search": {"trials": 1}}
    hsitune.run(spec, quiet=True)


def some_points(truth, seed=0):
    return truth * (np.random.default_rng(seed).random(truth.shape) < 0.08)


@pytest.mark.parametrize("split", [{}, {"protocol": "per_class", "train": 10}])
def test_wrong_points_come_first_under_any_protocol(cli, tmp_path, split):
    cube, truth = generate()
    labels = some_points(truth)
    wrong = tuple(np.argwhere(labels)[::30].T)
    labels[wrong] = labels[wrong] % 4 + 1
    study(tmp_path, cube, labels, **split)
    audit = cli("audit", "field", "-o", tmp_path / "suspects.csv", "--json").json
    assert len(audit["suspects"]) == len(pd.read_csv(tmp_path / "suspects.csv")) == np.count_nonzero(labels)
    first = sorted(
        tuple(each[key] for key in ("row", "column", "label", "suggested"))
        for each in audit["suspects"][: len(wrong[0])]
    )
    assert first == list(zip(*wrong, labels[wrong], truth[wrong], strict=True))
    assert (audit["model"], audit["pairs"], bool(audit["notes"])) == ("models:/field/1", [], bool(split))


def test_a_wrong_field_is_one_suspect_until_it_is_corrected(cli, tmp_path):
    cube, truth = generate(size=(60, 60))
    labels = truth * (np.indices(truth.shape) % 10 < 5).all(0)
    right = labels.copy()
    labels[20:25, 30:35] = truth[20, 30] % 4 + 1
    study(tmp_path, cube, labels)
    worst, *others = cli("audit", "field", "-o", tmp_path / "suspects.gpkg", "--json").json["suspects"]
    assert (worst["row"] // 10, worst["column"] // 10, worst["pixels"], len(others)) == (2, 3, 25, 35)
    assert worst["suggested"] == truth[20, 30]

    np.save(tmp_path / "labels.npy", right)
    out = cli("audit", "field", "-o", tmp_path / "suspects.gpkg").out
    assert "dispute 0 of 36" in out and "have changed since" in out
    (tmp_path / "labels.npy").unlink()
    assert "needs the study's cube and labels" in cli("audit", "field", "-o", tmp_path / "suspects.gpkg").err


def test_two_names_for_one_spectrum_are_a_pair(cli, tmp_path):
    cube, truth = generate()
    labels = some_points(truth)
    labels[::2][labels[::2] == 4] = 9
    study(tmp_path, cube, labels)
    (pair,) = cli("audit", "field", "-o", tmp_path / "suspects.csv", "--json").json["pairs"]
    assert pair["classes"] == [4, 9] and 0.05 < pair["gain"] < 0.2


def test_a_suspect_is_placed_in_its_own_image(cli, tmp_path):
    for name in ("cubes", "labels"):
        (tmp_path / name).mkdir()
    for seed, name in enumerate(("east", "west")):
        cube, truth = generate(seed=seed)
        labels = some_points(truth, seed)
        labels[15, 25] = truth[15, 25] % 4 + 1 if seed else 0
        grid = type(GRID)(GRID.crs, (30, 0, 380_000 - 9000 * seed, 0, -30, 5_820_000))
        write_cube(tmp_path / "cubes" / f"{name}.tif", Scene(cube, georeference=grid), range(12))
        np.save(tmp_path / "labels" / f"{name}.npy", labels)
    data = {"cube": str(tmp_path / "cubes"), "labels": str(tmp_path / "labels")}
    hsitune.run({"name": "field", "data": data, "space": {"model": "logistic"}, "search": {"trials": 1}}, quiet=True)
    worst = cli("audit", "field", "-o", tmp_path / "suspects.gpkg", "--json").json["suspects"][0]
    assert [worst[key] for key in ("image", "row", "column", "x", "y")] == ["west", 15, 25, 371_765, 5_819_535]

    points = cli("suggest", "field", tmp_path / "cubes", "-o", tmp_path / "next.gpkg", "--json").json["points"]
    given = {name: np.load(tmp_path / "labels" / f"{name}.npy") for name in ("east", "west")}
    assert {point["image"] for point in points} == set(given)
    assert not any(given[point["image"]][point["row"], point["column"]] for point in points)
