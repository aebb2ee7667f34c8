"""Searches over the probe plug-in, which a test can watch and hold."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from tests.cluster import kills
from tests.scenes import write_scene

PATIENCE = 300


def wait_for(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        assert process is None or process.poll() is None, "the process ended first"
        time.sleep(0.05)
    return answer


class Probing:
    """`driver` holds the scene, the spec and the workspace; `desk` the probe's notes and holds."""

    def __init__(self, root, levels, **search):
        self.driver, self.desk = root / "driver", root / "desk"
        self.driver.mkdir()
        self.desk.mkdir()
        (self.desk / "notes").touch()
        (self.driver / "probe.py").write_text(Path(__file__).with_name("probe.py").read_text())
        models = {name: {"level": list(each), "folder": str(self.desk)} for name, each in levels.items()}
        self.spec = write_scene(self.driver, {"model": models}, {"sampler": "grid"} | search)
        self.spec["plugins"] = [str(self.driver / "probe.py")]
        self.file, self.workspace = self.driver / "spec.yaml", self.driver / "workspace"
        self.file.write_text(json.dumps(self.spec))

    def notes(self, **wanted):
        notes = map(json.loads, (self.desk / "notes").read_text().split("\n")[:-1])
        return [note for note in notes if wanted.items() <= note.items()]

    def hold(self, name):
        (self.desk / f"hold-{name}").touch()

    def let_go(self):
        for path in self.desk.glob("hold-*"):
            path.unlink()

    @property
    def said(self):
        return (self.driver / "stderr").read_text()

    @contextmanager
    def running(self, *words):
        """`hsitune run` in a process of its own, which must leave none behind."""
        before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would inherit "ignore"
        with kills.start(self.driver, *words) as process:
            signal.signal(signal.SIGINT, before)
            try:
                yield process
            finally:
                process.kill()
                print(self.said)
        assert not kills.orphans(self.driver)


def without_test_marks():
    """MLflow turns its telemetry off by itself when it sees these, which would hide a missing switch."""
    marks = ("PYTEST", "CI", "GITHUB", "GITLAB", "JENKINS", "BUILDKITE", "TRAVIS", "DO_NOT_TRACK", "RAY_", "MLFLOW_")
    return {name: value for name, value in os.environ.items() if not name.startswith(marks)}
