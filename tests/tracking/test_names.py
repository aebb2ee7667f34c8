"""After a user corrects, tidies or deletes, every command says what is true now.

What is not tried `anywhere` here meets a server in test_story.py.
"""

import io
import os
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType

import hsitune
from hsitune.study.stored import holding_study
from hsitune.version import VERSION
from tests.cluster.probing import wait_for
from tests.tracking.field import STRONG, WEAK, shown_score

NOTE = "mlflow.note.content"


def test_a_champion_from_labels_that_have_changed_gives_way_unless_a_person_chose_it(field):
    field.label(swapped=True)
    field.run()
    field.label(swapped=False)
    assert "since changed" in field.run()["promotion"]["reason"]
    assert field.predicting().json["model"] == field.report("field")[0]["model"] == "models:/field/2"
    assert field.accuracy() > 0.9

    field.client.set_registered_model_alias("field", "champion", "1")
    again = field.run(WEAK)["promotion"]
    assert (again["alias"], "by hand, though" in again["reason"]) == ("challenger", True)
    assert field.predicting().json["model"] == field.report("field")[0]["model"] == "models:/field/1"


def test_new_names_and_wavelengths_reach_the_model_with_no_new_search(field):
    first = field.run()
    field.names[1] = "meadow"
    renamed = field.running()
    assert renamed.json["test"]["classes"][0]["name"] == hsitune.load("field").names[1] == "meadow"
    field.set_wavelengths(900)
    assert field.predicting().code == 2
    shifted = field.running()
    assert field.predicting().json["model"] == shifted.json["model"] == "models:/field/3"
    for outcome in (renamed, shifted):
        assert (outcome.json["study"], outcome.json["test"]["oa"]) == (first["study"], first["test"]["oa"])
        assert (outcome.json["times_tested"], "trial 0 complete" in outcome.err) == (1, False)
    assert "meadow" not in field.report("models:/field/1")[1].partition("<h2>Spec</h2>")[0]


def test_the_suggested_report_and_table_are_of_the_study_that_was_run(field, monkeypatch, tmp_path):
    first, second, again = [field.running(space, repeats=2, trials=1) for space in (WEAK, STRONG, WEAK)]
    monkeypatch.chdir(tmp_path)
    for line in again.err.splitlines():
        if line.startswith(("  hsitune report", "  hsitune table")):
            assert f"of models:/field/1, study {first.json['study']}" in field.cli(*shlex.split(line)[1:]).out
    assert shown_score((tmp_path / "report.html").read_text(encoding="utf-8")) == f"{first.json['test']['oa']:.2%}"
    mean = sum(row["test"]["oa"] for row in first.json["comparison"]) / 2
    assert f"{100 * mean:.2f}" in (tmp_path / "table.tex").read_text()
    assert shown_score(field.report("field")[1]) == f"{second.json['test']['oa']:.2%}"
    assert field.report("field", "--study", first.json["study"])[0]["model"] == "models:/field/1"


def test_each_version_keeps_its_own_map_report_and_score(anywhere):
    field, space = anywhere, {"reduce": {"uniform": {"n_bands": [1, 8]}}, "model": "knn"}
    winner = field.run(space)
    before = field.logged(1)
    other = field.run(space, "--trial", 1 - winner["best"]["trial"])
    assert field.logged(1) == before
    assert before[0] == winner["test"]["oa"] != other["test"]["oa"] == field.logged(2)[0]
    for result in (winner, other):
        number, score = result["promotion"]["version"], f"{result['test']['oa']:.2%}"
        assert shown_score(field.report(result["model"])[1]) == shown_score(field.logged(number)[1]) == score
    assert field.run(space)["model"] == "models:/field/1"


def test_running_again_says_where_the_model_stands_now(field):
    strong, weak = field.run(), field.run(WEAK)
    field.client.set_registered_model_alias("field", "champion", "2")
    assert "models:/field/1 is not the champion: version 2 was made the champion by hand" in field.running().err
    assert field.aliases()["champion"] == 2

    field.client.rename_registered_model("field", "Bob's")
    assert "Run its spec again" in field.predicting().err
    assert field.report("Bob's")[0]["study"] == weak["study"]
    again = field.running(WEAK)
    assert (again.json["model"], "Registering it again" in again.err) == ("models:/field/1", True)
    said, page = field.report("field", "--study", strong["study"])
    assert (said["model"], "models:/field/1" in page) == (None, False)
    assert [row["model"] for row in field.cli("list", "field", "--json").json["studies"]] == [None, "models:/field/1"]

    field.client.delete_registered_model("field")
    assert field.run()["model"] == field.predicting().json["model"] == "models:/field/1"
    assert field.accuracy() > 0.9
    field.client.delete_model_version("field", "1")
    assert "earlier version was gone" in field.running(STRONG, "--trial", strong["best"]["trial"]).err


