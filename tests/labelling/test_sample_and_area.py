import json

import numpy as np
import pandas as pd
import pytest

from hsitune.data.colours import class_colours
from hsitune.mapping.files import Legend, write_map
from tests.labelling.sheets import GRID, fill, looked_up

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")
NAMES = ["=roof", "Straße", "tree"]


def draw_map(path, ids=(1, 2, 3), grid=GRID, seed=0):
    """The map and the truth. A fifth of the map is guessed, and its top rows are blank."""
    rng, legend = np.random.default_rng(seed), Legend(class_colours(ids, {}), dict(zip(ids, NAMES, strict=True)))
    truth = np.repeat(ids, [25, 20, 5])[None].repeat(40, 0)
    mapped = np.where(rng.random(truth.shape) < 0.2, rng.choice(ids, truth.shape), truth).astype(legend.dtype)
    mapped[:4] = legend.nodata
    write_map(path, mapped, legend, grid)
    return mapped, truth


@pytest.fixture
def drawn(cli, tmp_path, monkeypatch):
    """A map, a sample of it, and the right answers."""
    monkeypatch.chdir(tmp_path)
    _, truth = draw_map(tmp_path / "map.tif")
    return looked_up(cli("sample", "map.tif", "-n", 90, "-o", "points.csv", "--json").json["points"], truth)


def holds_the_truth(areas, pixels=(900, 720, 180)):
    ends = [row["interval_pixels"] for row in areas["classes"]]
    return all(low <= area <= high < low + 500 for (low, high), area in zip(ends, pixels, strict=True))


@pytest.mark.parametrize(
    ("name", "ids", "grid", "sheet"),
    [
        ("map.tif", (1, 2, 3), GRID, "points.gpkg"),
        ("map.tif", (0, 1, 2), None, "points.gpkg"),
        ("map.tif", (5, 300, 70_000), GRID, "points.csv"),
        ("map.hdr", (0, 2, 40), GRID, "points.csv"),
        ("map.npy", (1, 2, 3), None, "points.csv"),
        ("map.npy", (0, 1, 2), None, "points.gpkg"),
        ("map.png", (0, 1, 2), GRID, "points.csv"),
    ],
)
def test_a_sample_of_any_map_reads_back(cli, tmp_path, name, ids, grid, sheet):
    mapped, truth = draw_map(tmp_path / name, ids, grid)
    points = cli("sample", tmp_path / name, "-o", tmp_path / sheet, "--json").json["points"]
    assert len({(point["row"], point["column"]) for point in points}) == 300
    assert [point["mapped"] for point in points] == looked_up(points, mapped)
    assert {point["mapped"] for point in points} == set(ids)

    fill(tmp_path / sheet, answers := looked_up(points, truth))
    areas = cli("area", tmp_path / name, tmp_path / sheet, "--json").json
    assert areas["counts"] == pd.crosstab(np.array(looked_up(points, mapped)), np.array(answers)).to_numpy().tolist()
    assert holds_the_truth(areas)
    assert areas["classes"][0]["mapped_ha"] == (grid and pytest.approx(0.09 * np.sum(mapped == ids[0])))


def test_a_sheet_may_be_partly_filled_with_names_and_ids(cli, tmp_path, drawn):
    fill(tmp_path / "points.csv", [*drawn[:60], *[None] * 30])
    by_id = cli("area", "map.tif", "points.csv", "--json").json
    fill(tmp_path / "points.csv", [*(NAMES[id_ - 1].upper() for id_ in drawn[:40]), *drawn[40:60], "?", *[None] * 29])
    assert cli("area", "map.tif", "points.csv", "--json").json["classes"] == by_id["classes"]
    assert np.sum(by_id["counts"]) == 60


def test_the_mapped_column_is_never_the_reference(cli, tmp_path, drawn):
    assert "has a class yet" in cli("area", "map.tif", "points.csv").err
    assert "no reference" in cli("area", "map.tif", "points.csv", "--class-field", "mapped").err
    pd.read_csv("points.csv").drop(columns="class").to_csv("points.csv", index=False)
    assert "has a class yet" in cli("area", "map.tif", "points.csv").err
    fill(tmp_path / "points.csv", drawn, "seen")
    assert cli("area", "map.tif", "points.csv", "--json").json["oa"] < 0.95


