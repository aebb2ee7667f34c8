import random
import shutil
from pathlib import Path

import pytest

from hsitune import UserError
from hsitune.spec.document import read_document
from hsitune.spec.plan import make_plan
from tests.scenes import write_scene

CLEAN = """\
name: field
data: {cube: cube.npy, labels: labels.npy}
split: {protocol: per_class, train: 20}
space:
  reduce:
    pca: {n_bands: {low: 2, high: 9, step: 3}}
  model:
    amamnet: {lr: 1e-4, depth: [1, 2]}
search:
  time: 1m30s
"""


@pytest.fixture
def spec(tmp_path):
    write_scene(tmp_path)

    def save(text=CLEAN):
        (tmp_path / "spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "spec.yaml"

    return save


def settings(plan):
    return [setting.params for setting in plan.space.grid()]


def test_a_spec_is_read_from_any_folder(spec, monkeypatch):
    monkeypatch.chdir("/")
    plan = make_plan(spec())
    assert plan.spec.search.seconds == 90
    found = [(each["reduce.n_bands"], each["model.depth"], each["model.lr"]) for each in settings(plan)]
    assert found == [(bands, depth, 0.0001) for bands in (2, 5, 8) for depth in (1, 2)]


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("amamnet", "AMamNet").replace("pca", "PCA").replace("per_class", "Per_Class"),
        CLEAN.replace("1e-4", "0.0001").replace("1m30s", "90"),
        CLEAN.replace("\n  model:", "\n  filter: none\n  model:"),
    ],
)
def test_other_ways_of_saving_a_spec_give_the_same_study(spec, text):
    assert make_plan(spec(text)).identity == make_plan(spec()).identity


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  time:", "  tiem:", "line 10, search.tiem: unknown key. Did you mean time?"),
        ("search:", "serach:", "line 9, serach: unknown key. Did you mean search?"),
        ("labels:", "lables:", "line 2, data.lables: unknown key. Did you mean labels?"),
        ("depth:", "dept:", "line 8, space.model.amamnet.dept: amamnet has no parameter dept. Did you mean depth?"),
        ("amamnet", "amamnett",
         "line 8, space.model.amamnett: There is no model method amamnett. Did you mean amamnet?"),
        ("pca:", "svm:", "svm is not a reduce method. Move it under model."),
        ("  time: 1m30s", "  time: 1m\n  time: 2m", 'line 11: duplicate key "time": it is given twice'),
        ("1e-4", "-1", "lr must be above 0"),
        ("1e-4", "fast", "lr must be a number, not 'fast'"),
        ("1e-4", ".nan", "lr must be a number"),
        ("[1, 2]", "[]", "empty list"),
        ("[1, 2]", "[1.5]", "depth must be a whole number"),
        ("[1, 2]", "[1, 2", "not valid YAML"),
        ("low: 2", "low: 20", "low 20 above high 9"),
        ("{low: 2, high: 9, step: 3}", "13", "asked for 13 bands, and can give at most 12"),
        ("1m30s", "soon", "not a duration"),
        ("time: 1m30s", "trials: 0", "search.trials: should be greater than or equal to 1, not 0"),
        ("time: 1m30s", "objective: n_bands", "needs a score beside its cost"),
        ("time: 1m30s", "compare: [colour]", "the space has no colour"),
        ("train: 20", "train: 0.5", "train is a count"),
        ("train: 20", "train: 900", "Class 1 has 400 labelled pixels"),
        ("cube.npy", "cub.npy", "cub.npy"),
        ("name: field", "name: ../x", "cannot name a folder"),
        ("name: field\n", "", "the key name is missing"),
        ("depth: [1, 2]", "momentum: 0.5", "no effect unless optimizer is sgd"),
        ("name: field", "name: " + "[" * 500 + "]" * 500, "levels"),
        ("name: field", "a: &a [1,1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a]\n"
         "c: &c [*b,*b,*b,*b,*b,*b,*b,*b]\n"
         "d: &d [*c,*c,*c,*c,*c,*c,*c,*c]\ne: [*d,*d,*d,*d,*d,*d,*d,*d]", "20,000 values"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(spec, cli, tmp_path, old, new, message):
    outcome = cli("run", spec(CLEAN.replace(old, new)), "--workspace", tmp_path / "runs")
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not (tmp_path / "runs").exists()


def test_set_overrides_adds_and_removes_keys(spec, tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.copy(tmp_path / "cube.npy", elsewhere / "other.npy")
    monkeypatch.chdir(elsewhere)
    changes = ["search.trials=8", "search.time=null", "space.model.amamnet.lr=[1e-3]", "data.cube=other.npy"]
    plan = make_plan(spec(), changes)
    assert (plan.spec.search.trials, plan.spec.search.seconds) == (8, None)
    assert Path(plan.spec.data[0].cube) == elsewhere / "other.npy"
    assert {each["model.lr"] for each in settings(plan)} == {0.001}
    with pytest.raises(UserError, match=r"--set search.trails: unknown key. Did you mean trials\?"):
        make_plan(spec(), ["search.trails=8"])


def test_setting_another_protocol_or_cube_drops_the_keys_of_the_old_one(tmp_path):
    files = write_scene(tmp_path)["data"]
    changes = ["split.train=0.1", "split.protocol=fraction", *(f"data.{key}={path}" for key, path in files.items())]
    assert len(make_plan("amamnet", [*changes, "space={model: svm}"]).splits[0].train) == 160


def test_only_the_budget_may_change_within_a_study(spec):
    base = make_plan(spec()).identity
    assert make_plan(spec(), ["search.trials=99", "search.resources.cpu=2"]).identity == base
    for change in ("split.seed=1", "space.model.amamnet.depth=1", "search.objective=aa", "data.drop_bands=[0]"):
        assert make_plan(spec(), [change]).identity != base


def test_blocks_are_not_crossed_and_defaults_come_first(tmp_path):
    space = [{"reduce": "pca", "model": {"knn": {"k": [1, 5]}}}, {"model": {"svm": {"C": [1, 10]}, "knn": None}}]
    plan = make_plan(write_scene(tmp_path, space))
    assert [(each["reduce"], each["model"]) for each in settings(plan)] == [
        ("pca", "knn"), ("pca", "knn"), ("none", "svm"), ("none", "svm"), ("none", "knn")
    ]  # fmt: skip
    first, second, third = (setting.params for setting in plan.space.starts(random.Random(0)))
    assert (first["model.k"], first["reduce.n_bands"]) == (5, 12)
    assert (second["model"], third["model"]) == ("svm", "knn")


def test_a_spatial_split_narrows_a_default_window_and_refuses_a_named_one(tmp_path):
    spec = write_scene(tmp_path, {"model": "amamnet"}, size=(80, 80)) | {"split": {"gap": 4}}
    plan = make_plan(spec)
    assert settings(plan)[0]["model.patch"] == 5
    assert any("patch of 8 is narrowed to 5" in note for note in plan.notes)
    with pytest.raises(UserError, match=r"patch = 7: .* 7 pixels wide, and 5 is the limit.*raise the gap"):
        make_plan(spec | {"space": {"model": {"amamnet": {"patch": [3, 7]}}}})


def test_values_that_the_data_cannot_take_are_cut_from_a_range(tmp_path):
    plan = make_plan(write_scene(tmp_path, {"reduce": {"pca": {"n_bands": {"low": 10, "high": 40}}}, "model": "knn"}))
    assert [each["reduce.n_bands"] for each in settings(plan)] == [10, 11, 12]
    assert any("10 to 12" in note for note in plan.notes)


def test_tabs_that_an_editor_leaves_at_the_ends_of_lines_do_no_harm(tmp_path):
    (tmp_path / "spec.yaml").write_text("name: a\t\ndata:\t\n  scene: indian_pines\t\n\t\nspace: auto\t\n")
    assert read_document(tmp_path / "spec.yaml").tree["data"] == {"scene": "indian_pines"}
