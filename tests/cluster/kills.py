"""Searches in processes of their own, killing them, and checking what they leave."""

import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import psutil

from hsitune.search.journal import read_trials
from hsitune.study.trials import Trial
from hsitune.tracking.server import connect
from hsitune.workspace import Workspace

MARK = "HSITUNE_STARTED_FOR"


def sleeper_spec(seconds: float, **search: object) -> dict[str, object]:
    return {
        "name": "sleep",
        "data": {"scene": "indian_pines"},
        "split": {"protocol": "per_class", "train": 50, "small_class": 15},
        "plugins": [str(Path(__file__).with_name("sleeper.py"))],
        "space": {"model": {"sleeper": {"seconds": seconds, "shrink": {"low": 0, "high": 1}}}},
        "search": search,
    }


def start(folder: Path, *words: str) -> subprocess.Popen[str]:
    """`hsitune run` on the folder's spec and workspace. Every process that it starts inherits a mark."""
    command = [sys.executable, "-m", "hsitune", "run", folder / "spec.yaml", "--workspace", folder / "workspace"]
    with (folder / "stderr").open("w") as stderr:
        environment = os.environ | {MARK: str(folder)}
        return subprocess.Popen([*command, *words], stdout=subprocess.PIPE, stderr=stderr, text=True, env=environment)


def orphans(folder: Path, seconds: float = 20) -> list[psutil.Process]:
    """The processes that `start` led to, and that are still there after a while."""
    marked = [
        each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(MARK) == str(folder)
    ]
    return [each for each in psutil.wait_procs(marked, seconds)[1] if each.status() != psutil.STATUS_ZOMBIE]


def ended(folder: Path) -> dict[int, Trial]:
    studies = Workspace(folder / "workspace").study_folders()
    return {trial.number: trial for study in studies for trial in read_trials(study) if trial.state != "running"}


def audit(folder: Path, name: str, trials: int) -> None:
    """One closed run for each trial and one for the study, each metric logged once, and one version."""
    client = connect(Workspace(folder / "workspace"))
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    assert Counter(run.data.tags.get("hsitune.trial") for run in runs) == Counter([None, *map(str, range(trials))])
    assert all(run.info.status != "RUNNING" for run in runs)
    scored = [run for run in runs if "hsitune.trial" in run.data.tags]
    assert all(len(client.get_metric_history(run.info.run_id, "validation_oa")) == 1 for run in scored)
    assert len(client.search_model_versions(f"name = '{name}'")) == 1


def _await_moment(driver: subprocess.Popen[str], folder: Path, cue: str, delay: float) -> None:
    while driver.poll() is None and cue not in (folder / "stderr").read_text():
        time.sleep(0.01)
    time.sleep(delay)


def torment(folder: Path, kills: int, seed: int) -> Counter[str]:
    """Returns how many kills met each phase. Moments are counted from a phase's first line, to suit any machine."""
    rng, trials = random.Random(seed), 6 * kills
    (folder / "spec.yaml").write_text(json.dumps(sleeper_spec(0.2, trials=trials)))
    late = max(1, kills // 4)
    moments = [rng.choice([("", 8.0), (" complete in ", 1.0)]) for _ in range(kills - late)]
    moments += [("Refitting", 0.7)] * late
    phases: Counter[str] = Counter()
    before: dict[int, Trial] = {}
    for cue, longest in moments:
        with start(folder) as driver:
            _await_moment(driver, folder, cue, rng.uniform(0, longest))
            driver.kill()
        said, now = (folder / "stderr").read_text(), ended(folder)
        announced = {int(line.split()[1]) for line in said.splitlines() if line.startswith("trial ")}
        assert announced <= now.keys() - before.keys(), "a trial was lost, or ran twice"
        assert all(now[number] == trial for number, trial in before.items()), "a finished trial changed"
        assert not orphans(folder)
        phase = "refit or registration" if "Refitting" in said else "search" if announced else "start-up"
        phases["after the end" if any(folder.glob("workspace/studies/*/*/finished")) else phase] += 1
        before = now
    with start(folder, "--json") as driver:
        result = json.loads(driver.communicate()[0])
    assert result["trials"] == {"complete": trials, "pruned": 0, "failed": 0}
    assert before.items() <= ended(folder).items()
    assert result["times_tested"] == 1
    audit(folder, "sleep", trials)
    return phases
