"""Tables from real searches, run in this process."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import hsitune
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace
from tests.scenes import write_scene

pytestmark = pytest.mark.usefixtures("no_ray", "workspace")

NAMES = "../a b", "=a/B", "a_b%"
SMOOTH = {"filter": {"gaussian": {"sigma": 1}}, "model": {"knn": {"k": [3, 5]}}}
WEAK = {"reduce": {"uniform": {"n_bands": 1}}, "model": "knn"}


def test_every_format_marks_ties_and_says_what_each_row_did(tmp_path, cli, save_spec):
    space = [block | {"name": name} for name, block in zip(NAMES, (SMOOTH, SMOOTH, WEAK), strict=True)]
    spec = write_scene(tmp_path, space, {"trials": 2, "compare": "name", "repeats": 2}, noise=1.2, field=8)
    outcome = cli("run", save_spec(spec), "--json")
    assert [row["mark"] for row in outcome.json["standings"]] == ["best", "tied", "worse"]
    assert re.search(r"=a/B +[\d.]+ ± [\d.]+ † +tied", outcome.err)
    assert re.search(r"the table's rows have 0\.0% to \d\d", outcome.err)

    texts = {}
    for suffix in ("csv", "md", "tex", "json"):
        assert cli("table", "field", "-o", tmp_path / f"t.{suffix}", "--figures", tmp_path / "maps").code == 0
        texts[suffix] = (tmp_path / f"t.{suffix}").read_text("utf-8-sig")
    rows = list(csv.DictReader(texts["csv"].splitlines()))
    assert [(row["standing"], float(row["trials"])) for row in rows] == [("best", 2), ("tied", 2), ("worse", 1)]
    assert float(rows[0]["overlap (%)"]) > 90 and float(rows[2]["overlap (%)"]) == 0
    assert float(rows[2]["gap (points)"]) == pytest.approx(
        float(rows[2]["OA (%)"]) - float(rows[0]["OA (%)"]), abs=1e-4
    )
    assert re.search(r"gaussian > knn\(k=[35]\)$", rows[0]["chosen"]) and rows[2]["chosen"] == "uniform > knn"
    assert texts["md"].count("†**") == texts["tex"].count(r"$^\dagger$}") == 6  # two rows in three tables
    assert "across 2 repeats" in texts["md"] and "across 2 repeats" in texts["tex"]
    assert [row["mark"] for row in json.loads(texts["json"])["rows"]] == ["best", "tied", "worse"]

    client = connect(Workspace())
    logged = Path(client.download_artifacts(client.get_model_version("field", "1").run_id, "", tmp_path / "maps"))
    names = [row["map"] for row in rows]
    assert names == ["row-01-a-b.png", "row-02-a-b.png", "row-03-a-b.png"]
    maps = [(logged / "figures" / name).read_bytes() for name in names]
    assert maps == [(tmp_path / "maps" / name).read_bytes() for name in names] and maps[0] != maps[2]
    assert all(
        text in (logged / "report.html").read_text("utf-8") for text in ("†", ">tied<", "knn(k=", "across 2 repeats")
    )


@pytest.mark.parametrize("split", [{}, {"protocol": "spatial", "gap": 1}])
def test_one_repeat_is_tested_and_says_what_it_cannot_see(tmp_path, cli, split):
    space = {"reduce": {"uniform": {"n_bands": [1, 12]}}, "model": "knn"}
    spec = write_scene(tmp_path, space, {"trials": 1, "compare": "n_bands"}, noise=0.8, field=6) | {"split": split}
    result = hsitune.run(spec, quiet=True)
    weak, strong = (tested.test.oa for tested in result.comparison)
    assert [row.mark for row in result.standings] == ["worse", "best"]
    assert result.standings[0].gap == pytest.approx(weak - strong)
    assert "With one repeat" in cli("table", "field", "--json").json["note"]


def test_a_study_without_its_fields_scores_says_so_and_gains_them_when_extended(tmp_path, cli, workspace):
    spec = write_scene(tmp_path, {"model": ["knn", "naive_bayes"]}, {"trials": 1, "compare": "model"})
    hsitune.run(spec, quiet=True)
    (stored,) = workspace.glob("studies/*/*/result.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"standings": []}))
    for file in stored.parent.glob("tested/*-fields.npz"):
        file.unlink()
    assert "Raise search.trials" in cli("table", "field", "-o", tmp_path / "t.csv").out
    assert len(hsitune.run(spec, overrides=["search.trials=2"], quiet=True).standings) == 2


def test_each_repeat_has_a_seed_of_its_own_even_on_fixed_masks(tmp_path):
    spec = write_scene(tmp_path, {"model": {"random_forest": {"trees": 10}}}, {"trials": 1, "repeats": 2}, noise=1.5)
    labels = np.load(spec["data"].pop("labels"))
    trained = np.random.default_rng(0).random(labels.shape) < 0.1
    result = hsitune.run(spec | {"split": {"protocol": "masks", "train": labels * trained, "test": labels * ~trained}})
    assert result.comparison[0].test.confusion != result.comparison[1].test.confusion
    assert not result.standings