def test_deleted_runs_stay_deleted(anywhere):
    field = anywhere
    field.run()
    field.client.delete_run(field.runs()[0][0].info.run_id)
    field.purge()
    field.client.delete_run(field.runs()[0][1].info.run_id)
    field.run(trials=3)
    assert list(field.runs()[0]) == [2]

    field.client.delete_experiment(old := field.experiment())
    assert "stay deleted" in field.running(WEAK).err
    assert (sorted(field.runs()[0]), len(field.runs()[1])) == ([0, 1], 1)
    assert field.client.get_experiment(old).lifecycle_stage == "deleted"
    assert field.runs(old) == ({}, []) != field.runs(old, ViewType.ALL)


def test_an_experiment_deleted_during_a_search_is_filled_in_again(anywhere, monkeypatch):
    field = anywhere

    def delete(display, trial):
        if trial.number == 0:
            wait_for(lambda: field.client.get_experiment_by_name("field") and field.runs()[0])
            wait_for(lambda: field.runs()[0][0].info.status == "FINISHED")
            field.client.delete_experiment(field.experiment())

    monkeypatch.setattr("hsitune.report.terminal.progress.Display.trial_ended", delete)
    outcome = field.running(trials=3)
    assert (outcome.err.count("logged again"), "The search goes on" in outcome.err) == (1, False)
    assert sorted(field.runs()[0]) == [0, 1, 2]
    assert field.logged(1)[0] == outcome.json["test"]["oa"]


def test_a_model_that_was_purged_is_made_again_from_its_study(anywhere):
    field = anywhere
    first = field.run()
    field.client.delete_experiment(field.experiment())
    field.purge()
    gone = field.predicting()
    assert (gone.code, "Run its spec again" in gone.err) == (2, True)
    assert "its files are gone" in field.cli("list").out
    assert field.run()["model"] == field.predicting().json["model"] == "models:/field/2"
    assert (field.logged(2)[0], sorted(field.runs()[0])) == (first["test"]["oa"], [0, 1])


def test_a_study_goes_on_in_its_renamed_experiment_after_a_move(field, workspace, monkeypatch):
    field.run()
    field.client.rename_experiment(field.experiment(), "first try")
    monkeypatch.setenv("HSITUNE_WORKSPACE", str(moved := workspace.rename(workspace.with_name("moved"))))
    assert field.predicting().code == 0
    field.run(trials=3)
    trials, others = field.runs(field.experiment("first try"))
    assert sorted(trials) == [0, 1, 2]
    assert all(run.info.artifact_uri.startswith(moved.as_uri()) for run in (*trials.values(), *others))
    assert not workspace.exists()


def test_what_a_person_wrote_stays_when_a_study_is_extended(anywhere):
    field = anywhere
    field.run(STRONG, "--trial", 0, trials=1)
    client, (run,) = field.client, field.runs()[1]
    client.set_tag(run.info.run_id, NOTE, run.data.tags[NOTE] + "\nFlown at noon.")
    client.update_run(run.info.run_id, name="Monday")
    described = client.get_model_version("field", "1").description
    client.update_model_version("field", "1", described.replace("Winner", "Winner (checked)"))
    assert field.run(STRONG, "--trial", 0, trials=2)["model"] == "models:/field/1"
    (run,) = field.runs()[1]
    assert (run.info.run_name, "Flown at noon." in run.data.tags[NOTE]) == ("Monday", True)
    assert ("2 complete" in run.data.tags[NOTE], "1 complete" in run.data.tags[NOTE]) == (True, False)
    assert "Winner (checked)" in client.get_model_version("field", "1").description


def test_a_blend_is_shown_as_one_and_its_trials_lead_to_its_version(field):
    result = field.run({"model": ["svm", "knn", "logistic"]}, trials=3, ensemble=3)
    members, version = result["best"]["members"], field.client.get_model_version("field", "1")
    (listed,) = field.cli("list", "--json").json["versions"]
    assert listed["setting"] == version.tags["setting"]
    assert listed["setting"].startswith(f"blend of {len(members)}: ")
    assert listed["setting"].count(" + ") == len(members) - 1 > 0
    assert len(version.tags) <= 7
    for number, run in field.runs()[0].items():
        marks = run.info.run_name.endswith("★"), version.run_id in run.data.tags.get(NOTE, "")
        assert marks == (number in members,) * 2


