"""A seeded user who runs, edits, promotes, deletes and moves. No output may disagree with the registry."""

import random
import re
from dataclasses import dataclass

import numpy as np
import pytest
from mlflow.entities import ViewType

import hsitune
from hsitune.workspace import Workspace
from tests.tracking.field import STRONG, WEAK, shown_score


@dataclass(frozen=True)
class Made:
    """What a run said of its version, and what that was made from."""

    study: str
    oa: float
    swapped: bool
    name: str  # of class 1


class Story:
    def __init__(self, field, seed, patch):
        self.field, self.rng, self.patch = field, random.Random(seed), patch
        self.swapped, self.by_hand = False, False
        self.made: dict[str, Made] = {}  # by the version's run, which no renumbering changes

    def versions(self):
        return {int(each.version): each for each in self.field.client.search_model_versions("name = 'field'")}

    def champion(self):
        return self.field.aliases().get("champion") if self.versions() else None

    def has_files(self, version):
        """A purged run takes them with it."""
        experiments = [each.experiment_id for each in self.field.client.search_experiments(ViewType.ALL)]
        return bool(self.field.client.search_runs(experiments, f"run_id = '{version.run_id}'", ViewType.ALL))

    def run(self):
        before, chosen = self.champion(), self.by_hand
        words = self.rng.choice([(), (), ("--trial", 1)])
        result = self.field.run(self.rng.choice([WEAK, STRONG]), *words, trials=self.rng.choice([2, 2, 3]))
        number, alias = result["promotion"]["version"], result["promotion"]["alias"]
        version, aliases = self.versions()[number], self.field.aliases()
        assert result["model"] == f"models:/field/{number}"
        assert alias == next((each for each in ("champion", "challenger") if aliases.get(each) == number), "")
        assert float(version.tags["test_oa"]) == result["test"]["oa"]
        assert hsitune.load(result["model"]).names == self.field.names
        self.made[version.run_id] = Made(result["study"], result["test"]["oa"], self.swapped, self.field.names[1])
        champion = self.made[self.versions()[aliases["champion"]].run_id]
        if not chosen:
            assert (champion.swapped, champion.name) == (self.swapped, self.field.names[1])
        elif aliases["champion"] != before:
            assert result["promotion"]["reason"] and alias == "champion"
            self.by_hand = (
                "brought up to date" in result["promotion"]["reason"] or "gone" in result["promotion"]["reason"]
            )

    def relabel(self):
        self.swapped = not self.swapped
        self.field.label(self.swapped)

    def rename_class(self):
        self.field.names[1] = "meadow" if self.field.names[1] == "grass" else "grass"

    def promote(self):
        if versions := self.versions():
            number = self.rng.choice(sorted(versions))
            promoted = self.field.cli("promote", "field", number).code == 0
            assert promoted == self.has_files(versions[number]) and (self.champion() == number or not promoted)
            self.by_hand |= promoted

    def delete_version(self):
        if versions := self.versions():
            self.field.client.delete_model_version("field", str(self.rng.choice(sorted(versions))))

    def lose_model(self):
        if self.versions() and self.rng.random() < 0.5:
            self.field.client.rename_registered_model("field", f"old {self.rng.random()}")
        elif self.versions():
            self.field.client.delete_registered_model("field")

    def delete_experiment(self):
        experiment = self.field.client.get_experiment_by_name("field")
        if experiment and experiment.lifecycle_stage == "active":
            self.field.client.delete_experiment(experiment.experiment_id)
        if self.rng.random() < 0.5:
            self.field.purge()

    def delete_study(self):
        if folders := Workspace().study_folders():
            study = self.rng.choice(sorted(folders)).name
            assert self.field.cli("delete", "field", "--study", study, "--yes").code == 0
            assert study not in {self.made[each.run_id].study for each in self.versions().values()}

    def move(self):
        root = Workspace().root
        self.patch.setenv("HSITUNE_WORKSPACE", str(root.rename(root.with_name(f"moved {self.rng.random()}"))))

    def check(self):
        listed, versions, champion = self.field.cli("list", "--json").json, self.versions(), self.champion()
        self.by_hand &= champion is not None
        rows = {row["version"]: row for row in listed["versions"] if row["name"] == "field"}
        assert {
            number: (row["study"], row["test"]["oa"], "champion" in row["aliases"]) for number, row in rows.items()
        } == {
            number: (self.made[each.run_id].study, self.made[each.run_id].oa, number == champion)
            for number, each in versions.items()
        }
        for row in listed["studies"]:
            if row["model"]:
                made = self.made[versions[int(row["model"].rpartition("/")[2])].run_id]
                assert (made.study, made.oa) == (row["study"], row["test"]["oa"])
        mapped = self.field.predicting()
        if champion is None or not self.has_files(versions[champion]):
            assert (mapped.code, mapped.err.count("\n")) == (2, 1)
            return
        made, (said, page) = self.made[versions[champion].run_id], self.field.report("field")
        assert mapped.json["model"] == said["model"] == f"models:/field/{champion}"
        assert (said["study"], shown_score(page)) == (made.study, f"{made.oa:.2%}")
        assert re.findall(r"models:/field/(\d+) is the champion", page) == [str(champion)]
        assert f"1 {made.name}" in page
        over_class_1 = np.bincount(np.load(self.field.folder / "map.npy")[self.field.truth == 1], minlength=3)
        assert (over_class_1[2] > over_class_1[1]) == made.swapped


@pytest.mark.parametrize(("where", "seed"), [("field", 0), ("remote", 1)])
def test_no_output_disagrees_with_the_registry(where, seed, request, monkeypatch):
    """Every kind of step once, in a seeded order, with runs between them."""
    story = Story(request.getfixturevalue(where), seed, monkeypatch)
    steps = [story.relabel, story.rename_class, story.promote, story.delete_version, story.lose_model]
    steps += [story.delete_experiment, story.delete_study, story.move, *[story.run] * 5]
    story.rng.shuffle(steps)
    for step in (story.run, *steps, story.run):
        step()
        story.check()