def test_a_sheet_keeps_names_as_text_and_has_degrees(drawn):
    table = pd.read_csv("points.csv")
    assert set(table["mapped_name"]) == {"'=roof", "Straße", "tree"}
    assert table["longitude"].between(13.2, 13.3).all() and table["latitude"].between(52.5, 52.6).all()


def test_only_a_blank_sheet_is_replaced(cli, tmp_path, drawn):
    for name in ("points.csv", "points.gpkg", "points.gpkg"):
        assert cli("sample", "map.tif", "-n", 90, "-o", name).code == 0
    for name in ("points.csv", "points.gpkg"):
        fill(tmp_path / name, [1, *[None] * 89])
        assert "would be lost" in cli("sample", "map.tif", "-o", name).err


def test_a_class_that_the_map_lacks_gets_an_area(cli, tmp_path, drawn):
    fill(tmp_path / "points.csv", ["tre"] * 5 + drawn[5:])
    areas = cli("area", "map.tif", "points.csv", "--json").json
    assert [areas["classes"][-1][key] for key in ("name", "mapped_ha", "producers_accuracy")] == ["tre", 0, 0]
    assert sum(row["estimated_pixels"] for row in areas["classes"]) == pytest.approx(1800)
    assert "Did you mean tree?" in areas["notes"][-1]


def test_references_that_cannot_check_the_map_are_refused(cli, tmp_path, drawn):
    fill(tmp_path / "points.csv", np.where(pd.read_csv("points.csv")["mapped"] == 1, None, drawn))
    assert "No reference pixel lies in class 1" in cli("area", "map.tif", "points.csv").err
    fill(tmp_path / "points.csv", ["grass"] * 90)
    assert "None of the classes" in cli("area", "map.tif", "points.csv").err
    fill(tmp_path / "points.csv", drawn)
    draw_map(tmp_path / "other.tif", seed=1)
    assert "drawn from" in cli("area", "other.tif", "points.csv").err
    assert "at least 6 points" in cli("sample", "map.tif", "-n", 5).err


def test_areas_give_bounds_and_the_whole_truth_gives_the_truth(cli, tmp_path):
    _, truth = draw_map(path := tmp_path / "map.npy", grid=None)
    np.save(tmp_path / "patch.npy", truth * (np.arange(40) >= 31)[:, None])
    rings = {1: (0, 25), 2: (25, 45), 3: (45, 50)}
    shapes = [
        {
            "properties": {"class": id_},
            "geometry": {"type": "Polygon", "coordinates": [[[a, 31], [b, 31], [b, 40], [a, 40], [a, 31]]]},
        }
        for id_, (a, b) in rings.items()
    ]
    (tmp_path / "patch.geojson").write_text(json.dumps({"features": shapes}))
    for name in ("patch.npy", "patch.geojson"):
        areas = cli("area", path, tmp_path / name, "--json").json
        assert not areas["random"] and "not a random sample" in " ".join(areas["notes"])
        assert areas["classes"][2]["interval_pixels"] == pytest.approx([45, 45 + 1350])

    np.save(tmp_path / "truth.npy", truth)
    areas = cli("area", path, tmp_path / "truth.npy", "--pixel-size", 100, "--json").json
    assert areas["classes"][2]["interval_ha"] == pytest.approx([180, 180])


def test_a_folder_of_maps_is_one_area(cli, tmp_path):
    (folder := tmp_path / "maps").mkdir()
    _, truth = draw_map(folder / "01.tif", grid=None)
    draw_map(folder / "02.tif", grid=None, seed=1)
    points = cli("sample", folder, "-n", 900, "-o", tmp_path / "points.csv", "--json").json["points"]
    assert {point["image"] for point in points} == {"01", "02"}
    fill(tmp_path / "points.csv", looked_up(points, truth))
    assert holds_the_truth(cli("area", folder, tmp_path / "points.csv", "--json").json, (1800, 1440, 360))