def test_a_read_only_copy_is_listed_and_maps(field, workspace, tmp_path, monkeypatch):
    field.run()
    moved = workspace.rename(tmp_path / "moved")
    (shelf := tmp_path / "shelf").mkdir()
    if subprocess.run(["mount", "--bind", "-o", "ro", moved, shelf], capture_output=True).returncode:
        pytest.skip("needs the right to mount a folder read-only")
    try:
        monkeypatch.setenv("HSITUNE_WORKSPACE", str(shelf))
        assert field.cli("list", "--json").json["studies"][0]["model"] == "models:/field/1"
        assert field.predicting().json["model"] == field.run()["model"] == field.report("field")[0]["model"]
        for refused in (field.running(WEAK), field.cli("delete", "field", "--yes"), field.cli("promote", "field", 1)):
            assert (refused.code, "is read-only" in refused.err) == (2, True)
    finally:
        subprocess.run(["umount", "--lazy", shelf], check=True)


def test_delete_asks_and_then_frees_a_study(field, workspace, monkeypatch):
    strong, weak = field.run(), field.run(WEAK)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    declined = field.cli("delete", "field")
    assert (declined.code, "models:/field/1 (the champion)" in declined.err) == (1, True)
    with holding_study(workspace / "studies/field" / weak["study"]):
        assert "Another hsitune" in field.cli("delete", "field", "--yes").err
    assert len(field.cli("list", "--json").json["versions"]) == 2

    deleted = field.cli("delete", "field", "--study", strong["study"], "--yes", "--json")
    assert (deleted.json["models"], "no champion now" in deleted.err) == (["models:/field/1"], True)
    listed = field.cli("list", "--json").json
    assert [row["study"] for row in (*listed["studies"], *listed["versions"])] == [weak["study"]] * 2
    assert (sorted(field.runs()[0]), field.run()["model"]) == ([0, 1], "models:/field/3")

    field.client.rename_registered_model("field", "kept")
    assert "Kept models:/kept/3" in field.cli("delete", "field", "--yes").out
    assert field.predicting("kept").code == 0
    assert not list(workspace.glob("studies/field/*"))


def test_delete_leaves_no_model_files(field, workspace):
    field.run()
    field.cli("delete", "field", "--yes")
    assert not list((workspace / "artifacts").iterdir())


@pytest.mark.parametrize("registry", ["server", "database"])
def test_models_go_to_the_registry_that_is_named(field, registry, request, empty_database, tmp_path, monkeypatch):
    uri = f"sqlite:///{shutil.copy(empty_database / 'mlflow.db', tmp_path)}"
    if registry == "server":
        request.getfixturevalue("remote")
        uri = os.environ["MLFLOW_TRACKING_URI"]
    with monkeypatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setenv("MLFLOW_REGISTRY_URI", uri)
        assert field.run()["model"] == field.predicting().json["model"] == "models:/field/1"
        assert field.cli("promote", "field", 1).code == 0
        patch.delenv("MLFLOW_REGISTRY_URI")
        assert field.cli("list", "--json").json["versions"] == []
    assert [model.name for model in MlflowClient(uri, uri).search_registered_models()] == ["field"]


def test_an_mlflow_that_does_not_fit_is_refused_in_words(field, workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mlflow.__version__", "3.20.0")
        assert "needs MLflow 3.16 to 3.19" in field.cli("list").err
    with closing(sqlite3.connect(workspace / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'later'")
    refused = field.cli("list")
    assert (refused.code, "database schema" in refused.err) == (2, True)


def test_the_version_is_printed(cli):
    assert cli("--version").out == f"hsitune {VERSION}\n"


def test_a_released_champion_is_shown_as_a_blend_and_gives_way_to_new_names(no_ray, cli, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    listed = cli("list", "--json").json
    assert listed["studies"][0]["model"] == "models:/field/1"
    assert listed["versions"][0]["setting"].startswith("blend of 3")

    def alias(*words):
        cheap = "--set", "space={model: knn}", "--set", "search={trials: 1}"
        return cli("run", "field.yaml", *cheap, *words, "--json").json["promotion"]["alias"]

    assert alias() == "challenger"
    assert alias("--set", "data.classes={2: meadow, 5: soil, 40: water}") == "champion"
