import numpy as np
import pytest
from PIL import Image

from hsitune.spec.plan import make_plan
from tests.fitted import fit_model
from tests.formats import save_npy
from tests.labelled import write
from tests.scenes import generate, write_scene


@pytest.fixture
def truth(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cube, ids = generate(ids=(0, 1, 2), noise=0.05)
    save_npy(tmp_path / "cube.npy", cube)
    return ids


def counts(cli):
    found = cli("check", "spec.yaml", "--set", "space={model: knn}", "--json").json
    return {row["id"]: row["labelled"] for row in found["classes"]}


def test_init_stops_at_an_undeclared_fill_and_keeps_the_answer(cli, tmp_path, truth):
    save_npy(tmp_path / "mask.npy", np.where(np.indices(truth.shape).min(0) % 10 < 5, 255, truth))
    assert "--unlabelled" in cli("init", "cube.npy", "mask.npy").err
    assert "whole numbers" in cli("init", "cube.npy", "mask.npy", "--unlabelled", "void").err
    assert cli("init", "cube.npy", "mask.npy", "--unlabelled", "255").code == 0
    assert list(counts(cli)) == [0, 1, 2]


def test_init_takes_a_table(cli, tmp_path, truth):
    rows = [f"{row};{column};{truth[row, column]}" for row in range(2, 40, 5) for column in range(2, 40, 5)]
    write(tmp_path / "points.csv", "\n".join(["row;column;class", *rows]))
    assert cli("init", "cube.npy", "points.csv", "--unlabelled", "[]").code == 0
    assert counts(cli) == dict(enumerate(np.bincount(truth[2::5, 2::5].ravel())))


def test_evaluate_knows_a_colour_by_the_name_that_it_was_given(cli, tmp_path, truth, monkeypatch):
    spec = write_scene(tmp_path, ids=(0, 1, 2), noise=0.05)
    picture = np.array([(0, 0, 255), (0, 128, 0), (255, 0, 0)], "u1")[truth]
    Image.fromarray(picture).save("mask.png")
    spec["data"] |= {"labels": "mask.png", "classes": ["water", "grass", "soil"]}
    model = fit_model(make_plan(spec), {"reduce": "none", "filter": "none", "model": "knn"})
    monkeypatch.setattr("hsitune.tracking.registry.load", lambda *_: model)
    Image.fromarray(picture * (truth > 0)[..., None]).save("other.png")
    scores = cli("evaluate", "m", "cube.npy", "other.png", "--json").json
    assert (scores["oa"], [row["name"] for row in scores["classes"]]) == (1, ["grass", "soil"])


def test_evaluate_takes_zero_for_a_class_if_the_model_has_it(cli, tmp_path, truth, monkeypatch):
    spec = write_scene(tmp_path, ids=(0, 1, 2), noise=0.05)
    spec["data"]["unlabelled"] = []
    model = fit_model(make_plan(spec), {"reduce": "none", "filter": "none", "model": "knn"})
    monkeypatch.setattr("hsitune.tracking.registry.load", lambda *_: model)
    save_npy(tmp_path / "part.npy", np.where(np.arange(40) < 10, truth, 255))
    for labels, pixels in ("labels.npy", 1600), ("part.npy", 400):
        scores = cli("evaluate", "m", "cube.npy", labels, "--json").json
        assert (scores["oa"], scores["pixels"]) == (1, pixels)


def test_inspect_shows_masks_and_unclear_ids(cli, tmp_path, truth):
    Image.fromarray(np.array([(0, 0, 0), (0, 128, 0), (255, 0, 0)], "u1")[truth]).save("mask.png")
    assert [row["name"] for row in cli("inspect", "mask.png", "--json").json["classes"]] == ["#008000", "#ff0000"]
    facts = cli("inspect", save_npy(tmp_path / "a.npy", np.where(truth, truth, 255)), "--json").json
    assert [row["id"] for row in facts["classes"]] == [1, 2, 255] and "data.unlabelled" in facts["notes"][-1]


def test_a_raster_has_its_names_in_a_code_page(cli, tmp_path, truth):
    names = "".join(f"<Category>{name}</Category>" for name in ("трава", "почва", "вода"))
    band = f'<PAMRasterBand band="1"><CategoryNames>{names}</CategoryNames></PAMRasterBand>'
    write(tmp_path / "草地.tif.aux.xml", f"<PAMDataset>{band}</PAMDataset>", "cp1251")
    Image.fromarray(truth.astype("u1")).save("草地.tif")
    assert [row["name"] for row in cli("inspect", "草地.tif", "--json").json["classes"]] == ["трава", "почва", "вода"]
