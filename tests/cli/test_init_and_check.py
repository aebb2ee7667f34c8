import subprocess
import sys

import numpy as np
import pytest

from hsitune.spec.document import read_document
from hsitune.spec.load import validate
from tests.scenes import generate, write_scene

AWKWARD = "~é #1: 'it\"s' {a}.v2"


@pytest.fixture
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_scene(tmp_path, size=(14, 14), field=3, ids=(2, 5, 40, 300))


def test_init_writes_a_spec_that_moves_with_its_files_and_scores_every_class(cli, scene, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "cube.npy").rename(tmp_path / "project" / f"{AWKWARD}.npy")
    np.save("project/dsm.npy", generate((14, 14))[0][..., 0])
    words = "init", f"project/{AWKWARD}.npy", "labels.npy", "--lidar", "project/dsm.npy", "-o", "project/spec.yaml"
    assert cli(*words).code == 0
    moved = (tmp_path / "project").rename(tmp_path / "moved") / "spec.yaml"
    spec = validate(read_document(moved))
    assert (spec.name, spec.space) == ("é-1-it-s-a-v2", "auto")
    assert spec.split.protocol == "nested"
    found = cli("check", moved, "--json", "--set", "space={model: svm}").json
    assert found["scene"]["lidar"] == 1
    assert [row["id"] for row in found["classes"] if row["test"]] == [2, 5, 40, 300]


def test_init_overwrites_only_a_spec_and_only_when_told_to(cli, scene, tmp_path):
    (tmp_path / "spec.yaml").write_text("mine")
    assert "--force" in cli("init", "cube.npy", "labels.npy", "-o", "spec.yaml").err
    assert cli("init", "cube.npy", "missing.npy", "-o", "spec.yaml", "--force").code == 2
    assert (tmp_path / "spec.yaml").read_text() == "mine"
    assert cli("init", "cube.npy", "labels.npy", "-o", "cube.npy", "--force").code == 2
    assert cli("init", "cube.npy", "labels.npy", "-o", "spec.yaml", "--force").code == 0
    assert "space: auto" in (tmp_path / "spec.yaml").read_text()


def test_check_shows_the_plan_and_starts_and_writes_nothing(scene, save_spec, tmp_path):
    scene["data"]["classes"] = {300: "[bold]rye"}
    path = save_spec(scene)
    before = set(tmp_path.iterdir())
    words = [sys.executable, "-X", "importtime", "-m", "hsitune", "check", path, "--set", "search.resources.gpu=60"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    for text in ("300", "[bold]rye", "per_class: 80 training pixels", "knn(k", "2 trials", "asks for 60 GPU"):
        assert text in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"ray", "mlflow", "optuna"}
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({"protocol": "spatial"}, "set split.gap to"),
        ({"protocol": "per_class", "train": 50}, "small_class"),
        ({"protocol": "masks", "train": "labels.npy", "test": "labels.npy"}, "overlap by 196 pixels"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused_before_anything_starts(cli, scene, save_spec, command, split, message):
    path = save_spec(scene | {"split": split})
    outcome = cli(command, path)
    assert outcome.code == 2
    assert message in outcome.err
    assert not (path.parent / "hsitune-runs").exists()
