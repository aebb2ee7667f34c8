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
