import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hsitune
from hsitune.methods import plugins, registry
from hsitune.spec.plan import make_plan
from tests.scenes import write_scene

ROOT = Path(__file__).parents[2]
EXAMPLE = re.search(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)[1]


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setattr(plugins, "active", {})


def test_the_documented_example_is_searched_registered_and_loaded_elsewhere(tmp_path, ray_session, workspace):
    assert len(EXAMPLE.splitlines()) < 30
    (tmp_path / "mine.py").write_text(EXAMPLE)
    space = {"model": {"tiny_cnn": "auto", "boosting": {"max_iter": 5, "max_depth": {"low": 2, "high": 3}}}}
    spec = write_scene(tmp_path, space, {"trials": 4, "ensemble": 4, "sampler": "grid"})
    result = hsitune.run(spec | {"plugins": [tmp_path / "mine.py"]})
    assert result.trials.failed == 0
    assert {result.history[number].params["model"] for number in result.best.members} == {"tiny_cnn", "boosting"}
    assert result.test.oa > 0.8
    assert hsitune.check_method("tiny_cnn") == hsitune.check_method("boosting", max_iter=3) == []

    (tmp_path / "mine.py").unlink()
    script = "import hsitune, numpy as np; np.save('map.npy', hsitune.load('field').predict(np.load('cube.npy')))"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = hsitune.load("field").predict(np.load(tmp_path / "cube.npy"))
    assert np.array_equal(np.load(tmp_path / "map.npy"), expected)


@pytest.mark.parametrize(
    ("own", "search", "rates"),
    [("", {}, "0.001 to 0.1 (log)"), ('"lr": [0.5], ', {}, "0.5"), ("", {"sampler": "grid"}, "None")],
)
def test_a_networks_auto_searches_its_learning_rate_or_says_why_not(tmp_path, own, search, rates):
    (tmp_path / "mine.py").write_text(EXAMPLE.replace('{"width"', f'{{{own}"width"'))
    spec = write_scene(tmp_path, {"model": {"tiny_cnn": "auto", "boosting": "auto"}}, search)
    plan = make_plan(spec | {"plugins": [tmp_path / "mine.py"]})
    domains = {key: domain for _, key, domain in plan.space.domains()}
    assert str(domains.pop("lr", None)) == rates
    assert domains.keys() == {"width", "max_iter"}
    assert any("lr stays at 0.01" in note for note in plan.notes) == bool(search)


def test_an_entry_point_registers_its_methods(tmp_path, monkeypatch):
    source = "import hsitune\nfrom sklearn.decomposition import NMF\nhsitune.register(NMF)\n"
    (tmp_path / "their_methods.py").write_text(source)
    (info := tmp_path / "theirs-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[hsitune.methods]\ntheirs = their_methods\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins.load_entry_points.cache_clear()
    assert "nmf" in registry.names("reduce")
    assert make_plan(write_scene(tmp_path, {"reduce": {"nmf": {"n_bands": 3}}, "model": "knn"})).plugins == [source]


def test_loading_a_plugin_again_brings_back_its_own_version():
    old, new = EXAMPLE, EXAMPLE.replace("width: int = 32", "width: int = 8")
    for source, width in ((old, 32), (new, 8), (old, 32)):
        plugins.load_plugin(source)
        assert registry.find("model", "tiny_cnn")().width == width


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = 1", "registers nothing"),
        ("import no_such_module", "ModuleNotFoundError"),
        ("import hsitune, sklearn.svm\nhsitune.register(sklearn.svm.SVC, name='svm')", "already has"),
        ("import hsitune, sklearn.svm\nhsitune.register(sklearn.svm.SVC, space={'c': [1]})", "no parameter c"),
        ("import hsitune\nhsitune.register(dict)", "Cannot register dict"),
    ],
)
def test_a_faulty_plugin_is_refused(tmp_path, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(hsitune.UserError, match=message):
        make_plan(write_scene(tmp_path) | {"plugins": [tmp_path / "mine.py"]})
